"""Pods on a topic that is keyed by pod, so that a rollout leaves some partitions empty."""

import zlib

import pytest

from tests.support.command import wait_for
from tests.support.fleets import readings, service

PARTITIONS, PERIOD = 12, 120
STOP = 4 * PERIOD - 20
ROLLED = service("cpu{pod=api-<pod>}", 1, count=8, rollouts=4, period=PERIOD)
STOPPED = service("cpu{pod=pay-<pod>}", 1, count=8, rollouts=3, period=PERIOD, stop=STOP)
OTHERS = service("load{pod=batch-<pod>}", 1, count=60, rollouts=0, stop=5 * PERIOD)


def feed(lives):
    names, times, values = readings(lives)
    rows = zip(names, times.tolist(), values.tolist(), strict=True)
    return [{"time": time, "series": name, "value": value} for name, time, value in rows]


def partitions(lives):
    return {zlib.adler32(life.name.encode()) % PARTITIONS for life in lives}


def silences(scene):
    return [(each["series"], each["status"]) for each in scene.alerts() if each["kind"] == "silent"]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_rollout_is_no_news_and_a_service_that_stops_is(make_scene, workers):
    assert partitions(ROLLED[:-8]) - partitions(ROLLED[-8:])
    values, wanted = feed(ROLLED + STOPPED + OTHERS), [(at.name, "firing") for at in STOPPED[-8:]]
    scene = make_scene(PARTITIONS)
    scene.send(values[:5000])
    running = [scene.process() for _ in range(workers)]
    wait_for(lambda: scene.members() == workers, timeout=120)
    scene.wait_until_committed()
    scene.send(values[5000:])
    wait_for(lambda: len(silences(scene)) >= len(wanted), timeout=90)
    for each in running:
        each.terminate()
        assert each.wait(60) == 0
    assert scene.process("--until-idle", "2s").wait(120) == 0
    assert sorted(silences(scene)) == sorted(wanted)
