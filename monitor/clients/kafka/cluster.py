"""Asking a cluster about its topics and groups."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, NamedTuple

from confluent_kafka import (
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Message,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    ConfigResource,
    OffsetSpec,
    ResourceType,
)
from confluent_kafka.cimpl import NewTopic

from monitor.clients.kafka.clients import NO_REBOOTSTRAP, Clients, UnavailableError
from monitor.config.running import KafkaSettings

PATIENCE = 8.0
"""Seconds that one request may take."""

_TIMED_OUT = KafkaError(KafkaError._TIMED_OUT)

log = logging.getLogger(__name__)


class Partition(NamedTuple):
    topic: str
    number: int

    @classmethod
    def of(cls, message: Message) -> "Partition":
        return cls(message.topic() or "", message.partition() or 0)

    def at(self, offset: int = -1001) -> TopicPartition:
        return TopicPartition(self.topic, self.number, offset)

    def __str__(self) -> str:
        return f"{self.topic}/{self.number}"


class Topic(NamedTuple):
    name: str
    id: str
    """Changes when a topic is deleted and created again."""
    size: int

    @property
    def partitions(self) -> list[Partition]:
        return [Partition(self.name, number) for number in range(self.size)]


class Cluster(Clients):
    def __init__(self, servers: str, settings: KafkaSettings) -> None:
        super().__init__(servers, settings)
        self.admin = self._client(AdminClient, NO_REBOOTSTRAP, {})

    def assign(self, consumer: Consumer, starts: Mapping[Partition, int]) -> None:
        consumer.incremental_assign([partition.at(start) for partition, start in starts.items()])
        # Left alone, librdkafka takes up to a second to look up the leaders.
        for topic in {partition.topic for partition in starts}:
            with suppress(KafkaException):
                consumer.list_topics(topic, 0.1)

    def describe(self, names: Iterable[str]) -> dict[str, Topic]:
        """Return those of the topics that exist."""
        asked = self.admin.describe_topics(TopicCollection(list(names)), request_timeout=PATIENCE)
        found = {}
        for name, answer in asked.items():
            unknown = KafkaError.UNKNOWN_TOPIC_OR_PART
            if topic := self.result(answer, f"describe the topic {name}", unless=unknown):
                found[name] = Topic(name, str(topic.topic_id), len(topic.partitions))
        return found

    def require(self, names: Iterable[str]) -> list[Topic]:
        found = self.describe(names := list(names))
        for name in names:
            if name not in found:
                raise UnavailableError(
                    f"Kafka at {self.servers} has no topic {name}; create it or check the name"
                )
        return [found[name] for name in names]

    def ensure(self, name: str, size: int = -1, config: Mapping[str, str] = {}) -> Topic:
        """Create a topic unless it exists. What is not given is the cluster's default."""
        if name not in (found := self.describe([name])):
            asked = self.admin.create_topics(
                [NewTopic(name, size, config=dict(config))], request_timeout=PATIENCE
            )
            self.result(asked[name], f"create the topic {name}", KafkaError.TOPIC_ALREADY_EXISTS)
            log.info("Created the topic %s", name)
        deadline = time.monotonic() + PATIENCE
        while name not in found and name not in (found := self.describe([name])):
            if time.monotonic() > deadline:
                raise UnavailableError(f"the new topic {name} has not appeared; try again")
            time.sleep(0.02)
        return found[name]

    def offsets(
        self, partitions: Iterable[Partition], *, first: bool = False, stable: bool = False
    ) -> dict[Partition, int]:
        """Where partitions end or begin. A `stable` end stops at the oldest open transaction."""
        spec: Callable[[], Any] = OffsetSpec.earliest if first else OffsetSpec.latest
        level = IsolationLevel.READ_COMMITTED if stable else IsolationLevel.READ_UNCOMMITTED
        wanted = {partition.at(): spec() for partition in partitions}
        if not wanted:
            return {}
        deadline = time.monotonic() + PATIENCE
        while True:
            asked = self.admin.list_offsets(wanted, isolation_level=level, request_timeout=PATIENCE)
            try:
                return {
                    Partition(at.topic, at.partition): self.result(end, f"read {at.topic}").offset
                    for at, end in asked.items()
                }
            except UnavailableError:
                # A new topic, or a broker that has just started, takes a moment to find leaders.
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)

    def members(self, group: str) -> list[str]:
        """The client ids of a group's members."""
        asked = self.admin.describe_consumer_groups([group], request_timeout=PATIENCE)
        found = self.result(
            asked[group], f"describe the group {group}", KafkaError.GROUP_ID_NOT_FOUND
        )
        return [member.client_id for member in found.members] if found else []

    def setting(self, topic: str, name: str) -> str:
        (answer,) = self.admin.describe_configs(
            [ConfigResource(ResourceType.TOPIC, topic)], request_timeout=PATIENCE
        ).values()
        return str(self.result(answer, f"read the settings of {topic}")[name].value)

    def identity(self) -> str:
        asked = self.admin.describe_cluster(request_timeout=PATIENCE)
        return str(self.result(asked, "describe the cluster").cluster_id)

    def result(self, answer: "Future[Any]", action: str, unless: int | None = None) -> Any:
        """Wait for an admin call. The error `unless` gives None."""
        deadline = time.monotonic() + PATIENCE
        while not wait([answer], 0.1).done and time.monotonic() < deadline:
            self.admin.poll(0)
            if self.last_error.error and self.last_error.error.code() == KafkaError._AUTHENTICATION:
                raise self.failure(self.last_error.error, "log in")
        self.admin.poll(0)
        failed = answer.exception() if answer.done() else KafkaException(_TIMED_OUT)
        if not failed:
            self.last_error.error = None
            return answer.result()
        if failed.args[0].code() == unless:
            return None
        if failed.args[0].code() == KafkaError._TIMED_OUT:
            self.admin = self._client(AdminClient, NO_REBOOTSTRAP, {})
        raise self.failure(failed.args[0], action)
