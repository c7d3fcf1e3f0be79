"""What the state topic holds. Keys are words; values are MessagePack, but for pages and messages.

Partition 0 holds the plan, which all workers share:

    layout                       a `Layout`
    merged                       why all partitions are one shard, if they are
    worker ID                    a worker that may have a transaction open
    claims SHARD N               hashes of the names of a shard's series

The others hold the shards. `EPOCH` sets aside what was meant for a topic since deleted:

    EPOCH SHARD page N PART      a part of an engine's page
    EPOCH SHARD outbox ROUTE N   a committed message that its target has not acknowledged
    EPOCH SHARD progress         a `Progress`; the last of the shard's records in each transaction
"""

import zlib
from typing import NamedTuple, TypeVar

import msgspec

from monitor.clients.kafka.cluster import Partition
from monitor.core.errors import StateError

VERSION = 1
PART_BYTES = 500_000
MERGED = "all"
"""The name of the shard that reads every partition. Others are named after their one partition."""
FORWARDER = "forwarder"


class Record(NamedTuple):
    topic: str
    key: str | None
    value: bytes | None
    partition: int = -1


class Versioned(msgspec.Struct, kw_only=True):
    version: int = VERSION


class Layout(Versioned):
    epoch: str
    state_partitions: int
    rekey_partitions: int
    """Zero unless the feed is keyed again through an internal topic."""
    starts: dict[str, int]
    """Where the group began, by partition, if not at the beginning."""

    def partition_of(self, shard: str) -> int:
        topic, _, number = shard.partition("/")
        return 1 + (zlib.crc32(topic.encode()) + int(number or 0)) % (self.state_partitions - 1)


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


class Progress(Versioned):
    places: list[Place]
    pages: int
    next_message: int


Content = TypeVar("Content", bound=Versioned)

encode = msgspec.msgpack.encode


def decode(stored: bytes, kind: type[Content]) -> Content:
    try:
        version = msgspec.msgpack.decode(stored, type=Versioned).version
        if version <= VERSION:
            return msgspec.msgpack.decode(stored, type=kind)
    except ValueError:
        raise StateError(
            f"the state is corrupt: its {kind.__name__.lower()} is unreadable"
        ) from None
    raise StateError(
        f"the state has format {version}, and this release reads up to {VERSION}: upgrade monitor"
    )


def foreign(key: bytes | None) -> StateError:
    return StateError(f"the state is corrupt: it holds a record with the key {key!r:.60}")
