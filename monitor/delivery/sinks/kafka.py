"""A Kafka topic as a target, outside any transaction."""

from collections.abc import Sequence
from functools import partial

from confluent_kafka import KafkaError, KafkaException

from monitor.clients.kafka.address import parse_address
from monitor.clients.kafka.cluster import PATIENCE, Cluster
from monitor.config import Settings
from monitor.core.errors import MonitorError, PermanentError, RetryableError
from monitor.delivery.outbox import Message
from monitor.delivery.sinks.base import Sink

_NEVER_TAKEN = {KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.INVALID_RECORD}


class KafkaSink(Sink):
    """Delivers at least once, keyed by series. Creates the topic if it is missing."""

    batch_size = 5000

    def __init__(self, target: str, settings: Settings) -> None:
        address = parse_address(target)
        self.name = str(address)
        self._topic = address.topic
        self._cluster = Cluster(address.servers, settings.kafka)
        self._producer = self._cluster.producer({"message.timeout.ms": int(PATIENCE * 1000)})
        self._topic_exists = False

    def send(self, messages: Sequence[Message]) -> None:
        try:
            if not self._topic_exists:
                self._cluster.ensure(self._topic)
        except MonitorError as error:
            raise RetryableError(str(error)) from None
        failures = self._produce(messages)
        self._topic_exists = not failures
        if failures:
            cause = failures[first := min(failures)]
            kind = PermanentError if cause.code() in _NEVER_TAKEN else RetryableError
            raise kind(self._cluster.explain(cause), handled=first)

    def close(self) -> None:
        self._producer.purge()

    def _produce(self, messages: Sequence[Message]) -> dict[int, KafkaError]:
        failures: dict[int, KafkaError] = {}

        def note(index: int, error: KafkaError | None, _: object) -> None:
            if error:
                failures[index] = error

        for index, (key, payload, *_) in enumerate(messages):
            try:
                self._producer.produce(self._topic, payload, key, callback=partial(note, index))
            except KafkaException as error:
                failures[index] = error.args[0]
                break
        self._producer.flush()
        return failures
