"""What all workers share, in partition 0 of the state topic."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import wait
from typing import Literal

from confluent_kafka import Message
from msgspec.structs import replace

from monitor.clients.background import in_background
from monitor.clients.kafka.cluster import Cluster, Partition
from monitor.clients.kafka.scan import Scan
from monitor.clients.kafka.sender import Sender
from monitor.core.commands import Command
from monitor.state.kafka.topic import records
from monitor.state.kafka.topic.records import Commanded, Layout

Mode = Literal["keyed", "merged", "rekey"]


class Plan:
    """Written outside transactions, so that it shows at once. Safe to share between threads."""

    def __init__(self, cluster: Cluster, topic: str) -> None:
        self.partition = Partition(topic, 0)
        self.layout: Layout | None = None
        self.why_merged = ""
        self.commands: Sequence[Command] = ()
        """In order. Replaced when they change."""
        self._commands: dict[str, Command] = {}
        self._sender = Sender(cluster)
        self._cluster = cluster
        self._entries: dict[str, dict[str, bytes]] = {"worker": {}, "claims": {}, "uses": {}}
        self._lock = threading.RLock()
        starts = cluster.offsets([self.partition], first=True)
        # A fetch returns as soon as there is a message, so a long wait only saves work.
        self._scan = Scan(cluster, starts, {"fetch.wait.max.ms": 500})
        self._closed = False

    @property
    def mode(self) -> Mode | None:
        if not self.layout:
            return None
        return "rekey" if self.layout.rekey_partitions else "merged" if self.why_merged else "keyed"

    def entries(self, kind: Literal["worker", "claims", "uses"]) -> dict[str, bytes]:
        with self._lock:
            return dict(self._entries[kind])

    def refresh(self) -> None:
        """Take in everything that was written before this call."""
        self._apply(self._scan.until(self._cluster.offsets([self.partition])))

    def follow(self) -> None:
        """Take in what has arrived, without waiting."""
        self._apply(self._scan.arrived())

    def write(self, entries: Mapping[str, bytes | None]) -> None:
        """Store the entries in order, and take in everything up to them."""
        topic = self.partition.topic
        if failure := self._sender.send((topic, *entry, 0) for entry in entries.items()):
            raise self._cluster.failure(failure[1], f"write to {topic}")
        self.refresh()

    def erase(self, key: str) -> None:
        """For an entry that does no harm if it stays, so this waits only briefly."""
        sent = in_background(lambda: self._sender.send([(self.partition.topic, key, None, 0)]))
        wait([sent], 1)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._scan.close()

    def _apply(self, messages: Iterable[Message]) -> None:
        with self._lock:
            kinds = set[str]()
            try:
                for message in () if self._closed else messages:
                    kinds.add(self._take(message))
            finally:
                if "command" in kinds:
                    self.commands = tuple(self._commands.values())

    def _take(self, message: Message) -> str:
        kind, _, name = (message.key() or b"").decode(errors="replace").partition(" ")
        value = message.value()
        if kind == "layout" and value:
            self.layout = records.decode(value, Layout)
        elif kind == "merged":
            self.why_merged = (value or b"").decode(errors="replace")
        elif kind == "command" and value:
            command = records.decode(value, Commanded).command
            self._commands.setdefault(name, replace(command, sequence=(message.offset() or 0) + 1))
        elif kind == "command":
            self._commands.pop(name, None)
        elif kind not in self._entries:
            raise records.foreign(message.key())
        elif value is None:
            self._entries[kind].pop(name, None)
        else:
            self._entries[kind][name] = value
        return kind
