"""A shard that this worker holds, and what it adds to a transaction."""

from collections.abc import Mapping

from monitor.backends.kafka.claims import Claims
from monitor.backends.kafka.cluster import Partition
from monitor.backends.kafka.feed import Decode, Feed, Lane
from monitor.backends.kafka.merge import MergedFeed
from monitor.backends.kafka.records import FORWARDER, Record
from monitor.backends.kafka.rekey import decode_blocks
from monitor.backends.kafka.restore import Restored
from monitor.backends.kafka.site import Site
from monitor.detect.engine import Engine
from monitor.detect.shards import Shards
from monitor.formats import MessageDecoder


class Shard:
    def __init__(self, site: Site, restored: Restored, grant: int, engines: Shards) -> None:
        self.spec, self.grant = restored.spec, grant
        self.ledger = restored.own.ledger
        self.feed = _feed(site, restored)
        self.engine = None if self.spec.name == FORWARDER else _engine(restored, engines)
        self.claims = None if self.engine is None else Claims(self.spec.name, self.engine)
        self._folded = [part.ledger for part in restored.folded if part.places]
        self._last_progress: Record | None = None
        if self.engine is not None and (restored.losses or self._folded):
            self.engine.must_checkpoint = True

    @property
    def marks(self) -> Mapping[Partition, int]:
        return {lane.place.partition: lane.place.mark for lane in self.feed.lanes}

    def records(self, checkpoint: bool, has_output: bool) -> list[Record]:
        """What stores how far the shard has come. Nothing, if that is stored already."""
        engine = self.engine
        changes: list[Record] = []
        forced = engine is None or engine.must_checkpoint or self.feed.needs_checkpoint
        checkpoint = checkpoint or forced
        unsaved = any(lane.position != lane.place.position for lane in self.feed.lanes)
        if engine is not None and checkpoint and (forced or unsaved):
            changes += self.ledger.pages(engine.take_pages())
        while self._folded:
            changes += self._folded.pop().erase()
        progress = self.ledger.progress(self.feed.advance(checkpoint))
        if not changes and not has_output and progress == self._last_progress:
            return []
        self._last_progress = progress
        return [*changes, progress]


def _feed(site: Site, restored: Restored) -> Feed:
    settings = site.settings

    def decoder(partition: Partition) -> Decode:
        if site.rekeyed and partition.topic == site.rekeyed.name:
            return decode_blocks
        return MessageDecoder(settings.reading, *partition).decode

    lanes = [Lane(place, decoder(place.partition)) for place in restored.places]
    if len(lanes) == 1 and restored.spec.name != FORWARDER:
        lanes[0].place.cuts = []
        return Feed(lanes)
    # A run that stops when idle must not take the wait for idleness.
    idle = settings.running.until_idle
    wait = settings.kafka.merge_wait
    return MergedFeed(lanes, wait if idle is None else min(wait, idle / 2))


def _engine(restored: Restored, engines: Shards) -> Engine:
    engine = engines.open(restored.spec.number, restored.own.pages)
    for part in restored.folded:
        if part.pages:
            other = Engine.restore(engines.policy, part.pages)
            for name in set(filter(None, other.names)).intersection(engine.names):
                other.forget(name)
            engine.absorb(other)
    return engine
