"""A shard that this worker holds, and what it adds to a transaction."""

from collections.abc import Mapping

from monitor.clients.kafka.cluster import Partition
from monitor.formats import MessageDecoder
from monitor.sources.kafka.feed import Decode, Feed, PartitionBuffer
from monitor.sources.kafka.merge import MergedFeed
from monitor.state.checkpoints import Step
from monitor.state.kafka.group.claims import Claims
from monitor.state.kafka.group.topology import Topology
from monitor.state.kafka.places import Places
from monitor.state.kafka.rekey import decode_blocks
from monitor.state.kafka.restore import Restored
from monitor.state.kafka.topic.records import FORWARDER, Record


class Shard:
    def __init__(self, topology: Topology, restored: Restored, grant: int) -> None:
        self.spec, self.grant = restored.spec, grant
        self.maker = restored.own.maker
        self.feed = _feed(topology, restored)
        self.engine, self.checkpoints = restored.engine, restored.checkpoints
        self.claims = None if self.engine is None else Claims(self.spec.name, self.engine)
        self._places = Places(self.feed)
        self._folded = [record for part in restored.folded for record in part.erase()]
        self._last_progress: Record | None = None
        if self.engine is not None and (restored.losses or self._folded):
            self.engine.must_checkpoint = True

    @property
    def marks(self) -> Mapping[Partition, int]:
        return {place.partition: place.mark for place in self._places.stored}

    def records(self, checkpoint: bool, has_output: bool, budget: int) -> tuple[list[Record], int]:
        """What stores how far the shard has come, unless that is stored already.

        They carry about `budget` bytes of a checkpoint at most, and come with how many they do.
        """
        self._places.advance()
        step = self._next_step(checkpoint, budget)
        changes, journal = self.maker.step(step), []
        if step.root:
            changes, self._folded = changes + self._folded, []
        if self.engine is not None:
            journal = self.engine.journal.entries
        *cuts, progress = self.maker.progress(self._places.stored, self.checkpoints.pages, journal)
        if not (changes or cuts or has_output) and progress == self._last_progress:
            return [], 0
        self._last_progress = progress
        return [*changes, *cuts, progress], step.size

    def _next_step(self, checkpoint: bool, budget: int) -> Step:
        engine, checkpoints, places = self.engine, self.checkpoints, self._places
        if engine is None:
            places.begin_checkpoint()
            places.finish_checkpoint()
            return Step([], None, 0)
        is_unsaved = places.have_moved or bool(engine.journal.entries)
        checkpoints.is_wanted |= (checkpoint and is_unsaved) or engine.must_checkpoint
        if budget > 0 and checkpoints.is_due(engine):
            checkpoints.begin(engine)
            places.begin_checkpoint()
        if (step := checkpoints.step(budget)).root:
            places.finish_checkpoint()
        return step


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
