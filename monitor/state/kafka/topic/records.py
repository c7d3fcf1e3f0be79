"""What the state topic holds. Keys are words; values are MessagePack, but for parts and claims.

Partition 0 holds the plan, which all workers share:

    layout                       a `Layout`
    merged                       why all partitions are one shard, if they are
    worker ID                    a worker that may have a transaction open
    claims SHARD N               hashes of the names of a shard's series
    command NAME                 a `Commanded`; its offset gives its place in their order
    uses ID                      a worker's detector, and the digest of its model

The others hold the shards. `EPOCH` sets aside what was meant for a topic since deleted:

    EPOCH SHARD part N DIGEST    a part of an engine's page; see `state.parts`
    EPOCH SHARD root             the pages of the checkpoint in force
    EPOCH SHARD page N PART      in version 1, a piece of a whole page
    EPOCH SHARD cuts N           the `Cuts` that come before those in the progress
    EPOCH SHARD outbox QUEUE N   a `Waiting` message, which its target has not acknowledged
    EPOCH SHARD progress         a `Progress`; the last of the shard's records in each transaction

Published models and the history have the last partition, which in a small topic holds shards too:

    model ID N                   a part of a published model
    history ID fired|resolved    a `Noted` of an incident, written in the transaction of its alert
    history ID N                 and one with some of its readings

The directory has the partition before that, or in a small topic the same one:

    history ID fired|resolved    a copy, so that one incident is found without reading the history
    series SHARD N               a `Listed`
    presence SHARD               a `Present`
"""

import zlib
from typing import NamedTuple, TypeVar

import msgspec

from monitor.core.commands import Command
from monitor.core.errors import StateError
from monitor.delivery.outbox import Message
from monitor.detect.journal import Entry
from monitor.detect.recorder import Note
from monitor.sources.kafka.feed import Place
from monitor.state.migrations import KAFKA_RECORDS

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
    version: int = KAFKA_RECORDS.version


class Layout(Versioned):
    epoch: str
    state_partitions: int
    rekey_partitions: int
    """Zero unless the feed is keyed again through an internal topic."""
    starts: dict[str, int]
    """Where the group began, by partition, if not at the beginning."""
    history_partition: int = 1
    """A partition of its own spares its readers the shards' checkpoints."""
    directory_partition: int | None = None

    @property
    def directory(self) -> int:
        return self.directory_partition or self.history_partition

    def partition_of(self, shard: str) -> int:
        topic, _, number = shard.partition("/")
        return 1 + (zlib.crc32(topic.encode()) + int(number or 0)) % (self.state_partitions - 1)


class Progress(Versioned):
    places: list[Place]
    pages: int
    next_message: int
    journal: list[Entry] = []


class Cuts(Versioned):
    cuts: list[list[int]]
    """Some for each of the places."""


class Waiting(Versioned):
    message: Message


class Commanded(Versioned):
    command: Command


class Noted(Versioned):
    note: Note


class Listed(Versioned):
    names: bytes
    """Of some of a shard's series, as a compressed MessagePack list."""
    records: int
    """In a shard's first, how many it has."""


class Present(Versioned):
    groups: bytes
    """A shard's `PRESENCE` records, compressed."""


Content = TypeVar("Content", bound=Versioned)

encode = msgspec.msgpack.encode


def decode(stored: bytes, kind: type[Content]) -> Content:
    try:
        return KAFKA_RECORDS.decode(stored, kind)
    except (ValueError, LookupError):
        what = kind.__name__.lower()
        raise StateError(f"the state is corrupt: its {what} is unreadable") from None


def decode_message(stored: bytes) -> Message:
    if stored.startswith(b"\x92"):  # Version 1 is a bare pair, which does not say its version.
        stored = encode({"version": 1, "message": msgspec.Raw(stored)})
    return decode(stored, Waiting).message


def foreign(key: bytes | None) -> StateError:
    return StateError(f"the state is corrupt: it holds a record with the key {key!r:.60}")
