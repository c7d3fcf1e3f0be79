"""Storing records and offsets in one step, and ending what dead workers left open."""

from collections.abc import Iterable, Mapping
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer, TopicPartition

from monitor.clients.background import in_background
from monitor.clients.kafka.clients import NO_REBOOTSTRAP, UnavailableError
from monitor.clients.kafka.cluster import PATIENCE, Cluster, Partition
from monitor.state.kafka.group.plan import Plan
from monitor.state.kafka.topic.records import Record

OFFSET_NOTE = "monitor"
"""Tells our offsets from those that someone set for a new group."""
COMMIT_PATIENCE = 20.0

_NO_COORDINATOR = (KafkaError.COORDINATOR_NOT_AVAILABLE, KafkaError.NOT_COORDINATOR)


class Writer:
    """Of no more use once a commit has failed. The worker's next writer settles that commit."""

    def __init__(self, cluster: Cluster, plan: Plan, worker: str) -> None:
        self._cluster, self._plan, self._worker = cluster, plan, worker
        self.throttled = 0.0
        """The longest delay, in seconds, that a quota set during the last commit."""
        self._producer = _take_over(cluster, plan, worker, {"throttle_cb": self._note_throttle})
        self._registered = self._open = False

    def commit(
        self, records: Iterable[Record], offsets: Mapping[Partition, int], credentials: Any
    ) -> None:
        if not self._registered:
            self._plan.write({f"worker {self._worker}": b"1"})
            self._registered = True
        self._open, self.throttled = True, 0.0
        with self._cluster.attempt("commit"):
            self._stage(records, offsets, credentials)
            self._producer.commit_transaction(COMMIT_PATIENCE)
        self._open = False

    def close(self) -> None:
        if self._registered and not self._open:
            self._plan.producer.produce(
                self._plan.partition.topic, None, f"worker {self._worker}", 0
            )
        self._producer.purge()

    def _note_throttle(self, event: Any) -> None:
        self.throttled = max(self.throttled, event.throttle_time)

    def _stage(
        self, records: Iterable[Record], offsets: Mapping[Partition, int], credentials: Any
    ) -> None:
        self._producer.begin_transaction()
        for record in records:
            self._send(record)
        if offsets:
            marks = [TopicPartition(*at, offset, OFFSET_NOTE) for at, offset in offsets.items()]
            self._send_offsets(marks, credentials)

    def _send_offsets(self, marks: list[TopicPartition], credentials: Any) -> None:
        # With no broker to be had, librdkafka can wait here far past its own timeout.
        send = self._producer.send_offsets_to_transaction
        try:
            in_background(lambda: send(marks, credentials, COMMIT_PATIENCE)).result(COMMIT_PATIENCE)
        except TimeoutError:
            raise UnavailableError(f"Kafka at {self._cluster.servers} does not answer") from None

    def _send(self, record: Record) -> None:
        while True:
            try:
                return self._producer.produce(
                    record.topic, record.value, record.key, record.partition
                )
            except BufferError:
                self._producer.poll(0.05)


def fence_departed(cluster: Cluster, plan: Plan, worker: str) -> None:
    """Abort the transactions of workers that left the group, rather than wait for their timeout."""
    plan.refresh()
    if others := plan.entries("worker").keys() - {worker}:
        members = cluster.members(cluster.group)
        for other in others:
            if not any(member.endswith(other) for member in members):
                _take_over(cluster, plan, other)
                plan.write({f"worker {other}": None})


def _take_over(
    cluster: Cluster, plan: Plan, worker: str, extra: Mapping[str, Any] = {}
) -> Producer:
    producer = cluster.producer(
        {"transactional.id": f"{plan.partition.topic}.{worker}", **NO_REBOOTSTRAP, **extra}
    )
    with cluster.attempt("start transactions"):
        # librdkafka waits half a second unless it has a connection that is not the bootstrap one.
        for _ in range(2):
            producer.list_topics(plan.partition.topic, PATIENCE)
        try:
            producer.init_transactions(PATIENCE)
        except KafkaException as error:
            if error.args[0].code() not in (KafkaError._TIMED_OUT, *_NO_COORDINATOR):
                raise
            raise UnavailableError(
                f"Kafka at {cluster.servers} has no transaction coordinator; on fewer than three "
                "brokers, set transaction.state.log.replication.factor=1 and "
                "transaction.state.log.min.isr=1"
            ) from None
    return producer
