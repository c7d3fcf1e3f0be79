"""Where output goes: into the transaction, or to an outbox for targets that cannot join it."""

import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import msgspec

from monitor.clients.kafka.address import is_kafka, parse_address
from monitor.clients.kafka.clients import UnavailableError
from monitor.clients.kafka.cluster import Cluster
from monitor.config import Settings
from monitor.core.alert import Alert
from monitor.core.batch import Reject
from monitor.core.errors import ConfigError
from monitor.delivery.base import Message, Route, messages_for
from monitor.state.kafka.topic.records import Record
from monitor.state.kafka.topic.shards import RecordMaker


class Routes:
    def __init__(self, cluster: Cluster, inputs: Sequence[str], settings: Settings) -> None:
        self.topics: dict[Route, str] = {}
        """The targets on the input's own cluster."""
        self.others: list[Route] = ["webhook"] if settings.paging.webhook else []
        targets: dict[Route, str | None] = {
            "alerts": settings.running.alerts or f"kafka://{cluster.servers}/{inputs[0]}.alerts",
            "rejects": settings.running.rejects,
        }
        for route, target in targets.items():
            if target and is_kafka(target) and _is_on(cluster, target, settings):
                self.topics[route] = topic = parse_address(target).topic
                if topic in inputs:
                    raise ConfigError(f"{route} cannot go to {topic}, which is the input")
            elif target:
                self.others.append(route)

    def records(
        self, maker: RecordMaker, alerts: list[Alert], rejects: list[Reject]
    ) -> tuple[list[Record], list[tuple[str, Record]]]:
        """Return the records for the target topics, and those for the outbox with their routes."""
        direct = [
            Record(topic, message.key, message.payload)
            for route, topic in self.topics.items()
            for message in messages_for(route, alerts, rejects)
        ]
        waiting = [
            (str(route), maker.message(route, message))
            for route in self.others
            for message in messages_for(route, alerts, rejects)
        ]
        return direct, waiting

    def redirected(self, waiting: Iterable[tuple[str, Record]]) -> Iterator[Record]:
        """Move the messages that waited for an earlier target into the topic that replaced it."""
        topics = {str(route): topic for route, topic in self.topics.items()}
        for route, record in waiting:
            if route in topics:
                yield Record(topics[route], *_content(record))
                yield record._replace(value=None)


def _content(waiting: Record) -> tuple[str, bytes]:
    return msgspec.msgpack.decode(waiting.value or b"", type=tuple[str, bytes])


def _is_on(cluster: Cluster, target: str, settings: Settings) -> bool:
    servers = parse_address(target).servers
    if servers == cluster.servers:
        return True
    try:
        return Cluster(servers, settings.kafka).identity() == cluster.identity()
    except UnavailableError:
        return False


class _Entry(NamedTuple):
    shard: str
    record: Record
    in_doubt: bool


class TopicOutbox:
    """The waiting messages of the shards held here. A tombstone acknowledges one."""

    def __init__(self, routes: Collection[Route], cluster: Cluster) -> None:
        self._producer = cluster.producer() if routes else None
        self._queues: dict[str, dict[str | None, _Entry]] = {route: {} for route in routes}
        self._peeked: dict[Route, list[_Entry]] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return sum(map(len, self._queues.values()))

    def add(self, shard: str, waiting: Iterable[tuple[str, Record]], in_doubt: bool) -> None:
        """Messages of a route that is no longer set stay in the topic, until it is again."""
        with self._lock:
            for route, record in waiting:
                if route in self._queues:
                    self._queues[route][record.key] = _Entry(shard, record, in_doubt)

    def drop(self, shard: str) -> None:
        with self._lock:
            for route, queue in self._queues.items():
                self._queues[route] = {k: each for k, each in queue.items() if each.shard != shard}

    def peek(self, route: Route, limit: int) -> Sequence[Message]:
        with self._lock:
            entries = self._peeked[route] = list(islice(self._queues[route].values(), limit))
        in_doubt = any(entry.in_doubt for entry in entries)
        return [Message(*_content(entry.record), in_doubt) for entry in entries]

    def acknowledge(self, route: Route, count: int) -> None:
        assert self._producer is not None
        with self._lock:
            for _, record, _ in self._peeked[route][:count]:
                self._queues[route].pop(record.key, None)
                self._producer.produce(record.topic, None, record.key, record.partition)
        self._producer.flush(1)
