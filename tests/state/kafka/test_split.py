"""The way back for a keyed group that was merged when its topic gained partitions."""

import json

import pytest

from monitor.state.kafka import backend
from monitor.state.kafka.group.plan import Plan
from tests.state.kafka.scene import readings
from tests.support.command import monitor

FEED = readings(minutes=300)
INSIDE_AN_INCIDENT = 12 * 201


def split(scene, status=0, *more):
    words = (scene.flags["input"], "--group", scene.group, *more)
    return monitor("state", "split", *words, status=status).err


def grow(scene):
    scene.send(FEED[:1500])
    scene.run()
    scene.broker.admin.create_partitions({scene.topic: 5})
    scene.broker.disconnect()
    scene.partitions = 5
    scene.send(FEED[1500:1800])
    with scene.worker() as worker:
        worker.catch_up()
        worker.commit()
    return scene.run()


@pytest.mark.parametrize(("partitions", "detector"), [(3, "auto"), (1, "normal")])
def test_a_split_keeps_models_and_open_incidents(make_scene, partitions, detector):
    scene = make_scene(partitions, detector=detector)
    grow(scene)
    scene.send(FEED[1800:INSIDE_AN_INCIDENT])
    with scene.worker() as worker:
        worker.take(INSIDE_AN_INCIDENT - 1800)
        assert worker.commit()
        assert worker.shards.engines[0].open_alerts()
        (problem,) = worker.status.problems
        assert "monitor state split" in problem
        assert "has workers" in split(scene, status=1)
    assert "over 5 partitions" in split(scene)
    scene.send(FEED[INSIDE_AN_INCIDENT:])
    worker = scene.run()
    assert (worker.held, worker.replayed) == (5, 0)
    scene.assert_as_if_uninterrupted()
    assert "no merged partitions" in split(scene, status=1)


def test_a_split_that_is_cut_short_loses_no_model_and_no_waiting_alert(scene, monkeypatch):
    write = Plan.write

    def fail_at_the_end(plan, entries):
        if "merged" in entries:
            raise InterruptedError
        write(plan, entries)

    with monkeypatch.context() as patch:
        patch.setattr(backend, "CLOSING_TIME", 0)
        scene.flags["alerts"] = "/dev/full"
        grow(scene)
        patch.setattr(Plan, "write", fail_at_the_end)
        split(scene, status=1)
    scene.flags["alerts"] = str(path := scene.folder / "alerts.jsonl")
    scene.send(FEED[1800:])
    assert scene.run().held == 1
    scene.assert_as_if_uninterrupted(list(map(json.loads, path.read_text().splitlines())))


def test_a_feed_that_is_not_keyed_is_not_split(scene):
    scene.scatter(FEED[:600])
    with scene.worker() as worker:
        worker.take(600)
        assert worker.commit(checkpoint=True)
        assert not worker.status.problems
    assert "is not keyed by series" in split(scene, status=1)
