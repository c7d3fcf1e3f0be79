"""The internal topic that spreads a merged feed over many workers: blocks of decoded readings."""

import zlib
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl
from confluent_kafka import Message

from monitor.clients.kafka.cluster import Partition
from monitor.config.policy import Policy
from monitor.core.batch import Batch, Identity, Integers, Reject
from monitor.sources.kafka.backlog import Origins
from monitor.stages import affinity_of
from monitor.stages.conditions.stage import Conditions
from monitor.state.kafka.topic import records
from monitor.state.kafka.topic.records import PART_BYTES, Record, Versioned

MAX_REMEMBERED = 500_000
REJECTS_PER_BLOCK = 100

_READING = np.dtype(
    [("name", "<u4"), ("source", "<u4"), ("offset", "<i8"), ("time", "<f8"), ("value", "<f8")]
)


class Block(Versioned):
    readings: bytes = b""
    names: Sequence[str] = ()
    identities: Sequence[msgspec.Raw] = ()
    sources: Sequence[Partition] = ()
    rejects: Sequence[Reject] = ()


class _Route(NamedTuple):
    home: int
    identity: msgspec.Raw
    as_copy: msgspec.Raw | None
    """Its identity in all the other partitions, if they need it too."""

    def identity_in(self, partition: int) -> msgspec.Raw:
        return self.identity if self.as_copy is None or partition == self.home else self.as_copy


class Forwarder:
    """Sends all the readings of one entity to one partition, as multivariate detectors need."""

    def __init__(self, topic: str, partitions: int) -> None:
        self._topic, self._partitions = topic, partitions
        self._known: dict[str, _Route] = {}
        self._policy: Policy | None = None

    def records(self, batch: Batch, policy: Policy) -> Iterator[Record]:
        for start in range(0, len(batch.rejects), REJECTS_PER_BLOCK):
            block = Block(rejects=batch.rejects[start : start + REJECTS_PER_BLOCK])
            yield Record(self._topic, None, records.encode(block), 0)
        if len(self._known) > MAX_REMEMBERED or policy is not self._policy:
            self._known, self._policy = {}, policy
        _, firsts, codes = np.unique(batch.series.hash().to_numpy(), True, True)
        names = batch.series.gather(firsts).to_list()
        for name, first in zip(names, firsts.tolist(), strict=True):
            if name not in self._known:
                self._known[name] = self._route(policy, name, batch.identify(first))
        routes = [self._known[name] for name in names]
        homes = np.array([route.home for route in routes], np.int64)[codes]
        is_copied = np.array([route.as_copy is not None for route in routes], bool)[codes]
        for home in range(self._partitions) if is_copied.any() else np.unique(homes).tolist():
            rows = np.flatnonzero((homes == home) | is_copied)
            for content in self._blocks(batch, rows, codes, names, home):
                yield Record(self._topic, None, content, home)

    def _route(self, policy: Policy, name: str, identity: Identity) -> _Route:
        shared = affinity_of(policy, name, identity) or identity.entity
        copy = Conditions.as_copy(policy, name, identity)
        return _Route(
            zlib.crc32(shared.encode()) % self._partitions,
            msgspec.Raw(records.encode(identity)),
            None if copy is None else msgspec.Raw(records.encode(copy)),
        )

    def _blocks(
        self, batch: Batch, rows: Integers, codes: Integers, names: list[str], home: int
    ) -> Iterator[bytes]:
        origins, record = batch.locate, batch.record[rows]
        assert isinstance(origins, Origins)
        readings = np.empty(len(rows), _READING)
        used, readings["name"] = np.unique(codes[rows], return_inverse=True)
        readings["source"], readings["offset"] = origins.source[record], origins.offset[record]
        readings["time"], readings["value"] = batch.time[rows], batch.value[rows]
        listed = [names[code] for code in used.tolist()]
        identities = [self._known[name].identity_in(home) for name in listed]
        content = records.encode(Block(readings.tobytes(), listed, identities, origins.partitions))
        if len(content) <= PART_BYTES or len(rows) == 1:
            yield content
            return
        edges = np.flatnonzero(np.diff(record)) + 1
        middle = edges[len(edges) // 2] if len(edges) else len(rows) // 2
        for half in (rows[:middle], rows[middle:]):
            yield from self._blocks(batch, half, codes, names, home)


def decode_blocks(messages: Sequence[Message]) -> Batch:
    blocks = [records.decode(message.value() or b"", Block) for message in messages]
    parts = [np.frombuffer(block.readings, _READING) for block in blocks]
    readings, sizes = np.concatenate(parts), list(map(len, parts))

    def renumbered(field: str, lists: list[int]) -> Integers:
        bases: Integers = np.repeat(np.cumsum([0, *lists[:-1]]), sizes)
        return bases + readings[field].astype(np.int64)

    name = renumbered("name", [len(block.names) for block in blocks])
    source = renumbered("source", [len(block.sources) for block in blocks])
    begins = (np.diff(source, prepend=-1) != 0) | (np.diff(readings["offset"], prepend=-1) != 0)
    sources = [partition for block in blocks for partition in block.sources]
    firsts = list(accumulate(sizes, initial=0))

    def identify(reading: int) -> Identity:
        stored = blocks[bisect_right(firsts, reading) - 1].identities[readings["name"][reading]]
        return msgspec.msgpack.decode(stored, type=Identity)

    names = pl.Series([name for block in blocks for name in block.names], dtype=pl.String)
    return Batch(
        names=names.gather(name),
        time=readings["time"],
        value=readings["value"],
        record=np.cumsum(begins) - 1,
        locate=Origins(sources, source[begins], readings["offset"][begins]),
        identify=identify,
        rejects=[reject for block in blocks for reject in block.rejects],
    )
