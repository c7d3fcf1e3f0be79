"""Writing outside transactions, with a producer that is replaced when it goes bad."""

import threading
from collections.abc import Iterable
from functools import partial

from confluent_kafka import KafkaError, KafkaException, Producer

from monitor.clients.kafka.clients import UnavailableError, kafka_error
from monitor.clients.kafka.cluster import PATIENCE, Cluster

ANY_PARTITION = -1

Outgoing = tuple[str, str | None, bytes | None, int]
"""A topic, key, value and partition."""


class Sender:
    """Safe to share between threads.

    An idempotent producer is of no more use after a fatal error, as when a broker has lost the
    end of its log. The next send gets a new one.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._open = partial(cluster.producer, {"message.timeout.ms": int(PATIENCE * 1000)})
        self._producer: Producer | None = self._open()
        self._lock = threading.Lock()

    def send(self, records: Iterable[Outgoing]) -> tuple[int, KafkaError] | None:
        """Wait until they are stored. Return the first that is not, by its index, and why."""
        stored: set[int] = set()
        errors: dict[int, KafkaError] = {}

        def note(index: int, error: KafkaError | None, _: object) -> None:
            errors.setdefault(index, error) if error else stored.add(index)

        with self._lock:
            if self._producer is None:
                try:
                    self._producer = self._open()
                except UnavailableError as error:
                    return 0, KafkaError(KafkaError._AUTHENTICATION, str(error))
            producer, count = self._producer, 0
            try:
                for topic, key, value, partition in records:
                    producer.produce(topic, value, key, partition, partial(note, count))
                    count += 1
            except KafkaException as error:
                errors[count] = error.args[0]
            try:
                producer.flush()
            except (KafkaException, SystemError) as error:
                self._producer = None
                errors |= dict.fromkeys(set(range(count)) - stored, kafka_error(error))
            if any(error.code() == KafkaError._FATAL for error in errors.values()):
                self._producer = None
        return (first := min(errors), errors[first]) if errors else None
