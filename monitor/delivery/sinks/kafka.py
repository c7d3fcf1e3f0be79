"""A Kafka topic as a target, outside any transaction."""

from collections.abc import Sequence

from confluent_kafka import KafkaError

from monitor.clients.kafka.address import parse_address
from monitor.clients.kafka.cluster import Cluster
from monitor.clients.kafka.sender import ANY_PARTITION, Sender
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
        self._cluster = Cluster.at(address, settings)
        self._sender = Sender(self._cluster)
        self._topic_exists = False

    def send(self, messages: Sequence[Message]) -> None:
        try:
            if not self._topic_exists:
                self._cluster.ensure(self._topic)
        except MonitorError as error:
            raise RetryableError(str(error)) from None
        failure = self._sender.send(
            (self._topic, each.key, each.payload, ANY_PARTITION) for each in messages
        )
        self._topic_exists = not failure
        if failure:
            first, cause = failure
            kind = PermanentError if cause.code() in _NEVER_TAKEN else RetryableError
            raise kind(self._why(cause), handled=first)

    def _why(self, cause: KafkaError) -> str:
        """A message that timed out does not say what it waited for."""
        if cause.code() == KafkaError._MSG_TIMED_OUT and self._cluster.last_error.error:
            return str(self._cluster.silence(f"write to {self._topic}"))
        return self._cluster.explain(cause)
