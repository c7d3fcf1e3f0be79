"""What all workers share, in partition 0 of the state topic."""

import threading
from collections.abc import Iterable, Mapping
from typing import Literal

from confluent_kafka import KafkaError, Message

from monitor.clients.kafka.cluster import PATIENCE, Cluster, Partition
from monitor.clients.kafka.scan import Scan
from monitor.state.kafka.topic import records
from monitor.state.kafka.topic.records import Layout

Mode = Literal["keyed", "merged", "rekey"]


class Plan:
    """Written outside transactions, so that it shows at once. Safe to share between threads."""

    def __init__(self, cluster: Cluster, topic: str) -> None:
        self.partition = Partition(topic, 0)
        self.layout: Layout | None = None
        self.why_merged = ""
        self.producer = cluster.producer({"message.timeout.ms": int(PATIENCE * 1000)})
        self._cluster = cluster
        self._entries: dict[str, dict[str, bytes]] = {"worker": {}, "claims": {}}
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

    def entries(self, kind: Literal["worker", "claims"]) -> dict[str, bytes]:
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
        outcomes: list[KafkaError | None] = []
        for key, value in entries.items():
            self.producer.produce(
                self.partition.topic, value, key, 0, lambda error, _: outcomes.append(error)
            )
        while len(outcomes) < len(entries):
            self.producer.flush(0.1)
        for error in filter(None, outcomes):
            raise self._cluster.failure(error, f"write to {self.partition.topic}")
        self.refresh()

    def close(self) -> None:
        self.producer.flush(1)
        self.producer.purge()
        with self._lock:
            self._closed = True
            self._scan.close()

    def _apply(self, messages: Iterable[Message]) -> None:
        with self._lock:
            for message in () if self._closed else messages:
                kind, _, name = (message.key() or b"").decode(errors="replace").partition(" ")
                value = message.value()
                if kind == "layout" and value:
                    self.layout = records.decode(value, Layout)
                elif kind == "merged" and value:
                    self.why_merged = value.decode(errors="replace")
                elif kind not in self._entries:
                    raise records.foreign(message.key())
                elif value is None:
                    self._entries[kind].pop(name, None)
                else:
                    self._entries[kind][name] = value
