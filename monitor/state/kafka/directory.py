"""The names of every shard's series, through which a worker's page finds those of the others.

They are written outside transactions and off the loop, since no result depends on them.
"""

import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from copy import copy
from time import monotonic, thread_time

import msgspec
import polars as pl
import zstandard
from xxhash import xxh3_64_intdigest

from monitor.clients.background import in_background
from monitor.clients.kafka.sender import Sender
from monitor.core.errors import MonitorError
from monitor.core.names import Names
from monitor.detect.engine import Engine
from monitor.state.backend import OtherSeries
from monitor.state.kafka import lookup
from monitor.state.kafka.group.topology import Topology
from monitor.state.kafka.topic import records
from monitor.state.kafka.topic.records import FORWARDER, Listed, Record

NAMES_PER_RECORD = 512
EVERY = 1.0
REST = 100
"""While series come and go, a listing is followed by this many times the CPU time that it took."""
RELIST_AFTER = 600.0
"""Nothing fences these writes, so a shard's last holder may have overwritten them with its own."""
RETRY_AFTER = 30.0
PATIENCE = 1.0

log = logging.getLogger(__name__)


class DirectoryWriter:
    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._sender: Sender | None = None
        self._versions: dict[str, tuple[int, int, int]] = {}
        self._digests: dict[str, dict[str, int]] = {}
        """Of the records that were written, by shard and key."""
        self._writing: Future[None] | None = None
        self._due_at, self._relisted_at = 0.0, monotonic()

    def update(self, engines: Mapping[str, Engine], grants: Mapping[str, int]) -> None:
        """Begin to store what has changed in these shards. It does not wait."""
        if (self._writing and not self._writing.done()) or monotonic() < self._due_at:
            return
        if monotonic() >= self._relisted_at + RELIST_AFTER:
            self._versions, self._relisted_at = {}, monotonic()
        versions = {name: (grants[name], own.admitted, len(own)) for name, own in engines.items()}
        known, self._versions = self._versions, versions
        # Another worker may have listed a shard between two times that this one held it.
        kept = [name for name in versions if name in known and known[name][0] == grants[name]]
        self._digests = {name: self._digests.get(name, {}) for name in kept}
        if changed := [name for name in versions if versions[name] != known.get(name)]:
            copies = {name: copy(engines[name].names) for name in changed}
            self._writing = in_background(lambda: self._write(copies))

    def _write(self, copies: Mapping[str, Names]) -> None:
        started, topology = thread_time(), self._topology
        changes = [each for shard, names in copies.items() for each in self._changes(shard, names)]
        try:
            self._sender = self._sender or Sender(topology.cluster)
            if failure := self._sender.send(changes):
                raise topology.cluster.failure(failure[1], "write to the state topic")
            self._due_at = monotonic() + max(EVERY, REST * (thread_time() - started))
        except MonitorError as error:
            log.debug("Could not list the series for other workers' pages: %s", error)
            self._versions, self._due_at = {}, monotonic() + RETRY_AFTER

    def _changes(self, shard: str, names: Names) -> Iterator[Record]:
        topic, digests = self._topology.state.name, self._digests.setdefault(shard, {})
        starts = range(0, len(names) or 1, NAMES_PER_RECORD)
        for number, start in enumerate(starts):
            packed = msgspec.msgpack.encode(names[start : start + NAMES_PER_RECORD])
            listed = Listed(zstandard.compress(packed, 1), 0 if number else len(starts))
            key, value = f"series {shard} {number}", records.encode(listed)
            if digests.get(key) != (digest := xxh3_64_intdigest(value)):
                digests[key] = digest
                yield Record(topic, key, value, self._topology.layout.directory)


class DirectoryReader:
    """Safe to share between threads. It reads nothing until it is asked."""

    def __init__(self, topology: Topology, held: Callable[[], set[str]]) -> None:
        self.topology, self._held = topology, held
        """A worker replaces it when it connects again."""
        self._lock = threading.Lock()
        self._reading: Future[None] | None = None
        self._topic_id, self._position, self._changes = topology.state.id, 0, 0
        self._parts: dict[tuple[str, int], pl.Series] = {}
        self._counts: dict[str, int] = {}

    def read(self) -> OtherSeries:
        """While the brokers are out of reach, it gives what it has read before."""
        shards = {spec.name for spec in self.topology.shards()} - self._held() - {FORWARDER}
        if not shards:
            return OtherSeries()
        with self._lock:
            if self._reading is None or self._reading.done():
                self._reading = in_background(self._read)
            reading = self._reading
        wait([reading], PATIENCE)
        with self._lock:
            keys = [(at, n) for at in sorted(shards) for n in range(self._counts.get(at, 1))]
            parts = [self._parts[key] for key in keys if key in self._parts]
            is_whole = len(parts) == len(keys) and reading.done() and not reading.exception()
            return OtherSeries(parts, (self._changes, *sorted(shards)), is_whole)

    def _read(self) -> None:
        topology = self.topology
        if topology.state.id != self._topic_id:
            with self._lock:
                self._topic_id, self._position = topology.state.id, 0
                self._parts, self._counts = {}, {}
        at = topology.state.partitions[topology.layout.directory]
        end = topology.cluster.offsets([at], stable=True)[at]
        found = lookup.with_prefix(topology.cluster, at, "series ", self._position, end)
        for key, value in {message.key(): message.value() for message in found}.items():
            _, shard, number = (key or b"").decode().split()
            listed = records.decode(value or b"", Listed)
            names = msgspec.msgpack.decode(zstandard.decompress(listed.names))
            with self._lock:
                self._parts[shard, int(number)] = pl.Series(names, dtype=pl.String)
                self._changes += 1
                if listed.records:
                    self._counts[shard] = listed.records
        self._position = end
