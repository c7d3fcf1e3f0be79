"""Reading partitions up to a known offset, outside the group."""

from collections.abc import Callable, Iterator, Mapping
from time import monotonic
from typing import Any

from confluent_kafka import KafkaError, Message

from monitor.clients.kafka.clients import UnavailableError
from monitor.clients.kafka.cluster import Cluster, Partition

STALL = 2.0
LONGEST_STALL = 30.0


class Scan:
    def __init__(
        self, cluster: Cluster, starts: Mapping[Partition, int], settings: Mapping[str, Any] = {}
    ) -> None:
        self._cluster = cluster
        self._positions = dict(starts)
        fixed = {
            "enable.partition.eof": True,
            "auto.offset.reset": "earliest",
            "isolation.level": "read_committed",
        }
        self._consumer = cluster.consumer(cluster.group, {**fixed, **settings})
        cluster.assign(self._consumer, starts)

    def until(
        self, ends: Mapping[Partition, int], on_stall: Callable[[], None] = lambda: None
    ) -> Iterator[Message]:
        """Yield at least the committed messages below `ends`, waiting for open transactions."""
        began = stalled = monotonic()
        while behind := [at for at, end in ends.items() if self._positions[at] < end]:
            before = dict(self._positions)
            yield from self.arrived(0.1)
            if any(self._positions[at] != before[at] for at in behind):
                began = stalled = monotonic()
            elif monotonic() - began > LONGEST_STALL:
                raise self._why_stalled(behind[0], ends[behind[0]])
            elif monotonic() - stalled > STALL:
                on_stall()
                stalled = monotonic()

    def arrived(self, timeout: float = 0) -> Iterator[Message]:
        first = self._consumer.poll(timeout)
        for message in [] if first is None else [first, *self._consumer.consume(1000, 0)]:
            partition, offset = Partition.of(message), message.offset() or 0
            if not (error := message.error()):
                self._positions[partition] = offset + 1
                yield message
            elif error.code() == KafkaError._PARTITION_EOF:
                # The last offsets may be transaction markers, or compacted away.
                self._positions[partition] = offset
            else:
                self._cluster.check(error, f"read {partition.topic}")

    def pause(self, partition: Partition) -> None:
        self._consumer.pause([partition.at()])

    def close(self) -> None:
        self._consumer.close()

    def _why_stalled(self, partition: Partition, end: int) -> UnavailableError:
        if (stable := self._cluster.offsets([partition], stable=True)[partition]) < end:
            return UnavailableError(self._cluster.open_transaction(partition, stable))
        return self._cluster.silence(f"read {partition}")
