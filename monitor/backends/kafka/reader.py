"""Reading the input into the lanes of the shards that this worker holds."""

import logging
from collections import Counter
from collections.abc import Iterable
from itertools import compress, count, groupby

from confluent_kafka import KafkaError, Message

from monitor.backends.kafka.clients import UnavailableError
from monitor.backends.kafka.cluster import Cluster, Partition
from monitor.backends.kafka.feed import Lane, offset_of

BATCH = 10_000
LINGER = 0.005
"""Seconds spent gathering a live feed's messages, since each batch has a fixed cost."""

log = logging.getLogger(__name__)


class Reader:
    def __init__(self, cluster: Cluster, losses: Counter[str]) -> None:
        self.lanes: dict[Partition, Lane] = {}
        self._cluster, self._losses = cluster, losses
        self._paused: set[Partition] = set()
        self._flowing = self._several_topics = False
        fixed = {"enable.partition.eof": True, "auto.offset.reset": "error"}
        self._consumer = cluster.consumer(cluster.group, fixed)

    def add(self, lanes: Iterable[Lane]) -> None:
        added = {lane.place.partition: lane for lane in lanes}
        self._cluster.assign(self._consumer, {at: lane.fetched for at, lane in added.items()})
        self.lanes |= added
        self._several_topics = len({partition.topic for partition in self.lanes}) > 1

    def remove(self, lanes: Iterable[Lane]) -> None:
        removed = [self.lanes.pop(lane.place.partition).place.partition for lane in lanes]
        self._pace(self._paused - set(removed))
        self._consumer.incremental_unassign([partition.at() for partition in removed])

    def read(self, timeout: float) -> bool:
        """Hand what has arrived to the lanes. Return whether that was all of it."""
        self._pace({partition for partition, lane in self.lanes.items() if lane.full})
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
        if len(self.lanes) == 1:
            runs = [messages] if messages else []
        else:
            runs = [list(run) for _, run in groupby(messages, Message.partition)]
        if self._several_topics:
            runs = [list(run) for mixed in runs for _, run in groupby(mixed, Message.topic)]
        for run in runs:
            self.lanes[Partition.of(run[0])].add(run)

    def _notice(self, event: Message) -> None:
        error, lane = event.error(), self.lanes.get(Partition.of(event))
        assert error
        if lane and error.code() == KafkaError._PARTITION_EOF:
            lane.fetched, lane.at_end = max(lane.fetched, offset_of(event)), True
        elif lane and error.code() == KafkaError._AUTO_OFFSET_RESET:
            self._skip_deleted(lane)
        else:
            self._cluster.check(error, "read the input")

    def _skip_deleted(self, lane: Lane) -> None:
        partition = lane.place.partition
        first = self._cluster.offsets([partition], first=True)[partition]
        if first <= lane.fetched:
            raise UnavailableError(f"{partition} no longer reaches offset {lane.fetched}")
        log.error(
            "Retention deleted offsets %d to %d of %s before they were learned; keep them longer",
            *(lane.fetched, first - 1, partition),
        )
        self._losses["retention"] += 1
        lane.fetched = first
        self.remove([lane])
        self.add([lane])

    def _pace(self, full: set[Partition]) -> None:
        if full != self._paused:
            self._consumer.pause([partition.at() for partition in full - self._paused])
            self._consumer.resume([partition.at() for partition in self._paused - full])
            self._paused = full
