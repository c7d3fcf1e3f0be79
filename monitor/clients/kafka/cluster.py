"""Asking a cluster about its topics and groups."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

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

from monitor.clients.isolation import call_isolated
from monitor.clients.kafka.address import Address
from monitor.clients.kafka.clients import (
    NO_REBOOTSTRAP,
    Clients,
    DeniedError,
    PolicyError,
    UnavailableError,
)
from monitor.clients.kafka.logins import cluster_settings, is_login_withheld
from monitor.config import Settings
from monitor.config.running import KafkaSettings

PATIENCE = 8.0
"""Seconds that one request may take."""

FAILOVER = 60.0
"""Seconds that a start waits for a cluster to do without a broker that it has lost."""

RENEW_AFTER = 1.0
"""An admin client can keep stale metadata for minutes, so one this old is replaced if it fails."""

_TIMED_OUT = KafkaError(KafkaError._TIMED_OUT)

log = logging.getLogger(__name__)
T = TypeVar("T")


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
        self.settings = settings
        self._ensured: set[str] = set()
        self._renew_admin()

    @classmethod
    def at(cls, address: Address, settings: Settings) -> Self:
        """With the client settings that are meant for it, and no other cluster's login."""

        def advertised(owner: Address) -> str:
            with suppress(UnavailableError):
                return cls.at(owner, settings).identity()[1]
            return ""

        cluster = cls(address.servers, cluster_settings(address, settings, advertised))
        cluster.is_login_withheld = is_login_withheld(address, settings, cluster.settings)
        return cluster

    def assign(self, consumer: Consumer, starts: Mapping[Partition, int]) -> None:
        consumer.incremental_assign([partition.at(start) for partition, start in starts.items()])
        # Left alone, librdkafka takes up to a second to look up the leaders.
        for topic in {partition.topic for partition in starts}:
            with suppress(KafkaException):
                consumer.list_topics(topic, 0.1)

    def describe(self, names: Iterable[str]) -> dict[str, Topic]:
        """Return those of the topics that exist."""
        ask = partial(self._describe, list(names))
        # It needs the controller, and is the first thing that every command asks.
        return ask() if self.answered_at else self.through_failover(ask)

    def through_failover(self, step: Callable[[], T]) -> T:
        """For a step of a start, which has no loop yet that would try again."""
        deadline = time.monotonic() + FAILOVER
        while True:
            try:
                return step()
            except UnavailableError as error:
                if time.monotonic() > deadline or not self._can_fail_over():
                    raise
                log.warning("Trying again: %s", error)
                time.sleep(1)

    def _can_fail_over(self) -> bool:
        with suppress(KafkaException):
            brokers = self.admin.list_topics(timeout=2).brokers
            return len(brokers) > 1 or "," in self.servers
        return False

    def _describe(self, names: list[str]) -> dict[str, Topic]:
        asked = self.admin.describe_topics(TopicCollection(names), request_timeout=PATIENCE)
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
            try:
                self.result(
                    asked[name], f"create the topic {name}", KafkaError.TOPIC_ALREADY_EXISTS
                )
            except DeniedError as error:
                if name not in self._ensured or isinstance(error, PolicyError):
                    raise
                # Whoever deleted it may be about to create it again.
                raise UnavailableError(f"the topic {name} was deleted; {error}") from None
            log.info("Created the topic %s", name)
        deadline = time.monotonic() + PATIENCE
        while name not in found and name not in (found := self.describe([name])):
            if time.monotonic() > deadline:
                raise UnavailableError(f"the new topic {name} has not appeared; try again")
            time.sleep(0.02)
        self._ensured.add(name)
        return found[name]

    def offsets(
        self, partitions: Iterable[Partition], *, first: bool = False, stable: bool = False
    ) -> dict[Partition, int]:
        """Where partitions end or begin. A `stable` end stops at the oldest open transaction."""
        spec: Callable[[], Any] = OffsetSpec.earliest if first else OffsetSpec.latest
        level = IsolationLevel.READ_COMMITTED if stable else IsolationLevel.READ_UNCOMMITTED
        return self._list({partition.at(): spec() for partition in partitions}, level)

    def offsets_at(self, ends: Mapping[Partition, int], seconds: float) -> dict[Partition, int]:
        """Where the messages from that time on begin, but no later than `ends`."""
        since = OffsetSpec.for_timestamp(max(int(1000 * seconds), 0))
        found = self._list({at.at(): since for at in ends}, IsolationLevel.READ_UNCOMMITTED)
        return {at: end if found[at] < 0 else min(found[at], end) for at, end in ends.items()}

    def open_transaction(self, partition: Partition, offset: int) -> str:
        """The problem, with the command that mends it."""
        return (
            f"a transaction stays open in {partition}, and hides all from offset {offset} on from "
            "read_committed readers; if its writer is gone, run: kafka-transactions.sh "
            f"--bootstrap-server {self.servers} abort --topic {partition.topic} "
            f"--partition {partition.number} --start-offset {offset}"
        )

    def _list(
        self, wanted: dict[TopicPartition, Any], level: IsolationLevel
    ) -> dict[Partition, int]:
        if not wanted:
            return {}

        def ask() -> dict[Partition, int]:
            asked = self.admin.list_offsets(wanted, isolation_level=level, request_timeout=PATIENCE)
            return {
                Partition(at.topic, at.partition): self.result(end, f"read {at.topic}").offset
                for at, end in asked.items()
            }

        return _patiently(ask)

    def members(self, group: str) -> list[str]:
        """The client ids of a group's members."""
        # librdkafka 2.16 can abort if the coordinator goes away during this call (its issue 4605).
        asking = partial(_members, self.servers, self.settings, group)
        return call_isolated(asking, 4 * PATIENCE, self.silence(f"describe the group {group}"))

    def setting(self, topic: str, name: str) -> str:
        def ask() -> str:
            (answer,) = self.admin.describe_configs(
                [ConfigResource(ResourceType.TOPIC, topic)], request_timeout=PATIENCE
            ).values()
            return str(self.result(answer, f"read the settings of {topic}")[name].value)

        return _patiently(ask)

    def identity(self) -> tuple[str, str]:
        """The cluster's id, and its brokers as they advertise themselves."""
        asked = self.admin.describe_cluster(request_timeout=PATIENCE)
        found = self.result(asked, "describe the cluster")
        return str(found.cluster_id), ",".join(f"{at.host}:{at.port}" for at in found.nodes)

    def result(self, answer: "Future[Any]", action: str, unless: int | None = None) -> Any:
        """Wait for an admin call. The error `unless` gives None."""
        # Held here, so that the call survives if another thread replaces the client.
        admin, began = self.admin, time.monotonic()
        while not wait([answer], 0.1).done and time.monotonic() < began + PATIENCE:
            admin.poll(0)
            if (refusal := self.last_error.refusal) and self.last_error.when > began:
                raise self.failure(refusal, action)
        admin.poll(0)
        failed = answer.exception() if answer.done() else KafkaException(_TIMED_OUT)
        if not failed:
            self.last_error.error, self.answered_at = None, time.monotonic()
            return answer.result()
        if failed.args[0].code() == unless:
            self.answered_at = time.monotonic()
            return None
        failure = self.failure(failed.args[0], action)
        is_old = time.monotonic() - self._admin_since > RENEW_AFTER
        if isinstance(failure, UnavailableError) and is_old and admin is self.admin:
            self._renew_admin()
        raise failure

    def _renew_admin(self) -> None:
        self.admin = self._client(AdminClient, NO_REBOOTSTRAP, {})
        self._admin_since = time.monotonic()


def _members(servers: str, settings: KafkaSettings, group: str) -> list[str]:
    cluster = Cluster(servers, settings)
    asked = cluster.admin.describe_consumer_groups([group], request_timeout=PATIENCE)
    found = cluster.result(
        asked[group], f"describe the group {group}", KafkaError.GROUP_ID_NOT_FOUND
    )
    return [member.client_id for member in found.members] if found else []


def _patiently(ask: Callable[[], T]) -> T:
    """Brokers take a moment to hear of a new topic, and to find leaders after a start."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return ask()
        except UnavailableError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)
