"""Configuring librdkafka's clients, and putting their errors into words."""

import logging
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from confluent_kafka import (
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
)

from monitor.clients.kafka.logins import MskLogin
from monitor.config.running import KafkaSettings
from monitor.core.errors import ConfigError, MonitorError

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
    "isolation.level",
    "metadata.broker.list",
    "partition.assignment.strategy",
    "request.required.acks",
    "transactional.id",
}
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
    KafkaError._BAD_COMPRESSION,
    KafkaError._NOT_IMPLEMENTED,
    KafkaError._UNSUPPORTED_FEATURE,
}
_BAD_TOPIC_SETTINGS = {
    KafkaError.POLICY_VIOLATION,
    KafkaError.INVALID_CONFIG,
    KafkaError.INVALID_PARTITIONS,
}
_SILENCES = {KafkaError._TIMED_OUT, KafkaError._MSG_TIMED_OUT, KafkaError._TRANSPORT}
ANSWERING = 3.0
"""A cluster that answered within so many seconds is up."""

log = logging.getLogger(__name__)
T = TypeVar("T")


class UnavailableError(MonitorError):
    """It may work later, so a monitor that is already running tries again."""


class DeniedError(MonitorError):
    """The cluster answered, and said no."""


class PolicyError(DeniedError):
    """It does not allow a topic with such settings."""


class LastError:
    """The last connection error of any client. It says why a request timed out."""

    def __init__(self) -> None:
        self.error: KafkaError | None = None
        self.when = 0.0

    @property
    def refusal(self) -> KafkaError | None:
        """A refused login. It stands until the next answer, as librdkafka repeats no error."""
        error = self.error
        return error if error and error.code() == KafkaError._AUTHENTICATION else None

    def note(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self.error, self.when = error, time.monotonic()


class Clients:
    """Safe to share between threads. No text that it raises or logs holds a secret."""

    def __init__(self, servers: str, settings: KafkaSettings) -> None:
        self.servers, self.group = servers, settings.group
        self.given = {key: value for key, value in settings.kafka.items() if key not in _RESERVED}
        self._secrets = [
            str(value) for key, value in settings.kafka.items() if _SECRET.search(key) and value
        ]
        self.last_error = LastError()
        self.answered_at: float | None = None
        self.is_login_withheld = False
        self._msk = MskLogin(self.given, servers) if MskLogin.is_wanted(self.given) else None
        if self._msk:
            self.given = self._msk.settings
        for key in sorted(settings.kafka.keys() & _RESERVED):
            log.warning("Ignoring the Kafka setting %s, which the monitor sets itself", key)

    def consumer(self, group: str, fixed: Mapping[str, Any] = {}) -> Consumer:
        manual = {"enable.auto.commit": False, "enable.auto.offset.store": False}
        return self._client(Consumer, _CONSUMER_DEFAULTS, {"group.id": group, **manual, **fixed})

    def producer(self, fixed: Mapping[str, Any] = {}) -> Producer:
        return self._client(Producer, _PRODUCER_DEFAULTS, {"enable.idempotence": True, **fixed})

    @contextmanager
    def attempt(self, action: str) -> Iterator[None]:
        try:
            yield
        except (KafkaException, SystemError) as error:
            raise self.failure(kafka_error(error), action) from None

    def check(self, event: KafkaError, action: str) -> None:
        """Raise a consumer's error, unless librdkafka will get over it by itself."""
        if event.fatal() or event.code() in _DENIED | _REFUSED:
            raise DeniedError(str(self.failure(event, action)))

    def failure(self, error: KafkaError, action: str) -> MonitorError:
        """One line for the user. Only an `UnavailableError` is worth trying again."""
        if error.code() in _SILENCES:
            return self.silence(action, error)
        problem = f"cannot {action} on Kafka at {self.servers}: {self.explain(error)}"
        if error.code() in _DENIED:
            return DeniedError(f"{problem}; docs/kafka.md lists the ACLs that the monitor needs")
        if error.code() == KafkaError._AUTHENTICATION:
            return UnavailableError(
                f"cannot log in on Kafka at {self.servers}: {self.explain(error)}; "
                "check its sasl settings under kafka: or kafka_clusters:"
            )
        if error.code() in _BAD_TOPIC_SETTINGS:
            return PolicyError(problem)
        if error.code() in _REFUSED:
            return DeniedError(problem)
        return UnavailableError(problem)

    def silence(self, action: str, error: KafkaError | None = None) -> UnavailableError:
        """For a request that timed out. The address is in doubt only if it has never answered."""
        if self.is_answering:
            detail = f" ({self.explain(error)})" if error else ""
            return UnavailableError(
                f"Kafka at {self.servers} answers, but took too long to {action}{detail}"
            )
        if refusal := self.last_error.refusal:
            return UnavailableError(str(self.failure(refusal, action)))
        cause = self.last_error.error or error
        problem = f"cannot reach Kafka at {self.servers} to {action}"
        problem += f": {self.explain(cause)}" if cause else ""
        if self.answered_at is None and self.is_login_withheld:
            problem += (
                "; the login under kafka: is for another address, so if this one needs a login, "
                "give it an entry in kafka_clusters:"
            )
        elif self.answered_at is None:
            problem += "; check the address, and its settings under kafka: or kafka_clusters:"
        return UnavailableError(problem)

    @property
    def is_answering(self) -> bool:
        recently = max(self.last_error.when, time.monotonic() - ANSWERING)
        return self.answered_at is not None and self.answered_at > recently

    def explain(self, error: KafkaError) -> str:
        return re.sub(r"\.?( \(after \d+ms in state .*)?$", "", _scrub(error.str(), self._secrets))

    def _client(
        self, kind: Callable[[Any], T], defaults: Mapping[str, Any], fixed: Mapping[str, Any]
    ) -> T:
        config = {**_DEFAULTS, **defaults, **self.given, **fixed}
        config |= {"bootstrap.servers": self.servers, "allow.auto.create.topics": False}
        config |= {"error_cb": self.last_error.note, "logger": _ClientLog(self._secrets)}
        try:
            return kind(config)
        except KafkaException as error:
            if self._msk and error.args[0].code() == KafkaError.SASL_AUTHENTICATION_FAILED:
                raise UnavailableError(self._msk.why_no_token) from None
            raise ConfigError(f"bad setting under kafka: {self.explain(error.args[0])}") from None
        except (TypeError, ValueError) as error:
            problem = _scrub(str(error), self._secrets)
            raise ConfigError(f"bad setting under kafka: {problem}") from None


def kafka_error(raised: Exception) -> KafkaError:
    """confluent-kafka wraps a fatal error in a `SystemError` if another callback follows it."""
    cause: BaseException | None = raised
    while cause and not isinstance(cause, KafkaException):
        cause = cause.__cause__
    if cause is None:
        raise raised
    error: KafkaError = cause.args[0]
    return error


class _ClientLog(NamedTuple):
    """Takes librdkafka's own log, which is empty unless `debug` or `log_level` is set."""

    secrets: list[str]

    def log(self, _level: int, template: str, *values: object) -> None:
        log.info("%s", _scrub(template % values, self.secrets))


def _scrub(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "***")
    return " ".join(text.split())
