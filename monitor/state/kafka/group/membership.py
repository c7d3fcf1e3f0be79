"""Membership of the consumer group. A partition that it assigns is a lease on a shard."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from time import monotonic
from typing import Any

from confluent_kafka import OFFSET_END, Consumer, KafkaException, TopicPartition

from monitor.clients.kafka.clients import UnavailableError
from monitor.clients.kafka.cluster import Cluster, Partition

LEAVING_TIME = 2.0


class Membership:
    """Its consumer reads nothing, since a shard may need partitions that are not assigned to it."""

    def __init__(self, cluster: Cluster, worker: str) -> None:
        self.leases: dict[Partition, int] = {}
        """A number that is new each time that a partition is assigned."""
        self.joined = False
        self._cluster = cluster
        self._grants = count()
        self._topics: Sequence[str] = ()
        settings = {
            "client.id": f"{cluster.given.get('client.id', 'monitor')}-{worker}",
            "partition.assignment.strategy": "cooperative-sticky",
            "topic.metadata.refresh.interval.ms": 5000,
        }
        self._consumer = cluster.consumer(cluster.group, settings)

    def subscribe(self, topics: Sequence[str]) -> None:
        if topics != self._topics:
            self._topics, self.joined = topics, False
            self._consumer.subscribe(list(topics), self._gain, self._lose, self._lose)

    def poll(self) -> None:
        while (message := self._consumer.poll(0)) is not None:
            if error := message.error():
                self._cluster.check(error, f"join the group {self._cluster.group}")

    def credentials(self) -> Any:
        """What fences a transaction once the group has moved on. Look at `leases` afterwards."""
        metadata = self._consumer.consumer_group_metadata()
        # Kafka checks nothing about an offset commit that names no member.
        if not self._consumer.memberid():
            raise UnavailableError("this worker is no longer in its group")
        self.poll()
        return metadata

    def close(self) -> None:
        # librdkafka can hang for good if a rebalance is pending at close, so leave the group first.
        deadline = monotonic() + LEAVING_TIME
        with suppress(KafkaException):
            self._consumer.unsubscribe()
            while (self._consumer.memberid() or self.leases) and monotonic() < deadline:
                self._consumer.poll(0.01)
        self._consumer.close()

    def _gain(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        gained = [Partition(each.topic, each.partition) for each in partitions]
        consumer.incremental_assign([partition.at(OFFSET_END) for partition in gained])
        consumer.pause(partitions)
        self.leases |= {partition: next(self._grants) for partition in gained}
        self.joined = True

    def _lose(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        for each in partitions:
            self.leases.pop(Partition(each.topic, each.partition), None)
        self.joined = self.joined and bool(self.leases)
