"""Reading the input into the buffers of the shards that this worker holds."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress, count, groupby

from confluent_kafka import KafkaError, Message

from monitor.clients.kafka.clients import UnavailableError
from monitor.clients.kafka.cluster import Cluster, Partition
from monitor.sources.kafka.feed import PartitionBuffer, offset_of
from monitor.sources.kafka.readers import Readers

BATCH = 10_000
LINGER = 0.005
"""Seconds spent gathering a live feed's messages, since each batch has a fixed cost."""

log = logging.getLogger(__name__)


class Fetcher:
    def __init__(self, cluster: Cluster, losses: Counter[str]) -> None:
        self.buffers: dict[Partition, PartitionBuffer] = {}
        self._cluster, self._losses = cluster, losses
        self._readers = Readers(cluster)
        self._paused: set[Partition] = set()
        self._flowing = self._several_topics = False
        fixed = {"enable.partition.eof": True, "auto.offset.reset": "error"}
        self._consumer = cluster.consumer(cluster.group, fixed)

    def add(self, buffers: Sequence[PartitionBuffer]) -> None:
        """Start on the partitions of a shard."""
        self._readers.share(buffers)
        self._assign(buffers)

    def _assign(self, buffers: Iterable[PartitionBuffer]) -> None:
        added = {buffer.place.partition: buffer for buffer in buffers}
        self._cluster.assign(self._consumer, {at: buffer.fetched for at, buffer in added.items()})
        self.buffers |= added
        self._several_topics = len({partition.topic for partition in self.buffers}) > 1

    def remove(self, buffers: Iterable[PartitionBuffer]) -> None:
        removed = [self.buffers.pop(buffer.place.partition).place.partition for buffer in buffers]
        self._pace(self._paused - set(removed))
        self._consumer.incremental_unassign([partition.at() for partition in removed])

    def read(self, timeout: float) -> bool:
        """Hand what has arrived to the buffers. Return whether that was all of it."""
        self._pace({partition for partition, buffer in self.buffers.items() if buffer.full})
        if self._flowing:
            messages = self._consumer.consume(BATCH, min(LINGER, timeout))
        elif (first := self._consumer.poll(timeout)) is None:
            return True
        else:
            messages = [first, *self._consumer.consume(BATCH - 1, 0)]
        self._flowing, start = bool(messages), 0
        for index in compress(count(), map(Message.error, messages)):
            self._sort(messages[start:index])
            self._notice(messages[index])
            start = index + 1
        self._sort(messages[start:] if start else messages)
        return len(messages) < BATCH

    def close(self) -> None:
        self._consumer.close()

    def _sort(self, messages: list[Message]) -> None:
        if len(self.buffers) == 1:
            runs = [messages] if messages else []
        else:
            runs = [list(run) for _, run in groupby(messages, Message.partition)]
        if self._several_topics:
            runs = [list(run) for mixed in runs for _, run in groupby(mixed, Message.topic)]
        for run in runs:
            self.buffers[Partition.of(run[0])].add(run)

    def _notice(self, event: Message) -> None:
        error, buffer = event.error(), self.buffers.get(Partition.of(event))
        assert error
        if buffer and error.code() == KafkaError._PARTITION_EOF:
            buffer.fetched, buffer.at_end = max(buffer.fetched, offset_of(event)), True
        elif buffer and error.code() == KafkaError._AUTO_OFFSET_RESET:
            self._skip_deleted(buffer)
        else:
            self._cluster.check(error, "read the input")

    def _skip_deleted(self, buffer: PartitionBuffer) -> None:
        partition = buffer.place.partition
        first = self._cluster.offsets([partition], first=True)[partition]
        if first <= buffer.fetched:
            raise UnavailableError(f"{partition} no longer reaches offset {buffer.fetched}")
        log.error(
            "Retention deleted offsets %d to %d of %s before they were learned; keep them longer",
            *(buffer.fetched, first - 1, partition),
        )
        self._losses["retention"] += 1
        buffer.fetched = first
        self.remove([buffer])
        self._assign([buffer])

    def _pace(self, full: set[Partition]) -> None:
        if full != self._paused:
            self._consumer.pause([partition.at() for partition in full - self._paused])
            self._consumer.resume([partition.at() for partition in self._paused - full])
            self._paused = full
