"""Decoded messages that wait to be merged, and the joining of them into one batch."""

from bisect import bisect_right
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from confluent_kafka import Message

from monitor.clients.kafka.cluster import Partition
from monitor.core.batch import Batch, Floats, Identity, Integers, Position, Reject
from monitor.sources.kafka.feed import PartitionBuffer, offset_of


@dataclass(frozen=True)
class Origins:
    """A `locate` for records from several partitions."""

    partitions: Sequence[Partition]
    source: Integers
    offset: Integers

    def __call__(self, record: int) -> Position:
        topic, number = self.partitions[self.source.item(record)]
        return {"topic": topic, "partition": number, "offset": self.offset.item(record)}


class _Slice(NamedTuple):
    """The messages of a decoded batch from `start` up to `stop`."""

    batch: Batch
    start: int
    stop: int
    arrived: float

    @property
    def readings(self) -> slice:
        return slice(*self.batch.record.searchsorted((self.start, self.stop)).tolist())


class Backlog:
    """One partition's. The arrays have an entry for each message."""

    def __init__(self, buffer: PartitionBuffer) -> None:
        self.buffer = buffer
        self.rising = True
        """No reading so far was older than the one before it."""
        self.offsets: Integers = np.zeros(0, np.int64)
        self.sent: Floats = np.zeros(0)
        self.times: Floats = np.zeros(0)
        """Of each message's first reading, or -inf without one."""
        self._latest = -np.inf
        self._slices: deque[_Slice] = deque()
        self._rejects: deque[Reject] = deque()

    def __len__(self) -> int:
        return len(self.offsets)

    @property
    def next_offset(self) -> int:
        return self.offsets.item(0) if len(self) else self.buffer.fetched

    def reaches(self, offset: int) -> bool:
        return self.buffer.fetched >= offset

    def count_below(self, offset: int) -> int:
        return int(self.offsets.searchsorted(offset))

    def count_arrived_by(self, moment: float) -> int:
        return sum(part.stop - part.start for part in self._slices if part.arrived <= moment)

    def clock(self, by_reading: bool) -> Floats:
        return np.maximum.accumulate(self.times if by_reading else self.sent)

    def admit(self, now: float) -> None:
        messages, self.buffer.arrived = self.buffer.arrived, []
        if not messages:
            return
        batch, count = self.buffer.decode(messages), len(messages)
        times = np.full(count, -np.inf)
        firsts = np.flatnonzero(np.diff(batch.record, prepend=-1))
        times[batch.record[firsts]] = np.nan_to_num(batch.time[firsts], nan=-np.inf)
        self.rising = self.rising and _rises(np.append(self._latest, times))
        self._latest = max(self._latest, times.max())
        sent = np.fromiter(map(itemgetter(1), map(Message.timestamp, messages)), np.float64, count)
        self.offsets = np.append(self.offsets, _offsets(messages))
        self.sent, self.times = np.append(self.sent, sent), np.append(self.times, times)
        self._slices.append(_Slice(batch, 0, count, now))
        self._rejects += sorted(batch.rejects, key=lambda reject: reject.position["offset"])

    def pop(self, count: int) -> tuple[list[_Slice], list[Reject]]:
        self.offsets, self.sent, self.times = (
            self.offsets[count:],
            self.sent[count:],
            self.times[count:],
        )
        slices, rejects = [], []
        while count:
            part = self._slices.popleft()
            if part.start + count < part.stop:
                self._slices.appendleft(part._replace(start=part.start + count))
                part = part._replace(stop=part.start + count)
            slices.append(part)
            count -= part.stop - part.start
        while self._rejects and int(self._rejects[0].position["offset"]) < self.next_offset:
            rejects.append(self._rejects.popleft())
        return slices, rejects


def interleave(backlogs: Sequence[Backlog], counts: Sequence[int]) -> Batch:
    """Take so many messages from each backlog, as one batch whose `locate` is an `Origins`."""
    heads = list(zip(backlogs, counts, strict=True))
    order = _order([b.times[:count] for b, count in heads], [b.sent[:count] for b, count in heads])
    origins = Origins(
        [backlog.buffer.place.partition for backlog in backlogs],
        np.repeat(np.arange(len(counts)), counts)[order],
        np.concatenate([backlog.offsets[:count] for backlog, count in heads])[order],
    )
    popped = [backlog.pop(count) for backlog, count in heads]
    parts = [(part, part.readings) for slices, _ in popped for part in slices]
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order))
    bases = accumulate((part.stop - part.start for part, _ in parts), initial=0)
    messages = [
        part.batch.record[readings] + (base - part.start)
        for (part, readings), base in zip(parts, bases, strict=False)
    ]
    record = rank[np.concatenate(messages)]
    rows = np.argsort(record, kind="stable")
    firsts = list(accumulate(map(len, messages), initial=0))

    def identify(reading: int) -> Identity:
        index = bisect_right(firsts, row := rows.item(reading)) - 1
        part, readings = parts[index]
        return part.batch.identify(readings.start + row - firsts[index])

    def column(name: str) -> Any:
        if getattr(parts[0][0].batch, name) is None:
            return None
        return np.concatenate([getattr(part.batch, name)[at] for part, at in parts])[rows]

    return Batch(
        names=pl.concat([part.batch.series[at] for part, at in parts]).gather(rows),
        **{name: column(name) for name in ("time", "value", "label", "label_key")},
        record=record[rows],
        locate=origins,
        identify=identify,
        rejects=[reject for _, rejects in popped for reject in rejects],
    )


def _order(times: Sequence[Floats], sent: Sequence[Floats]) -> Integers:
    made = np.concatenate(times)
    dispatched = np.concatenate([np.maximum.accumulate(clock) for clock in sent])
    if len(times) == 1:
        return np.arange(len(made))
    return np.lexsort((dispatched, made) if all(map(_rises, times)) else (made, dispatched))


def _rises(times: Floats) -> bool:
    known = times[times > -np.inf]
    return bool((known[1:] >= known[:-1]).all())


def _offsets(messages: Sequence[Message]) -> Integers:
    first, last = offset_of(messages[0]), offset_of(messages[-1])
    if last - first + 1 == len(messages):
        return np.arange(first, last + 1)
    return np.fromiter(map(offset_of, messages), np.int64, len(messages))
