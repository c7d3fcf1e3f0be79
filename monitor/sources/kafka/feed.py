"""From the messages of a shard's partitions to its batches."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from typing import cast

import msgspec
from confluent_kafka import Message

from monitor.clients.kafka.cluster import Partition
from monitor.core.batch import Batch

Decode = Callable[[Sequence[Message]], Batch]
offset_of = cast(Callable[[Message], int], Message.offset)


class Place(msgspec.Struct, array_like=True):
    """A shard's way through one partition."""

    partition: Partition
    topic_id: str
    position: int
    """The offset that the stored pages stand for."""
    mark: int
    """The offset up to which alerts and rejects are committed."""
    cuts: list[int]
    """Where each batch since `position` ended, so that a replay merges as the first reading did."""
    judged: bytearray = bytearray()
    """The roles of the topic's fields, which outlast the messages that showed them. Copies of a
    place share it."""


class PartitionBuffer:
    """One partition, as it is being read."""

    def __init__(self, place: Place, decode: Decode) -> None:
        self.place, self.decode = place, decode
        self.judged: Callable[[], bytes] = bytes
        self.arrived: list[Message] = []
        self.fetched = place.position
        """The offset after the last message that arrived."""
        self.position = place.position
        """The offset after the last message that went into a batch."""
        self.at_end = False
        self.full = False
        """It holds enough, and should not be read for now."""

    def add(self, messages: list[Message]) -> None:
        # Copying a list touches every message, and there are too many to stay in the cache.
        self.arrived = self.arrived + messages if self.arrived else messages
        self.fetched, self.at_end = offset_of(messages[-1]) + 1, False


class Feed:
    """One partition, in its own order."""

    def __init__(self, buffers: Sequence[PartitionBuffer]) -> None:
        self.buffers = buffers

    @property
    def replaying(self) -> bool:
        return any(buffer.position < buffer.place.mark for buffer in self.buffers)

    @property
    def holding(self) -> bool:
        """Messages wait that may be due before any more arrive."""
        return False

    def take(self, drained: bool) -> Iterator[tuple[Batch, bool]]:
        """Yield batches, each with whether it is a replay. `drained`: nothing more has arrived."""
        (buffer,) = self.buffers
        messages, buffer.arrived = buffer.arrived, []
        repeated = bisect_left(messages, buffer.place.mark, key=offset_of) if self.replaying else 0
        buffer.position = buffer.fetched
        if repeated:
            yield buffer.decode(messages[:repeated]), True
            messages = messages[repeated:]
        if messages:
            yield buffer.decode(messages), False

    def advance(self, checkpoint: bool) -> list[Place]:
        """Move the marks over all that was taken, and with `checkpoint` the positions too."""
        for buffer in self.buffers:
            buffer.place.mark = max(buffer.place.mark, buffer.position)
            buffer.place.judged[:] = buffer.judged()
            if checkpoint:
                buffer.place.position = buffer.position
        return [buffer.place for buffer in self.buffers]
