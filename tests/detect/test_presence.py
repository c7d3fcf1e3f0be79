"""On a topic that is keyed by pod, a service is judged whole, though each shard has a few pods."""

import msgspec
import numpy as np
import pytest

from monitor.core.batch import Batch
from monitor.detect import journal, presence
from monitor.state.pages import restore_engine, take_pages
from tests.detect.test_groups import END, NAMINGS, POD, STOP, last_pods
from tests.support.detection import START, engine, policy
from tests.support.fleets import Life, readings, service, shares


def shard():
    made = engine()
    made.share(True)
    return made


def settle(engines, idles, now=np.inf):
    heard = now - np.array(idles)
    combined = presence.combine(list(map(presence.presence, engines, heard)))
    verdicts = [
        presence.judge(each, combined, idle) for each, idle in zip(engines, idles, strict=True)
    ]
    return [
        alert for each, own in zip(engines, verdicts, strict=True) for alert in each.settle(*own)
    ]


def watch(lives, partitions, seed=0, every=15, share=1.0, ahead=None):
    """As a group of workers does, turning `every` so many minutes. Return the silences."""
    streams = [readings(own, share=share) for own in shares(lives, partitions, seed)]
    engines, alerts, done = [shard() for _ in streams], [], [0] * len(streams)
    for now in START + 60.0 * np.arange(every, END + 1, every):
        idles = []
        for at, (watcher, stream) in enumerate(zip(engines, streams, strict=True)):
            start, done[at] = done[at], stream[1].searchsorted(now)
            names, times, values = (each[start : done[at]] for each in stream)
            stamps = times + [(ahead or {}).get(name, 0) for name in names]
            alerts += watcher.process(Batch.of(names, stamps, values)).alerts
            idles.append(now - stream[1][done[at] - 1] if done[at] else 0.0)
            alerts += watcher.sweep(idles[-1]) + watcher.expire(60.0)
        alerts += settle(engines, idles, now)
    silences = [each for each in alerts if each.kind == "silent"]
    return sorted((each.series, each.reason or each.status) for each in silences)


@pytest.mark.parametrize(("count", "partitions"), [(20, 6), (20, 12), (3, 12), (1, 12)])
@pytest.mark.parametrize("every", [15, END], ids=["live", "backlog"])
def test_a_rollout_across_partitions_is_no_news(count, partitions, every):
    assert watch(service(POD, 1, count=count), partitions, every=every) == []


@pytest.mark.parametrize("template", NAMINGS[:5])
@pytest.mark.parametrize(("stagger", "overlap"), [(1, 1), (0, 30)])
def test_only_the_stop_after_the_rollouts_pages(template, stagger, overlap):
    lives = service(template, 2, stagger=stagger, overlap=overlap, stop=STOP)
    assert watch(lives, 12) == last_pods(lives)


@pytest.mark.parametrize("seed", range(301, 305))
def test_a_backlog_of_blue_and_green_releases_is_no_news(seed):
    assert watch(service(NAMINGS[4], seed), 12, seed, every=END) == []


def test_a_service_that_is_halved_is_no_news():
    lives = service(POD, 3)
    lives[-10:] = [life._replace(end=STOP) for life in lives[-10:]]
    assert watch(lives, 24) == []


@pytest.mark.parametrize("stop", [1100, 1200, 1445])
def test_a_service_that_stops_pages_while_its_sibling_is_rolled_out(stop):
    stopped = service("cpu{pod=shop-v2-<pod>}", 4, stagger=0, period=300, stop=stop, rollouts=3)
    assert watch(service("cpu{pod=shop-v1-<pod>}", 4) + stopped, 12) == last_pods(stopped)


def test_a_pod_that_dies_pages_where_none_was_ever_replaced():
    dead, *others = service(POD, 5, rollouts=0, stop=END)
    assert watch([dead._replace(end=STOP), *others], 24) == [(dead.name, "firing")]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("count", [3, 4, 5])
def test_missed_readings_do_not_pass_for_a_new_pod(count, seed):
    dead, *others = service(POD, seed, count=count, rollouts=0, stop=END)
    lives = [dead._replace(end=STOP), *others]
    assert watch(lives, 6, seed, share=0.95) == [(dead.name, "firing")]


@pytest.mark.parametrize("seconds", [600, 8 * 3600, 3e7])
@pytest.mark.parametrize(("count", "rollouts"), [(3, 0), (20, 0), (8, 4)])
def test_one_fast_clock_does_not_hide_an_outage(count, rollouts, seconds):
    lives = service(POD, 1, count=count, rollouts=rollouts, stop=STOP)
    *others, fast = lives[-count:]
    paged = watch(lives, 6, ahead={fast.name: seconds})
    assert {(life.name, "firing") for life in others} <= set(paged)
    assert {what for _, what in paged} == {"firing"}


@pytest.mark.parametrize("seed", range(3))
def test_a_pod_with_a_fast_clock_is_still_a_successor(seed):
    lives = service(POD, seed, count=3)
    assert watch(lives, 12, seed, every=5, ahead={lives[-3].name: 3600}) == []


def test_rollouts_are_no_news_where_all_clocks_are_ahead():
    lives = service(POD, 2, stop=STOP)
    assert watch(lives, 12, ahead={life.name: 8 * 3600 for life in lives}) == last_pods(lives)


def test_a_release_in_other_partitions_resolves_an_outage():
    lives = service(POD, 6, count=4, rollouts=1, period=900, stagger=0, overlap=-120)
    old = [life.name for life in lives[:4]]
    wanted = sorted((name, what) for name in old for what in ("firing", "expired"))
    assert watch(lives, 48) == wanted


def test_a_silence_that_ends_while_it_waits_is_still_told():
    name, watcher = "cpu{pod=api-7d9f8b6c5-x2k4q}", shard()
    stream = readings([Life(name, 0, 100), Life(name, 200, 300), Life("clock", 0, 300)])
    told = [each for each in watcher.process(Batch.of(*stream)).alerts if each.kind == "silent"]
    alone = [each for each in engine().process(Batch.of(*stream)).alerts if each.kind == "silent"]
    assert msgspec.to_builtins(told) == msgspec.to_builtins(alone)
    assert len(told) == 2


def waiting(count=3):
    lives, watcher = service(POD, 7, count=count, rollouts=0, stop=100), shard()
    watcher.process(Batch.of(*readings([*lives, Life("clock", 0, 300)])))
    assert (len(watcher.withheld()), watcher.open_alerts()) == (count, [])
    return watcher


def test_a_waiting_alert_is_sent_once_across_restarts():
    pages = dict(take_pages(waiting()))
    restored = restore_engine(policy(), pages)
    assert len(settle([restored], [0.0])) == 3
    replayed = restore_engine(policy(), pages)
    stored = msgspec.msgpack.encode(restored.journal.entries)
    replayed.begin_replay(msgspec.msgpack.decode(stored, type=list[journal.Entry]))
    assert (settle([replayed], [0.0]), len(replayed.open_alerts())) == ([], 3)


def test_it_is_sent_when_the_shards_are_merged():
    merged = engine()
    merged.absorb(waiting())
    assert [each.status for each in merged.share(False)] == 3 * ["firing"]


def test_a_storm_waits_for_room_in_the_journal(monkeypatch):
    monkeypatch.setattr(journal, "MOST_BYTES", 500)
    watcher, sent = waiting(50), []
    while watcher.withholds:
        sent += settle([watcher], [0.0])
        assert len(msgspec.msgpack.encode(watcher.journal.entries)) < 550
        dict(take_pages(watcher))
    assert len({each.id for each in sent}) == len(sent) == 50
