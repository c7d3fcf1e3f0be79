"""A shard that this worker holds, and what it adds to a transaction."""

from collections.abc import Mapping

from monitor.clients.kafka.cluster import Partition
from monitor.detect.engine import Engine
from monitor.formats import MessageDecoder
from monitor.sources.kafka.feed import Decode, Feed, PartitionBuffer
from monitor.sources.kafka.merge import MergedFeed
from monitor.state.backend import Shards
from monitor.state.kafka.group.claims import Claims
from monitor.state.kafka.group.topology import Topology
from monitor.state.kafka.rekey import decode_blocks
from monitor.state.kafka.restore import Restored
from monitor.state.kafka.topic.records import FORWARDER, Record
from monitor.state.pages import restore_engine, take_pages


class Shard:
    def __init__(self, topology: Topology, restored: Restored, grant: int, engines: Shards) -> None:
        self.spec, self.grant = restored.spec, grant
        self.maker = restored.own.maker
        self.feed = _feed(topology, restored)
        self.engine = None if self.spec.name == FORWARDER else _engine(restored, engines)
        self.claims = None if self.engine is None else Claims(self.spec.name, self.engine)
        self._folded = [part.maker for part in restored.folded if part.places]
        self._last_progress: Record | None = None
        if self.engine is not None and (restored.losses or self._folded):
            self.engine.must_checkpoint = True

    @property
    def marks(self) -> Mapping[Partition, int]:
        return {buffer.place.partition: buffer.place.mark for buffer in self.feed.buffers}

    def records(self, checkpoint: bool, has_output: bool) -> list[Record]:
        """What stores how far the shard has come. Nothing, if that is stored already."""
        engine = self.engine
        changes: list[Record] = []
        forced = engine is None or engine.must_checkpoint or self.feed.needs_checkpoint
        checkpoint = checkpoint or forced
        unsaved = any(buffer.position != buffer.place.position for buffer in self.feed.buffers)
        if engine is not None and checkpoint and (forced or unsaved):
            changes += self.maker.pages(take_pages(engine))
        while self._folded:
            changes += self._folded.pop().erase()
        progress = self.maker.progress(self.feed.advance(checkpoint))
        if not changes and not has_output and progress == self._last_progress:
            return []
        self._last_progress = progress
        return [*changes, progress]


def _feed(topology: Topology, restored: Restored) -> Feed:
    settings = topology.settings

    def decoder(partition: Partition) -> Decode:
        if topology.rekeyed and partition.topic == topology.rekeyed.name:
            return decode_blocks
        return MessageDecoder(settings.reading, *partition).decode

    buffers = [PartitionBuffer(place, decoder(place.partition)) for place in restored.places]
    if len(buffers) == 1 and restored.spec.name != FORWARDER:
        buffers[0].place.cuts = []
        return Feed(buffers)
    # A run that stops when idle must not take the wait for idleness.
    idle = settings.running.until_idle
    wait = settings.kafka.merge_wait
    return MergedFeed(buffers, wait if idle is None else min(wait, idle / 2))


def _engine(restored: Restored, engines: Shards) -> Engine:
    engine = engines.open(restored.spec.number, restored.own.pages)
    for part in restored.folded:
        if part.pages:
            other = restore_engine(engines.policy, part.pages)
            for name in set(filter(None, other.names)).intersection(engine.names):
                other.forget(name)
            engine.absorb(other)
    return engine
