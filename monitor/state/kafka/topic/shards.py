"""A shard's records in the state topic: reading them back, and making the next ones."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field

from monitor.clients.kafka.cluster import Cluster, Partition
from monitor.clients.kafka.scan import Scan
from monitor.core.errors import StateError
from monitor.delivery.outbox import Message
from monitor.sources.kafka.feed import Place
from monitor.state.kafka.topic import records
from monitor.state.kafka.topic.records import PART_BYTES, Layout, Progress, Record


@dataclass
class RecordMaker:
    """Makes one shard's records, and knows which parts of pages are stored."""

    topic: str
    layout: Layout
    shard: str
    parts: dict[int, int] = field(default_factory=dict)
    next_message: int = 0

    def pages(self, pages: Iterable[tuple[int, bytes]]) -> Iterator[Record]:
        for number, page in pages:
            count = -(-len(page) // PART_BYTES)
            for part in range(max(count, self.parts.get(number, 0))):
                content = page[part * PART_BYTES : (part + 1) * PART_BYTES]
                yield self.record(f"page {number} {part}", content or None)
            self.parts[number] = count

    def message(self, queue: str, message: Message) -> Record:
        self.next_message += 1
        content = records.encode(records.Waiting(message))
        return self.record(f"outbox {queue} {self.next_message - 1}", content)

    def progress(self, places: list[Place]) -> Record:
        progress = Progress(places, len(self.parts), self.next_message)
        return self.record("progress", records.encode(progress))

    def erase(self) -> list[Record]:
        return [
            *self.pages([(number, b"") for number in self.parts]),
            self.record("progress", None),
        ]

    def record(self, what: str, value: bytes | None) -> Record:
        key = f"{self.layout.epoch} {self.shard} {what}"
        return Record(self.topic, key, value, self.layout.partition_of(self.shard))


@dataclass
class StoredShard:
    maker: RecordMaker
    places: list[Place]
    pages: dict[int, bytes]
    outbox: list[tuple[str, Record]]
    """The queue and record of each message that waits, oldest first."""


def read_shards(
    cluster: Cluster,
    topic: str,
    layout: Layout,
    shards: Collection[str],
    on_stall: Callable[[], None],
) -> dict[str, StoredShard]:
    partitions = {Partition(topic, layout.partition_of(shard)) for shard in shards}
    # These ends count open transactions, behind which committed state may be hidden.
    ends = cluster.offsets(partitions)
    starts = {at: to for at, to in cluster.offsets(partitions, first=True).items() if to < ends[at]}
    loaders = {shard: _ShardLoader(RecordMaker(topic, layout, shard)) for shard in shards}
    if starts:
        with closing(Scan(cluster, starts, {"max.partition.fetch.bytes": 8 << 20})) as scan:
            for message in scan.until({at: ends[at] for at in starts}, on_stall):
                try:
                    epoch, shard, *what = (message.key() or b"").decode().split()
                    if epoch == layout.epoch and shard in loaders:
                        loaders[shard].take(what, message.value())
                except ValueError:
                    raise records.foreign(message.key()) from None
    return {shard: loader.stored() for shard, loader in loaders.items()}


class _ShardLoader:
    def __init__(self, maker: RecordMaker) -> None:
        self._maker = maker
        self._progress: bytes | None = None
        self._parts: dict[tuple[int, int], bytes | None] = {}
        # Held until their progress record, since a live shard may be read in mid-transaction.
        self._staged: dict[tuple[int, int], bytes | None] = {}
        self._outbox: dict[tuple[int, str], bytes] = {}

    def take(self, what: list[str], value: bytes | None) -> None:
        match what:
            case ["progress"]:
                self._parts |= self._staged
                self._progress, self._staged = value, {}
            case ["page", number, part]:
                self._staged[int(number), int(part)] = value
            case ["outbox", queue, number] if value:
                self._outbox[int(number), queue] = value
            case ["outbox", queue, number]:
                self._outbox.pop((int(number), queue), None)
            case _:
                raise ValueError(what)

    def stored(self) -> StoredShard:
        maker, parts = self._maker, defaultdict(list)
        progress = (
            records.decode(self._progress, Progress) if self._progress else Progress([], 0, 0)
        )
        for (number, _), content in sorted((self._parts or self._staged).items()):
            if content:
                parts[number].append(content)
        if len(parts) != progress.pages:
            raise StateError(
                f"the state is corrupt: shard {maker.shard} has {len(parts)} pages "
                f"where {progress.pages} were stored"
            )
        maker.parts = {number: len(contents) for number, contents in parts.items()}
        maker.next_message = progress.next_message
        outbox = [
            (queue, maker.record(f"outbox {queue} {number}", content))
            for (number, queue), content in sorted(self._outbox.items())
        ]
        pages = {number: b"".join(contents) for number, contents in parts.items()}
        return StoredShard(maker, progress.places, pages, outbox)
