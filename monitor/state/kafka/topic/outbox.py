"""Where output goes: into the transaction, or to an outbox for targets that cannot join it."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from itertools import islice
from typing import NamedTuple

from monitor.clients.background import in_background
from monitor.clients.kafka.address import SCHEME, parse_address
from monitor.clients.kafka.clients import UnavailableError
from monitor.clients.kafka.cluster import Cluster
from monitor.clients.kafka.sender import Sender
from monitor.config import Settings
from monitor.core.alert import Alert
from monitor.core.batch import Reject
from monitor.core.errors import ConfigError
from monitor.core.files import url_scheme
from monitor.delivery.outbox import Message, setting_of, successor, targets
from monitor.delivery.staleness import InputClock
from monitor.state.kafka.topic.records import Record, decode_message
from monitor.state.kafka.topic.shards import RecordMaker


class Routes:
    """The targets, by their queues."""

    def __init__(self, cluster: Cluster, inputs: Sequence[str], settings: Settings) -> None:
        self.clock = InputClock()
        self.targets = targets(settings, f"{SCHEME}{cluster.servers}/{inputs[0]}.alerts")
        self.topics = {
            queue: parse_address(target).topic
            for queue, target in self.targets.items()
            if url_scheme(target) == SCHEME and _is_on(cluster, target, settings)
        }
        """Those on the input's own cluster."""
        self.others = {queue: to for queue, to in self.targets.items() if queue not in self.topics}
        for queue, topic in self.topics.items():
            if topic in inputs:
                raise ConfigError(f"{setting_of(queue)} cannot go to {topic}, which is the input")

    def records(
        self, maker: RecordMaker, alerts: list[Alert], rejects: list[Reject]
    ) -> tuple[list[Record], list[tuple[str, Record]]]:
        """Return the records for the target topics, and those for the outbox with their queues."""
        direct = [
            Record(topic, message.key, message.payload)
            for queue, topic in self.topics.items()
            for message in self.clock.messages(queue, alerts, rejects)
        ]
        waiting = [
            (queue, maker.message(queue, message))
            for queue in self.others
            for message in self.clock.messages(queue, alerts, rejects)
        ]
        return direct, waiting

    def readdressed(self, stored: Iterable[tuple[str, Record]]) -> list[tuple[str, Record]]:
        """Messages that no target takes over are left out, and stay in the topic until one does."""
        heirs = ((successor(queue, list(self.targets)), record) for queue, record in stored)
        return [(queue, record) for queue, record in heirs if queue]

    def redirected(self, waiting: Iterable[tuple[str, Record]]) -> Iterator[Record]:
        """Move the messages that waited for an earlier target into the topic that replaced it."""
        for queue, record in waiting:
            if queue in self.topics:
                yield Record(self.topics[queue], *decode_message(record.value or b"")[:2])
                yield record._replace(value=None)


def _is_on(cluster: Cluster, target: str, settings: Settings) -> bool:
    address = parse_address(target)
    if address.shares_broker(cluster.servers):
        return True
    identity, brokers = cluster.identity()
    if address.shares_broker(brokers):
        return True
    try:
        return Cluster.at(address, settings).identity()[0] == identity
    except UnavailableError:
        return False


class _Entry(NamedTuple):
    shard: str
    tombstone: Record
    message: Message


class TopicOutbox:
    """The waiting messages of the shards held here. A tombstone acknowledges one."""

    def __init__(self, queues: Iterable[str], cluster: Cluster) -> None:
        self._queues: dict[str, dict[str | None, _Entry]] = {queue: {} for queue in queues}
        self._sender = Sender(cluster) if self._queues else None
        self._tombstones: list[Record] = []
        self._sending: Future[None] | None = None
        self._peeked: dict[str, list[_Entry]] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return sum(map(len, self._queues.values()))

    def waiting(self, queue: str) -> int:
        return len(self._queues[queue])

    def add(self, shard: str, waiting: Iterable[tuple[str, Record]], in_doubt: bool) -> None:
        with self._lock:
            for queue, record in waiting:
                if queue in self._queues:
                    message = decode_message(record.value or b"")._replace(in_doubt=in_doubt)
                    entry = _Entry(shard, record._replace(value=None), message)
                    self._queues[queue][record.key] = entry

    def drop(self, shard: str) -> None:
        with self._lock:
            for name, queue in self._queues.items():
                self._queues[name] = {k: each for k, each in queue.items() if each.shard != shard}

    def peek(self, queue: str, limit: int) -> Sequence[Message]:
        with self._lock:
            entries = self._peeked[queue] = list(islice(self._queues[queue].values(), limit))
        return [entry.message for entry in entries]

    def acknowledge(self, queue: str, count: int) -> None:
        assert self._sender is not None
        with self._lock:
            done = [entry.tombstone for entry in self._peeked[queue][:count]]
            for record in done:
                self._queues[queue].pop(record.key, None)
            self._tombstones += done
            if self._sending is None:
                self._sending = in_background(self._send_tombstones)
            sending = self._sending
        wait([sending], 1)  # No longer, since delivery goes on while the brokers are down.

    def _send_tombstones(self) -> None:
        """Those that fail twice wait for the next acknowledgement."""
        assert self._sender is not None
        failures = 0
        while True:
            with self._lock:
                tombstones = list(self._tombstones)
                if not tombstones or failures > 1:
                    self._sending = None
                    return
            failure = self._sender.send(tombstones)
            failures += bool(failure)
            with self._lock:
                del self._tombstones[: failure[0] if failure else len(tombstones)]
