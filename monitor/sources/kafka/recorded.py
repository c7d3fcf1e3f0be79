"""Reading topics up to their present end, outside any group, for the offline commands.

Partitions are merged as `monitor run` merges them. They are handed over in chunks of a fixed size,
so that the order depends on the messages alone, and not on when each arrived.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from time import monotonic

import numpy as np

from monitor.clients.kafka.address import parse_address
from monitor.clients.kafka.cluster import Cluster, Partition
from monitor.clients.kafka.scan import LONGEST_STALL, Scan
from monitor.config import Settings
from monitor.config.reading import ReadSettings
from monitor.core.batch import Batch
from monitor.formats import MessageDecoder
from monitor.formats.period import Period
from monitor.sources.base import Advance
from monitor.sources.kafka.feed import Feed, PartitionBuffer, Place, offset_of
from monitor.sources.kafka.fetcher import Fetcher
from monitor.sources.kafka.merge import MergedFeed
from monitor.sources.kafka.sample import Sample, decode_sample

CHUNKS = 50_000
"""Messages in one chunk of every partition together."""
LEAST_CHUNK = 500
FETCHED_AHEAD = 200_000
"""Messages, shared between the partitions."""
LEAD = 3600.0
"""Seconds by which a reading may be ahead of its message's timestamp, and still be found."""
PROBED = 50

Offsets = dict[Partition, int]


def read_topics(url: str, settings: Settings, advance: Advance) -> Iterator[Batch]:
    address = parse_address(url)
    cluster = Cluster.at(address, settings)
    partitions = [at for topic in cluster.require(address.topics) for at in topic.partitions]
    starts, ends = cluster.offsets(partitions, first=True), cluster.offsets(partitions, stable=True)
    if math.isfinite(since := Period.of(settings).since):
        starts = _sought(cluster, starts, ends, since, settings.reading)
    filled = [at for at in partitions if starts[at] < ends[at]]
    if not filled:
        return
    size = max(CHUNKS // len(filled), LEAST_CHUNK)
    parts = [_Chunks(at, starts[at], ends[at], size, settings.reading) for at in filled]
    buffers = [part.handed for part in parts]
    feed = MergedFeed(buffers, wait=0) if len(parts) > 1 else Feed(buffers)
    total = sum(ends[at] - starts[at] for at in filled)
    with closing(Fetcher(cluster, Counter())) as fetcher:
        fetcher.add([part.fetched for part in parts])
        wanted = parts
        while wanted or feed.holding:
            _fetch(cluster, fetcher, parts, wanted)
            for part in wanted:
                part.hand_over()
            yield from (batch for batch, _ in feed.take(drained=True))
            feed.advance(checkpoint=True)
            advance(sum(each.position - starts[each.place.partition] for each in buffers), total)
            unfinished = [part for part in parts if not (part.handed.at_end or part.handed.full)]
            # If none is running low, they are held up by a long run of messages with one time.
            wanted = [part for part in unfinished if part.is_running_low] or unfinished


class _Chunks:
    """One partition: the messages that were fetched, and those handed over to the merge."""

    def __init__(self, at: Partition, start: int, end: int, size: int, how: ReadSettings) -> None:
        place, decode = Place(at, "", start, start, []), MessageDecoder(how, *at).decode
        self.fetched, self.handed = PartitionBuffer(place, decode), PartitionBuffer(place, decode)
        self.size, self._end, self._last_chunk = size, end, start

    @property
    def is_fetched(self) -> bool:
        return self.fetched.fetched >= self._end

    @property
    def has_chunk(self) -> bool:
        return self.is_fetched or len(self.fetched.arrived) > self.size

    @property
    def is_running_low(self) -> bool:
        return self.handed.position >= self._last_chunk

    def hand_over(self) -> None:
        waiting = self.fetched.arrived
        count = bisect_left(waiting, self._end, key=offset_of)
        if chunk := waiting[: min(count, self.size)]:
            self._last_chunk = offset_of(chunk[0])
            self.handed.add(chunk)
        self.fetched.arrived = waiting[len(chunk) : count]
        self.handed.at_end = self.is_fetched and not self.fetched.arrived


def _fetch(
    cluster: Cluster, fetcher: Fetcher, parts: Sequence[_Chunks], wanted: Sequence[_Chunks]
) -> None:
    """Read until each of the wanted partitions has its next chunk."""
    deadline = monotonic() + LONGEST_STALL
    while short := [part.fetched for part in wanted if not part.has_chunk]:
        for part in parts:
            most = max(FETCHED_AHEAD // len(parts), 4 * part.size) // (1 + part.fetched.full)
            part.fetched.full = part.is_fetched or len(part.fetched.arrived) > most
        before = [buffer.fetched for buffer in short]
        fetcher.read(0.1)
        if before != [buffer.fetched for buffer in short]:
            deadline = monotonic() + LONGEST_STALL
        elif monotonic() > deadline:
            raise cluster.silence(f"read {short[0].place.partition}")


def _sought(
    cluster: Cluster, firsts: Offsets, ends: Offsets, since: float, how: ReadSettings
) -> Offsets:
    """Skip what was sent well before `since`, unless readings are ahead of their messages."""
    starts = cluster.offsets_at(ends, since - LEAD)
    # The last skipped messages are read anyway, so that an empty period can say what there is.
    starts = {at: max(start - PROBED, firsts[at]) for at, start in starts.items()}
    if starts == firsts:
        return firsts
    newest = {at: max(end - PROBED, firsts[at]) for at, end in ends.items()}
    for probe in (firsts, starts, newest):
        sample = _sample(cluster, probe, ends)
        for at, batch in decode_sample(sample, how):
            sent = np.array([message.timestamp()[1] for message in sample[at]]) / 1000
            if (batch.time > sent[batch.record] + LEAD).any():
                return firsts
    return starts


def _sample(cluster: Cluster, starts: Offsets, ends: Offsets) -> Sample:
    stops = {at: min(ends[at], start + PROBED) for at, start in starts.items() if start < ends[at]}
    sample: Sample = {}
    with closing(Scan(cluster, {at: starts[at] for at in stops})) as scan:
        for message in scan.until(stops):
            found = sample.setdefault(partition := Partition.of(message), [])
            if len(found) < PROBED:
                found.append(message)
                if len(found) == PROBED:
                    scan.pause(partition)
    return sample
