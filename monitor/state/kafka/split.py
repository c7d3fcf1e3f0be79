"""Dividing a merged shard among the partitions again, while no worker runs.

The group stays merged until the last step. If this is cut short, the next worker folds what it
wrote, as it does after any merge.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import closing
from itertools import chain

import numpy as np

from monitor.clients.kafka.cluster import Partition
from monitor.core.errors import MonitorError
from monitor.detect.engine import Engine
from monitor.sources.kafka.feed import Place
from monitor.sources.kafka.fetcher import Fetcher
from monitor.state.checkpoints import FIRST_STEP, Checkpoints
from monitor.state.kafka.group.claims import Claims
from monitor.state.kafka.group.homes import find_homes
from monitor.state.kafka.group.topology import Topology
from monitor.state.kafka.restore import Restored
from monitor.state.kafka.shard import Shard
from monitor.state.kafka.topic.records import Record, decode_message
from monitor.state.kafka.topic.shards import RecordMaker
from monitor.state.kafka.transactions import Writer
from monitor.state.parts import Checkpoint


class Split:
    """Making one changes nothing."""

    def __init__(self, topology: Topology, merged: Restored) -> None:
        if any(part.keys for part in merged.folded):
            raise MonitorError(
                "the group has not yet stored its merged models; run it until it has caught up, "
                "stop it and try again"
            )
        self._topology, self._merged = topology, merged
        self._marks = {place.partition: place.mark for place in merged.places}
        self._engine = engine = _replayed(topology, merged)
        slots = {engine.names[slot]: slot for slot in engine.slots().tolist()}
        # Joint series and windows' statistics are in no message, and go where their entity does.
        read = (
            name
            for name, slot in slots.items()
            if engine.identity(slot).channel and not engine.profile(slot).statistic
        )
        staged = list(chain(*engine.stages.claims()))
        named = list(dict.fromkeys([*read, *staged]))
        homes = find_homes(topology.cluster, self._marks, engine.policy, named)
        self.unseen = [name for name in named if name not in homes]
        if named and len(self.unseen) == len(named):
            raise MonitorError("the input holds none of the series; give the monitor's config (-c)")
        homes |= _tied(engine.stages.ties(), homes)
        entities = {engine.identity(slots[n]).entity: homes[n] for n in slots if n in homes}
        entities |= {name: homes[name] for name in staged if name in homes}
        self._staged = {name: homes.get(name, topology.partitions[0]) for name in staged}
        self._homes: dict[str, Partition] = {}
        self.slots = defaultdict[Partition, list[int]](list)
        for name, slot in slots.items():
            home = homes.get(name) or entities.get(engine.identity(slot).entity)
            self._homes[name] = home = home or topology.partitions[0]
            self.slots[home].append(slot)

    def store(self, writer: Writer) -> None:
        topology, merged = self._topology, self._merged
        waiting = [entry for part in (*merged.folded, merged.own) for entry in part.outbox]
        moved, claims = list[Record](), dict[str, bytes]()
        for place in merged.places:
            at, maker = place.partition, self._maker(place.partition)
            for queue, record in waiting:
                message = decode_message(record.value or b"")
                if self._homes.get(message.key, topology.partitions[0]) == at:
                    moved.append(maker.message(queue, message))
            staged = {name for name, home in self._staged.items() if home == at}
            with closing(self._engine.part(np.array(self.slots[at], np.int64), staged)) as engine:
                # A shard without series claims too, or its old messages would seem to be unread.
                claims |= {f"{at} 0": b""} | Claims(str(at), engine).changes()
                start = Place(at, place.topic_id, place.mark, place.mark, [], place.judged)
                _store(writer, maker, engine, start)
        gone = [record._replace(value=None) for _, record in waiting]
        writer.commit([*gone, *moved, *merged.own.erase()], {}, None)
        entries: Mapping[str, bytes | None] = (
            dict.fromkeys(topology.plan.entries("claims")) | claims
        )
        topology.plan.write({f"claims {key}": value for key, value in entries.items()})
        topology.plan.write({"merged": None})

    def _maker(self, partition: Partition) -> RecordMaker:
        return RecordMaker(self._topology.state.name, self._topology.layout, str(partition))


def _tied(ties: list[tuple[str, str]], homes: dict[str, Partition]) -> dict[str, Partition]:
    """A state that is seldom sent may have left the topic, and then goes where it is needed."""
    found = {state: homes[name] for name, state in ties if name in homes} | homes
    for name, state in ties:
        if state in found and found.setdefault(name, found[state]) != found[state]:
            raise MonitorError(
                f"the feed is not keyed by device: {name!r} comes on {found[name]}, and its "
                f"`when` needs {state!r}, which comes on {found[state]}. Nothing was changed"
            )
    return found


def _replayed(topology: Topology, merged: Restored) -> Engine:
    """The engine as of the last commit."""
    feed, engine = Shard(topology, merged, 0).feed, merged.engine
    assert engine is not None
    with closing(Fetcher(topology.cluster, Counter())) as fetcher:
        fetcher.add(feed.buffers)
        while feed.replaying:
            for batch, replay in feed.take(fetcher.read(0.1)):
                if replay:
                    engine.process(batch)
    engine.end_replay()
    return engine


def _store(writer: Writer, maker: RecordMaker, engine: Engine, place: Place) -> None:
    (checkpoints := Checkpoints(Checkpoint())).begin(engine)
    while checkpoints.is_busy:
        step = checkpoints.step(FIRST_STEP)
        places = [place] if checkpoints.pages else []
        writer.commit([*maker.step(step), *maker.progress(places, checkpoints.pages, [])], {}, None)
