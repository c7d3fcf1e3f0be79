"""However a feed is spread over partitions, its results are those of one ordered stream."""

import uuid

import pytest

from monitor.core.errors import ConfigError
from tests.state.kafka.scene import readings, turn

FEED = readings(minutes=300)
HALF = len(FEED) // 2


def test_a_feed_keyed_by_series_is_a_shard_for_each_partition(scene):
    scene.send(FEED, partition=None)
    assert scene.run().held == 3
    scene.assert_as_if_uninterrupted()


@pytest.mark.parametrize(
    "key",
    [None, lambda value: value["series"], lambda _: uuid.uuid4().hex],
    ids=["no key", "a key that the partitioner ignores", "a random key"],
)
def test_a_scattered_feed_is_merged_across_restarts(scene, key):
    for part, checkpoint in ((FEED[:HALF], False), (FEED[HALF:], True)):
        scene.scatter(part, key=key)
        assert scene.run(checkpoint).held == 1
    scene.assert_as_if_uninterrupted()


@pytest.mark.parametrize(
    ("key", "shards"),
    [(lambda value: value["series"], 3), (lambda _: uuid.uuid4().hex, 1)],
    ids=["the series", "random"],
)
def test_keys_decide_when_no_series_comes_twice_in_the_sample(scene, key, shards):
    scene.send(readings(series=200, minutes=1), key=key)
    assert scene.run().held == shards


def test_a_feed_that_begins_after_the_workers_is_served_by_one_and_taken_over(scene):
    workers = [scene.worker(), scene.worker()]
    turn(workers, lambda: all(worker.status.caught_up for worker in workers))
    for start in range(0, HALF, 300):
        scene.scatter(FEED[start : start + 300])
        turn(workers, lambda: sum(w.read for w in workers) > len(scene.sent) - 100, commit=True)
    # The shard may change hands once, as the second worker subscribes to its lease.
    turn(workers, lambda: sorted(len(each.shards.engines) for each in workers) == [0, 1])
    standby, active = sorted(workers, key=lambda worker: len(worker.shards.engines))
    active.__exit__()
    scene.scatter(FEED[HALF:])
    turn([standby], lambda: scene.committed() == len(FEED), commit=True)
    assert standby.commit(checkpoint=True)
    scene.assert_as_if_uninterrupted()


def test_a_backlog_larger_than_the_merge_buffers(scene, monkeypatch):
    monkeypatch.setattr("monitor.sources.kafka.merge.BUFFER_LIMIT", 300)
    monkeypatch.setattr("monitor.sources.kafka.fetcher.BATCH", 200)
    scene.scatter(FEED)
    scene.run()
    scene.assert_as_if_uninterrupted()


def test_added_partitions_move_series_without_losing_their_models(scene, caplog):
    caplog.set_level("INFO")
    scene.send(FEED[:HALF])
    workers = [scene.worker(), scene.worker()]
    turn(workers, lambda: all(worker.shards.engines for worker in workers), commit=True)
    turn(workers, lambda: scene.committed() == HALF, commit=True)
    scene.broker.admin.create_partitions({scene.topic: 5})
    scene.broker.disconnect()
    scene.partitions = 5
    scene.send(FEED[HALF:])
    turn(workers, lambda: scene.committed() == len(FEED), commit=True)
    assert "came on a second partition" in caplog.text
    for worker in workers:
        assert worker.commit(checkpoint=True)
    scene.assert_as_if_uninterrupted()


@pytest.mark.parametrize("flags", [{}, {"window": "1m", "stats": ["count"]}], ids=["", "windows"])
def test_a_series_that_moves_to_an_added_partition_is_not_reported_missing(scene, flags):
    feed = [reading | {"value": 50} for reading in FEED]
    scene.send(feed[:HALF])
    worker = scene.worker(**flags)
    turn([worker], lambda: scene.committed() == HALF, commit=True)
    scene.broker.admin.create_partitions({scene.topic: 6})
    scene.broker.disconnect()
    scene.partitions = 6
    scene.send(feed[HALF:])
    turn([worker], lambda: scene.committed() == len(feed), commit=True)
    assert "came on a second partition" in worker.status.problems[0]
    assert scene.alerts() == []


def test_a_series_that_stops_as_partitions_are_added_is_silent(scene):
    scene.send(FEED[:600])
    worker = scene.worker()
    turn([worker], lambda: scene.committed() == 600, commit=True)
    scene.broker.admin.create_partitions({scene.topic: 4})
    scene.broker.disconnect()
    scene.send([reading | {"series": "new"} for reading in FEED[600:1200:12]], partition=3)
    scene.send([reading for reading in FEED[600:1200] if reading["series"] != "pump-1"])
    turn([worker], lambda: scene.committed() == len(scene.sent), commit=True)
    assert [(alert["series"], alert["kind"]) for alert in scene.alerts()] == [("pump-1", "silent")]
    assert len(worker.shards.engines) == 4


def test_a_feed_wrongly_declared_keyed_commits_nothing_wrong(make_scene):
    scene = make_scene(partitioning="keyed")
    scene.scatter(FEED)
    with scene.worker() as worker:
        worker.take(len(FEED))
        assert not worker.commit()
    scene.run()
    scene.assert_as_if_uninterrupted()


def test_several_topics(scene):
    other = scene.broker.create(partitions=2)
    scene.flags["input"] += f",{other}"
    scene.send([reading for reading in FEED if reading["series"] < "pump-5"])
    rest = [reading for reading in FEED if reading["series"] >= "pump-5"]
    scene.broker.produce(other, rest, key=lambda value: value["series"])
    scene.sent = FEED
    assert scene.run().held == 5
    scene.assert_as_if_uninterrupted()


def test_rekeying_spreads_an_unkeyed_feed_over_workers(make_scene):
    scene = make_scene(partitioning="rekey", rekey_partitions=4)
    scene.flags["rejects"] = scene.broker.url(f"{scene.topic}.rejects")
    scene.broker.produce(scene.topic, [b"{broken"], partition=2)
    workers = [scene.worker(), scene.worker()]
    turn(workers, lambda: all(worker.shards.engines for worker in workers))
    scene.scatter(FEED[:HALF])
    turn(workers, lambda: sum(worker.read for worker in workers) >= HALF, commit=True)
    assert all(worker.read for worker in workers)
    for worker in workers:
        worker.__exit__()
    scene.scatter(FEED[HALF:])
    with scene.worker(partitioning="auto") as worker:
        worker.take(len(FEED) - HALF)
        assert worker.commit(checkpoint=True)
    scene.assert_as_if_uninterrupted()
    (reject,) = scene.broker.read(f"{scene.topic}.rejects")
    assert reject["position"] == {"topic": scene.topic, "partition": 2, "offset": 0}
    assert {alert["position"]["topic"] for alert in scene.alerts()} == {scene.topic}
    with pytest.raises(ConfigError, match="began with partitioning rekey"):
        scene.worker(partitioning="merged")
