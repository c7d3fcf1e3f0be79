"""Which pods report in other workers' shards; see `detect.presence`.

It is written and read outside transactions and off the loop. Without it, an ending pages.
"""

import logging
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from time import monotonic, time

import numpy as np
import zstandard

from monitor.clients.background import in_background
from monitor.clients.kafka.sender import Sender
from monitor.core.errors import MonitorError
from monitor.core.jit import Records
from monitor.detect.presence import PRESENCE
from monitor.state.kafka import lookup
from monitor.state.kafka.group.topology import Topology
from monitor.state.kafka.shard import Shard
from monitor.state.kafka.topic import records
from monitor.state.kafka.topic.records import FORWARDER, Present, Record

BYTES_A_SECOND = 20_000
MOST_GROUPS = 10_000
"""Of one shard, which keeps its record within a broker's limit. The largest are told."""
READ_EVERY = 2.0
RECENT = 15.0

log = logging.getLogger(__name__)


class KafkaPeers:
    def __init__(self, topology: Topology, held: Mapping[str, Shard]) -> None:
        self._topology, self._held = topology, held
        self._sender: Sender | None = None
        self._told: dict[tuple[str, int], bytes] = {}
        """By shard and grant."""
        self._heard: dict[str, tuple[float, Records]] = {}
        self._writing: Future[None] | None = None
        self._reading: Future[None] | None = None
        self._position, self._write_at, self._read_at, self._read_up_to = 0, 0.0, 0.0, 0.0

    def tell(self, presence: Callable[[int], Records]) -> None:
        if self._elsewhere() and _is_free(self._writing) and monotonic() >= self._write_at:
            held = [each for each in self._held.values() if each.engine is not None]
            own = {(each.spec.name, each.grant): presence(each.spec.number) for each in held}
            self._writing = in_background(lambda: self._write(own))

    def ask(self) -> tuple[list[Records], bool]:
        shards, heard, now = self._elsewhere(), self._heard, time()
        if shards and _is_free(self._reading) and monotonic() >= self._read_at:
            self._reading = in_background(self._read)
        known = [heard[shard] for shard in shards if shard in heard]
        is_recent = [not len(rows) or now - written < RECENT for written, rows in known]
        is_current = sum(is_recent) == len(shards) and now - self._read_up_to < RECENT
        return [rows for _, rows in known], is_current or not shards

    def _elsewhere(self) -> set[str]:
        return {spec.name for spec in self._topology.shards()} - self._held.keys() - {FORWARDER}

    def _write(self, own: Mapping[tuple[str, int], Records]) -> None:
        topology, told = self._topology, {key: _packed(rows) for key, rows in own.items()}
        changes = [
            Record(topology.state.name, f"presence {key[0]}", value, topology.layout.directory)
            for key, value in told.items()
            if value != self._told.get(key)
        ]
        size = sum(len(each.value or b"") for each in changes)
        self._write_at, self._told = monotonic() + size / BYTES_A_SECOND, {}
        try:
            self._sender = self._sender or Sender(topology.cluster)
            if failure := self._sender.send(changes):
                raise topology.cluster.failure(failure[1], "write to the state topic")
            self._told = told
        except MonitorError as error:
            log.debug("Could not tell other workers which pods report here: %s", error)

    def _read(self) -> None:
        topology, began = self._topology, time()
        at = topology.state.partitions[topology.layout.directory]
        try:
            end = topology.cluster.offsets([at], stable=True)[at]
            found = lookup.with_prefix(topology.cluster, at, "presence ", self._position, end)
            heard = dict(self._heard)
            for key, message in {message.key(): message for message in found}.items():
                packed = records.decode(message.value() or b"", Present).groups
                rows = np.frombuffer(zstandard.decompress(packed), PRESENCE)
                heard[(key or b"").decode().split()[1]] = message.timestamp()[1] / 1000, rows
            self._heard, self._position, self._read_up_to = heard, end, began
        except MonitorError as error:
            log.debug("Could not learn which pods report to other workers: %s", error)
        self._read_at = monotonic() + READ_EVERY


def _is_free(task: Future[None] | None) -> bool:
    return task is None or task.done()


def _packed(rows: Records) -> bytes:
    largest = rows[np.argsort(-rows["members"], kind="stable")[:MOST_GROUPS]]
    return records.encode(Present(zstandard.compress(largest.tobytes(), 1)))
