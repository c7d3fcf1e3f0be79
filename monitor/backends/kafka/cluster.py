"""Making clients for one cluster, and asking it about topics."""

import logging
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

from confluent_kafka import (
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Message,
    Producer,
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

from monitor.backends.kafka.address import Address
from monitor.config.kafka import KafkaSettings
from monitor.errors import ConfigError, MonitorError

PATIENCE = 8.0
"""Seconds that one request may take."""
NO_REBOOTSTRAP = {"metadata.recovery.strategy": "none"}
"""Once it has bootstrapped again, librdkafka 2.16 keeps waiting for the group coordinator that it
threw away. Clients that ask for one are replaced when they time out instead."""

_DEFAULTS = {
    "client.id": "monitor",
    "log_level": 0,
    "socket.keepalive.enable": True,
    "socket.nagle.disable": True,
    "reconnect.backoff.ms": 20,
    "reconnect.backoff.max.ms": 2000,
    "enable.metrics.push": False,
}
_CONSUMER_DEFAULTS = {
    "fetch.wait.max.ms": 100,
    "fetch.queue.backoff.ms": 10,
    "fetch.error.backoff.ms": 100,
    "isolation.level": "read_committed",
    "session.timeout.ms": 6000,
    "heartbeat.interval.ms": 500,
}
_PRODUCER_DEFAULTS = {
    "partitioner": "murmur2_random",
    "compression.type": "none",
    "retry.backoff.ms": 10,
    "queue.buffering.max.messages": 0,
}
_RESERVED = {
    "acks",
    "bootstrap.servers",
    "enable.auto.commit",
    "enable.auto.offset.store",
    "enable.idempotence",
    "enable.partition.eof",
    "group.id",
    "group.protocol",
    "metadata.broker.list",
    "partition.assignment.strategy",
    "request.required.acks",
    "transactional.id",
}
_TIMED_OUT = KafkaError(KafkaError._TIMED_OUT)
_SECRET = re.compile(r"pass|secret|token|jaas|key\.pem|oauthbearer\.config|user\.info")
_DENIED = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
}
_REFUSED = {
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    KafkaError.INVALID_GROUP_ID,
    KafkaError.INVALID_RECORD,
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.INVALID_TRANSACTION_TIMEOUT,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.POLICY_VIOLATION,
    KafkaError._BAD_COMPRESSION,
    KafkaError._NOT_IMPLEMENTED,
    KafkaError._UNSUPPORTED_FEATURE,
}

log = logging.getLogger(__name__)
T = TypeVar("T")


class UnavailableError(MonitorError):
    """It may work later, so a monitor that is already running tries again."""


class DeniedError(MonitorError):
    """The cluster answered, and said no."""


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


class Trouble:
    """The last connection error of any client. It says why a request timed out."""

    def __init__(self) -> None:
        self.error: KafkaError | None = None
        self.when = 0.0

    def note(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self.error, self.when = error, time.monotonic()


class Cluster:
    """Safe to share between threads. No text that it raises or logs holds a secret."""

    def __init__(self, servers: str, settings: KafkaSettings) -> None:
        self.servers, self.group = servers, settings.group
        self.given = {key: value for key, value in settings.kafka.items() if key not in _RESERVED}
        self._secrets = [
            str(value) for key, value in settings.kafka.items() if _SECRET.search(key) and value
        ]
        self.trouble = Trouble()
        for key in sorted(settings.kafka.keys() & _RESERVED):
            log.warning("Ignoring the Kafka setting %s, which the monitor sets itself", key)
        self.admin = self._client(AdminClient, NO_REBOOTSTRAP, {})

    def consumer(self, group: str, fixed: Mapping[str, Any] = {}) -> Consumer:
        manual = {"enable.auto.commit": False, "enable.auto.offset.store": False}
        return self._client(Consumer, _CONSUMER_DEFAULTS, {"group.id": group, **manual, **fixed})

    def producer(self, fixed: Mapping[str, Any] = {}) -> Producer:
        return self._client(Producer, _PRODUCER_DEFAULTS, {"enable.idempotence": True, **fixed})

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
            if self.trouble.error and self.trouble.error.code() == KafkaError._AUTHENTICATION:
                raise self.failure(self.trouble.error, "log in")
        self.admin.poll(0)
        failed = answer.exception() if answer.done() else KafkaException(_TIMED_OUT)
        if not failed:
            self.trouble.error = None
            return answer.result()
        if failed.args[0].code() == unless:
            return None
        if failed.args[0].code() == KafkaError._TIMED_OUT:
            self.admin = self._client(AdminClient, NO_REBOOTSTRAP, {})
        raise self.failure(failed.args[0], action)

    @contextmanager
    def attempt(self, action: str) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            raise self.failure(error.args[0], action) from None

    def check(self, event: KafkaError, action: str) -> None:
        """Raise a consumer's error, unless librdkafka will get over it by itself."""
        if event.fatal() or event.code() in _DENIED | _REFUSED:
            raise DeniedError(str(self.failure(event, action)))

    def failure(self, error: KafkaError, action: str) -> MonitorError:
        """One line for the user. Only an `UnavailableError` is worth trying again."""
        if error.code() in (KafkaError._TIMED_OUT, KafkaError._TRANSPORT):
            cause = self.trouble.error or error
            return UnavailableError(
                f"cannot reach Kafka at {self.servers} to {action}: {self.explain(cause)}; "
                "check the address, and the security settings under kafka:"
            )
        problem = f"cannot {action} on Kafka at {self.servers}: {self.explain(error)}"
        if error.code() in _DENIED:
            return DeniedError(f"{problem}; docs/kafka.md lists the ACLs that the monitor needs")
        if error.code() == KafkaError._AUTHENTICATION:
            self.trouble.error = None
            return UnavailableError(f"{problem}; check the sasl settings under kafka:")
        if error.code() in _REFUSED:
            return DeniedError(problem)
        return UnavailableError(problem)

    def explain(self, error: KafkaError) -> str:
        return re.sub(r"\.?( \(after \d+ms in state .*)?$", "", _scrub(error.str(), self._secrets))

    def _client(
        self, kind: Callable[[Any], T], defaults: Mapping[str, Any], fixed: Mapping[str, Any]
    ) -> T:
        config = {**_DEFAULTS, **defaults, **self.given, **fixed}
        config |= {"bootstrap.servers": self.servers, "allow.auto.create.topics": False}
        config |= {"error_cb": self.trouble.note, "logger": _ClientLog(self._secrets)}
        try:
            return kind(config)
        except KafkaException as error:
            raise ConfigError(f"bad setting under kafka: {self.explain(error.args[0])}") from None
        except (TypeError, ValueError) as error:
            problem = _scrub(str(error), self._secrets)
            raise ConfigError(f"bad setting under kafka: {problem}") from None


class _ClientLog(NamedTuple):
    """Takes librdkafka's own log, which is empty unless `debug` or `log_level` is set."""

    secrets: list[str]

    def log(self, _level: int, template: str, *values: object) -> None:
        log.info("%s", _scrub(template % values, self.secrets))


def _scrub(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "***")
    return " ".join(text.split())


def reach(address: Address, settings: KafkaSettings) -> list[Topic]:
    """Check that the cluster answers and has the topics, or raise one clear line."""
    return Cluster(address.servers, settings).require(address.topics)
