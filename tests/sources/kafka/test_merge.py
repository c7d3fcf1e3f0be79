"""Merging and forwarding, without a broker."""

import copy
import json
import random

import pytest
from confluent_kafka import Message
from hypothesis import given
from hypothesis import strategies as st

from monitor.clients.kafka.cluster import Partition
from monitor.config.reading import ReadSettings
from monitor.formats import MessageDecoder
from monitor.sources.kafka import merge
from monitor.sources.kafka.feed import PartitionBuffer, Place
from monitor.sources.kafka.merge import MergedFeed
from monitor.state.kafka import rekey
from tests.support.detection import policy

START = 1_767_225_600


def scattered(pairs, chance, per_millisecond):
    """Three partitions of (series, second) pairs, each with its rank as its value, and junk."""
    logs = [[], [], []]
    for rank, (name, second) in enumerate(pairs):
        reading = json.dumps({"series": name, "time": START + second, "value": rank}).encode()
        for value in [reading, *[b"{junk"] * (chance.random() < 0.1)]:
            log, sent = chance.choice(logs), (1, rank // per_millisecond)
            log.append(Message(offset=2 * len(log), value=value, timestamp=sent))
    return logs


def start(places=None, wait=0):
    places = places or [Place(Partition("t", number), "", 0, 0, []) for number in range(3)]
    decoders = [MessageDecoder(ReadSettings(), *place.partition).decode for place in places]
    return MergedFeed(list(map(PartitionBuffer, copy.deepcopy(places), decoders)), wait)


def drain(feed, logs, chance, early_ends=False):
    """Hand over the logs in pieces. With `early_ends`, a partition may seem to end too soon."""
    unread = [
        [m for m in log if m.offset() >= buffer.fetched]
        for log, buffer in zip(logs, feed.buffers, strict=True)
    ]
    taken = []
    while any(unread) or feed.holding:
        for buffer, log in zip(feed.buffers, unread, strict=True):
            if piece := log[: chance.choice([0, 0, 1, 3, 20])]:
                buffer.add(piece)
                del log[: len(piece)]
            buffer.at_end = not log or (early_ends and not feed.replaying and chance.random() < 0.5)
        taken += feed.take(drained=True)
    return taken


def values(taken, name=None):
    return [
        value
        for batch, _ in taken
        for series, value in zip(batch.series, batch.value, strict=True)
        if name in (None, series)
    ]


@given(st.integers(0, 1000), st.sampled_from([1, 7, 1000]))
def test_readings_come_out_in_order_however_they_arrive(seed, per_millisecond):
    chance = random.Random(seed)
    logs = scattered(
        [(name, second) for second in range(30) for name in "abc"], chance, per_millisecond
    )
    taken = drain(start(), logs, chance)
    for first, name in enumerate("abc"):
        assert values(taken, name) == list(range(first, 90, 3))
    assert sum(len(batch.rejects) for batch, _ in taken) == sum(map(len, logs)) - 90
    for batch, _ in taken:
        for reading, record in enumerate(batch.record.tolist()):
            at = batch.locate(record)
            sent = json.loads(logs[at["partition"]][at["offset"] // 2].value())
            assert (sent["value"], sent["series"]) == (
                batch.value[reading],
                batch.identify(reading).entity,
            )


@given(st.integers(0, 1000))
def test_a_backfill_sent_series_by_series_keeps_each_in_order(seed):
    chance = random.Random(seed)
    logs = scattered([(name, second) for name in "abc" for second in range(40)], chance, 1)
    taken = drain(start(), logs, chance)
    assert [values(taken, name) for name in "abc"] == [list(range(n, n + 40)) for n in (0, 40, 80)]


@given(st.integers(0, 1000))
def test_a_replay_repeats_the_order_of_a_run_that_could_not_wait(seed):
    chance = random.Random(seed)
    logs = scattered([("a", chance.randrange(50)) for _ in range(80)], chance, 5)
    feed = start()
    first = drain(feed, logs, chance, early_ends=True)
    again = drain(start(feed.advance(checkpoint=False)), logs, chance)
    assert values(again) == values(first)
    assert all(replay for _, replay in again)


def test_a_quiet_partition_is_waited_for():
    logs, feed = (
        scattered([("a", second) for second in range(9)], random.Random(1), 1),
        start(wait=60),
    )
    feed.buffers[0].add(logs[0])
    for buffer in feed.buffers:
        buffer.at_end = True
    assert not list(feed.take(drained=True))
    assert feed.holding


def test_a_pause_of_the_worker_is_not_taken_for_quiet_partitions(monkeypatch):
    logs = scattered([("a", second) for second in range(30)], random.Random(1), 1)
    feed = start(wait=0.5)

    def take_at(*moments):
        taken = []
        for moment in moments:
            monkeypatch.setattr(merge, "monotonic", lambda now=moment: now)
            for buffer in feed.buffers:
                buffer.at_end = True
            taken += feed.take(drained=True)
        return values(taken)

    feed.buffers[0].add(logs[0])
    assert take_at(0, 0.1, 30) == []
    feed.buffers[1].add(logs[1])
    feed.buffers[2].add(logs[2])
    assert take_at(30.1, 30.3, 30.5, 30.7) == list(range(30))


@pytest.mark.parametrize("limit", [400, 100_000])
def test_forwarded_blocks_keep_every_reading_with_its_position(monkeypatch, limit):
    monkeypatch.setattr(rekey, "PART_BYTES", limit)
    chance = random.Random(2)
    logs = scattered([(name, second) for second in range(30) for name in "abcde"], chance, 4)
    forwarder, taken = rekey.Forwarder("rekeyed", 3), drain(start(), logs, chance)
    sent = [record for batch, _ in taken for record in forwarder.records(batch, policy())]
    assert max(len(record.value) for record in sent) <= max(limit, 2000)
    received = [
        rekey.decode_blocks([Message(value=r.value) for r in sent if r.partition == home])
        for home in {record.partition for record in sent}
    ]

    def rows(batches):
        found = {}
        for batch in batches:
            for index, name in enumerate(batch.series):
                facts = (batch.time[index], batch.value[index], batch.identify(index))
                found.setdefault(name, []).append((*facts, batch.locate(int(batch.record[index]))))
        return found

    assert rows(received) == rows(batch for batch, _ in taken)
    assert sum(batch.series.n_unique() for batch in received) == 5
