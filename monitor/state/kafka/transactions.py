"""Storing records and offsets in one step, and ending what dead workers left open."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import wait
from contextlib import closing, suppress
from time import monotonic
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from monitor.clients.background import in_background
from monitor.clients.kafka.clients import NO_REBOOTSTRAP, UnavailableError
from monitor.clients.kafka.cluster import PATIENCE, Cluster, Partition
from monitor.state.kafka.group.plan import Plan
from monitor.state.kafka.topic.records import Record
from monitor.state.kafka.written import Tag, Written

OFFSET_NOTE = "monitor"
"""Tells our offsets from those that someone set for a new group."""
COMMIT_PATIENCE = 20.0
STALL = 1.0
LEFT_OPEN = "Kafka left this worker's last transaction open"

_NO_COORDINATOR = (KafkaError.COORDINATOR_NOT_AVAILABLE, KafkaError.NOT_COORDINATOR)


class Transactions:
    """Takes over a worker's transactional id, which ends the transaction that it had under way."""

    def __init__(self, cluster: Cluster, state_topic: str, worker: str) -> None:
        self.tag = Tag.now(state_topic, worker)
        self._cluster, self._offsets_sent = cluster, monotonic()
        delays = self._delays = list[float]()
        own = {
            "transactional.id": f"{state_topic}.{worker}",
            "throttle_cb": lambda event: delays.append(event.throttle_time),
        }
        self._producer = cluster.producer(own | NO_REBOOTSTRAP)
        with cluster.attempt("start transactions"):
            # librdkafka waits half a second unless it has a connection besides the bootstrap one.
            for _ in range(2):
                self._producer.list_topics(state_topic, PATIENCE)
            self._initialize()

    @property
    def was_throttled(self) -> bool:
        """Whether a quota delayed the last transaction."""
        return any(self._delays)

    def begin(self) -> None:
        self.tag = Tag.now(self.tag.state_topic, self.tag.worker)
        self._delays.clear()
        with self._cluster.attempt("commit"):
            self._producer.begin_transaction()

    def send_offsets(self, offsets: Mapping[Partition, int], credentials: Any) -> None:
        """Once it returns, the coordinator is done with the transaction before."""
        marks = [TopicPartition(*at, offset, OFFSET_NOTE) for at, offset in offsets.items()]
        send = self._producer.send_offsets_to_transaction
        # librdkafka can wait for a lost broker far past its own timeout; a new producer does not.
        sent = in_background(lambda: send(marks, credentials, COMMIT_PATIENCE))
        with self._cluster.attempt("commit"):
            try:
                wait([sent], min(PATIENCE, COMMIT_PATIENCE))
                has_lost_broker = self._cluster.last_error.when > self._offsets_sent
                sent.result(0 if has_lost_broker else COMMIT_PATIENCE - PATIENCE)
            except TimeoutError:
                raise self._cluster.silence("commit") from None
            self._offsets_sent = monotonic()
            self._producer.poll(0)

    def send(self, records: Iterable[Record], is_tagged: bool = True) -> None:
        headers = self.tag.headers if is_tagged else []
        with self._cluster.attempt("commit"):
            for topic, key, value, partition in records:
                while True:
                    try:
                        self._producer.produce(topic, value, key, partition, headers=headers)
                        break
                    except BufferError:
                        self._producer.poll(0.05)

    def commit(self, on_stall: Callable[[], None] = lambda: None) -> None:
        """`on_stall` may give up early. librdkafka would wait for a deleted topic to come back."""
        deadline = monotonic() + COMMIT_PATIENCE
        with self._cluster.attempt("commit"):
            while deadline - monotonic() > 2 * STALL and self._producer.flush(STALL):
                on_stall()
            self._producer.commit_transaction(max(deadline - monotonic(), STALL))

    def abort_in(self, records: Iterable[Record] = ()) -> None:
        """Abort what this id left hanging in the records' partitions and the group's offsets."""
        self.begin()
        with closing(self._cluster.consumer(self._cluster.group)) as outsider:
            anonymous = outsider.consumer_group_metadata()
        self.send_offsets({Partition(self.tag.state_topic, 0): 0}, anonymous)
        self.send(records, is_tagged=False)
        with self._cluster.attempt("abort a transaction"):
            if self._producer.flush(COMMIT_PATIENCE):
                raise self._cluster.silence("abort a transaction")
            self._producer.abort_transaction(COMMIT_PATIENCE)

    def close(self) -> None:
        with suppress(KafkaException):
            self._producer.purge()

    def _initialize(self) -> None:
        try:
            self._producer.init_transactions(PATIENCE)
        except KafkaException as error:
            if error.args[0].code() not in (KafkaError._TIMED_OUT, *_NO_COORDINATOR):
                raise
            self._cluster.require([self.tag.state_topic])  # Raises if the brokers are down.
            raise UnavailableError(
                f"Kafka at {self._cluster.servers} has no transaction coordinator; on fewer than "
                "three brokers, set transaction.state.log.replication.factor=1 and "
                "transaction.state.log.min.isr=1"
            ) from None


class Writer:
    """Of no more use once a commit has failed. The worker's next writer settles that commit."""

    def __init__(self, written: Written, plan: Plan, worker: str) -> None:
        self._written, self._plan, self._worker = written, plan, worker
        self._checked = monotonic()
        self.transactions = Transactions(written.cluster, written.state_topic, worker)
        self._registered = self._open = False

    def commit(
        self, records: Iterable[Record], offsets: Mapping[Partition, int], credentials: Any
    ) -> None:
        if not self._registered:
            self._plan.write({f"worker {self._worker}": b"1"})
            self._registered = True
        self._open = True
        self._stage(records, offsets, credentials)
        try:
            self.transactions.commit(self._written.check_topics)
        except UnavailableError as error:
            if self.transactions.was_throttled:
                raise UnavailableError(f"{error}; a producer quota delays this client") from None
            raise
        self._open = False

    def check(self) -> None:
        """Raise if an earlier transaction hangs: it would share the fate of the next one."""

        def refuse_own(tags: list[Tag]) -> None:
            if any(tag.worker == self._worker for tag in tags):
                raise UnavailableError(LEFT_OPEN)

        self._checked = monotonic()
        self._written.wait(PATIENCE, refuse_own)

    def close(self) -> None:
        if self._registered and not self._open:
            self._plan.erase(f"worker {self._worker}")
        self.transactions.close()

    def _stage(
        self, records: Iterable[Record], offsets: Mapping[Partition, int], credentials: Any
    ) -> None:
        self.transactions.begin()
        if offsets:
            self.transactions.send_offsets(offsets, credentials)
        # Only the loss of a broker leaves a transaction hanging.
        if self._written.cluster.last_error.when > self._checked:
            self.check()
        self.transactions.send(records)


def fence_departed(cluster: Cluster, plan: Plan, worker: str) -> None:
    """Abort the transactions of workers that left the group, rather than wait for their timeout."""
    plan.refresh()
    if others := plan.entries("worker").keys() - {worker}:
        members = cluster.members(cluster.group)
        for other in others:
            if not any(member.endswith(other) for member in members):
                # Another worker may be doing the same. If neither does, the next stall tries again.
                with suppress(UnavailableError):
                    Transactions(cluster, plan.partition.topic, other).abort_in()
                    plan.write({f"worker {other}": None})
