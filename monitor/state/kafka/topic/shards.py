"""A shard's records in the state topic: reading them back, and making the next ones."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from itertools import starmap

from msgspec.structs import replace

from monitor.clients.kafka.cluster import Cluster, Partition
from monitor.clients.kafka.scan import Scan
from monitor.core.errors import StateError
from monitor.delivery.outbox import Message
from monitor.detect.journal import Entry
from monitor.sources.kafka.feed import Place
from monitor.state.checkpoints import Step
from monitor.state.kafka.topic import records
from monitor.state.kafka.topic.records import Cuts, Layout, Progress, Record
from monitor.state.parts import Checkpoint

CUTS_PER_RECORD = 128


@dataclass
class RecordMaker:
    """Makes one shard's records, and knows which of its cuts are stored."""

    topic: str
    layout: Layout
    shard: str
    next_message: int = 0
    cut_records: list[object] = field(default_factory=list)
    """The first and last cuts of each, or None for one that an earlier owner stored."""

    def step(self, step: Step) -> list[Record]:
        root = [self.record("root", step.root)] if step.root else []
        return [*starmap(self.record, step.parts), *root]

    def message(self, queue: str, message: Message) -> Record:
        self.next_message += 1
        content = records.encode(records.Waiting(message))
        return self.record(f"outbox {queue} {self.next_message - 1}", content)

    def progress(self, places: list[Place], pages: int, journal: list[Entry]) -> list[Record]:
        """Older cuts get records of their own, so that each commit stays small."""
        before, found = self.cut_records, []
        split = len(places[0].cuts) // CUTS_PER_RECORD * CUTS_PER_RECORD
        self.cut_records = []
        for number, start in enumerate(range(0, split, CUTS_PER_RECORD)):
            stop = start + CUTS_PER_RECORD
            self.cut_records.append([(at.cuts[start], at.cuts[stop - 1]) for at in places])
            if self.cut_records[number:] != before[number : number + 1]:
                cuts = Cuts([at.cuts[start:stop] for at in places])
                found.append(self.record(f"cuts {number}", records.encode(cuts)))
        found += [self.record(f"cuts {n}", None) for n in range(len(self.cut_records), len(before))]
        newest = [replace(at, cuts=at.cuts[split:]) for at in places]
        progress = Progress(newest, pages, self.next_message, journal)
        return [*found, self.record("progress", records.encode(progress))]

    def record(self, what: str, value: bytes | None) -> Record:
        key = f"{self.layout.epoch} {self.shard} {what}"
        return Record(self.topic, key, value, self.layout.partition_of(self.shard))


@dataclass
class StoredShard:
    maker: RecordMaker
    places: list[Place]
    pages: Checkpoint
    journal: list[Entry]
    outbox: list[tuple[str, Record]]
    """The queue and record of each message that waits, oldest first."""
    keys: list[str]
    """Those of all its records but the outbox, with the progress last."""

    def erase(self) -> list[Record]:
        return [self.maker.record(key, None) for key in self.keys]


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
        self._latest: dict[str, bytes] = {}
        # Held until their progress record, since a live shard may be read in mid-transaction.
        self._staged: dict[str, bytes | None] = {}
        self._outbox: dict[tuple[int, str], bytes] = {}

    def take(self, what: list[str], value: bytes | None) -> None:
        match what:
            case ["progress"]:
                for key, content in (self._staged | {"progress": value}).items():
                    self._latest.pop(key, None)
                    if content:
                        self._latest[key] = content
                self._staged = {}
            case ["root"] | ["part", _, _] | ["cuts", _] | ["page", _, _]:
                self._staged[" ".join(what)] = value
            case ["outbox", queue, number] if value:
                self._outbox[int(number), queue] = value
            case ["outbox", queue, number]:
                self._outbox.pop((int(number), queue), None)
            case _:
                raise ValueError(what)

    def stored(self) -> StoredShard:
        maker = self._maker
        latest = self._latest or {key: value for key, value in self._staged.items() if value}
        stored = latest.get("progress")
        progress = records.decode(stored, Progress) if stored else Progress([], 0, 0)
        pieces, whole = _numbered(latest, "page"), defaultdict[int, bytes](bytes)
        for key in pieces:
            whole[int(key.split()[1])] += latest[key]
        parts = {key: value for key, value in latest.items() if key.startswith("part ")}
        pages = Checkpoint(latest.get("root"), parts, dict(whole), pieces)
        if len(pages) != progress.pages:
            raise StateError(
                f"the state is corrupt: shard {maker.shard} has {len(pages)} pages "
                f"where {progress.pages} were stored"
            )
        older = [records.decode(latest[key], Cuts).cuts for key in _numbered(latest, "cuts")]
        for index, place in enumerate(progress.places):
            place.cuts[:0] = [cut for cuts in older for cut in cuts[index]]
        maker.next_message, maker.cut_records = progress.next_message, [None] * len(older)
        outbox = [
            (queue, maker.record(f"outbox {queue} {number}", content))
            for (number, queue), content in sorted(self._outbox.items())
        ]
        return StoredShard(maker, progress.places, pages, progress.journal, outbox, list(latest))


def _numbered(keys: Iterable[str], kind: str) -> list[str]:
    """The keys of one kind, in the order of their numbers."""
    own = [key for key in keys if key.startswith(f"{kind} ")]
    try:
        return sorted(own, key=lambda key: list(map(int, key.split()[1:])))
    except ValueError:
        raise records.foreign(kind.encode()) from None
