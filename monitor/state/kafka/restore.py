"""Finding out where shards stand: their stored state, checked against the input as it is now."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from monitor.clients.kafka.clients import UnavailableError
from monitor.clients.kafka.cluster import Cluster, Partition
from monitor.clients.kafka.scan import LONGEST_STALL, STALL
from monitor.config.policy import Policy
from monitor.detect.engine import Engine
from monitor.sources.kafka.feed import Place
from monitor.state.checkpoints import Checkpoints
from monitor.state.kafka.group.topology import ShardSpec, Topology
from monitor.state.kafka.topic.records import FORWARDER, MERGED
from monitor.state.kafka.topic.shards import StoredShard, read_shards
from monitor.state.kafka.transactions import OFFSET_NOTE, fence_departed
from monitor.state.kafka.written import Written
from monitor.state.pages import restore_engine
from monitor.state.parts import Checkpoint

log = logging.getLogger(__name__)


@dataclass
class Restored:
    spec: ShardSpec
    own: StoredShard
    folded: list[StoredShard]
    """The shards that single partitions were, before the group merged them."""
    places: list[Place] = field(default_factory=list)
    ends: dict[Partition, int] = field(default_factory=dict)
    losses: list[str] = field(default_factory=list)
    engine: Engine | None = None
    checkpoints: Checkpoints = field(init=False)

    def load(self, policy: Policy) -> None:
        """Turn the stored pages into an engine, and let go of them."""
        self.checkpoints = Checkpoints(self.own.pages)
        if self.spec.name != FORWARDER:
            self.engine = fold(policy, self.own, self.folded)


def fold(policy: Policy, own: StoredShard, folded: Sequence[StoredShard]) -> Engine:
    engine, own.pages = restore_engine(policy, own.pages), Checkpoint()
    for part in folded:
        if part.pages:
            other, part.pages = restore_engine(policy, part.pages), Checkpoint()
            other.begin_replay(part.journal)
            for name in set(filter(None, other.names)).intersection(engine.names):
                other.forget(name)
            engine.absorb(other)
            other.close()
    if own.places:
        engine.begin_replay(own.journal)
    return engine


def restore(
    topology: Topology, written: Written, specs: Sequence[ShardSpec], worker: str, policy: Policy
) -> list[Restored]:
    """Blocks until every transaction of the shards' earlier owners has ended."""
    cluster = topology.cluster
    fence = partial(fence_departed, cluster, topology.plan, worker)
    fence()
    partitions = [partition for spec in specs for partition in spec.partitions]
    committed = _stable_offsets(cluster, partitions, fence)
    written.wait(LONGEST_STALL, lambda _: fence())
    folded = {s.name: [str(at) for at in s.partitions if s.name == MERGED] for s in specs}
    names = [*folded, *(name for names in folded.values() for name in names)]
    stored = read_shards(cluster, topology.state.name, topology.layout, names, fence)
    found = _Input(
        topology, committed, cluster.offsets(partitions, first=True), cluster.offsets(partitions)
    )
    shards = [Restored(s, stored[s.name], [stored[name] for name in folded[s.name]]) for s in specs]
    for shard in shards:
        found.locate(shard)
        shard.load(policy)
    return shards


def _stable_offsets(
    cluster: Cluster, partitions: Sequence[Partition], fence: Callable[[], None]
) -> dict[Partition, TopicPartition]:
    consumer = cluster.consumer(cluster.group, {"isolation.level": "read_committed"})
    tries = LONGEST_STALL / STALL
    with closing(consumer), cluster.attempt(f"read the offsets of the group {cluster.group}"):
        while True:
            try:
                found = consumer.committed([partition.at() for partition in partitions], STALL)
                return {Partition(at.topic, at.partition): at for at in found if at.offset >= 0}
            except KafkaException as error:
                tries -= 1
                if error.args[0].code() != KafkaError._TIMED_OUT:
                    raise
                fence()  # Raises if the brokers are down.
                if tries <= 0:
                    raise UnavailableError(
                        f"the offsets of the group {cluster.group} wait for a transaction to end; "
                        f"if that lasts, run: kafka-transactions.sh --bootstrap-server "
                        f"{cluster.servers} find-hanging --topic __consumer_offsets, "
                        "and abort what it lists"
                    ) from None


@dataclass
class _Input:
    topology: Topology
    committed: Mapping[Partition, TopicPartition]
    firsts: Mapping[Partition, int]
    ends: Mapping[Partition, int]

    def locate(self, shard: Restored) -> None:
        stored = [place for part in (*shard.folded, shard.own) for place in part.places]
        known = {place.partition: place for place in stored}
        cuts = max((len(place.cuts) for place in stored), default=0)
        for partition in shard.spec.partitions:
            if partition in known:
                place = self._checked(known[partition], shard.losses)
            else:
                place = self._first_place(partition, shard.losses)
            place.cuts = place.cuts or [place.position] * cuts
            shard.places.append(place)
            shard.ends[partition] = self.ends[partition]

    def _first_place(self, partition: Partition, losses: list[str]) -> Place:
        first, committed = self.firsts[partition], self.committed.get(partition)
        mark = (
            committed.offset
            if committed
            else self.topology.layout.starts.get(str(partition), first)
        )
        mark = position = min(max(mark, first), self.ends[partition])
        if committed and committed.metadata == OFFSET_NOTE:
            log.error(
                "The state of %s is missing from %s; learning offsets %d to %d again, silently",
                *(partition, self.topology.state.name, first, mark),
            )
            losses.append("state")
            position = first
        return Place(partition, self.topology.topics[partition.topic].id, position, mark, [])

    def _checked(self, place: Place, losses: list[str]) -> Place:
        partition, end = place.partition, self.ends[place.partition]
        topic_id = self.topology.topics[partition.topic].id
        committed = self.committed.get(partition)
        if place.topic_id != topic_id:
            log.error("%s was deleted and created again; reading it from its start", partition)
            losses.append("topic_recreated")
            return Place(partition, topic_id, self.firsts[partition], self.firsts[partition], [])
        if place.mark > end:
            log.error("%s ends at %d, but was read up to %d", partition, end, place.mark)
            losses.append("truncation")
            cuts = [min(cut, end) for cut in place.cuts]
            return Place(partition, topic_id, min(place.position, end), end, cuts)
        if committed and committed.offset > place.mark and committed.metadata == OFFSET_NOTE:
            # Which parts were kept cannot be known, and a repeat is better than a lost alert.
            log.error(
                "The broker kept only part of a transaction; reading %s again from %d, not %d, "
                "so some alerts may come twice, with the same ids",
                *(partition, place.mark, committed.offset),
            )
            losses.append("torn_transaction")
        elif committed and committed.offset != place.mark and committed.metadata != OFFSET_NOTE:
            log.warning(
                "The group's offset in %s was moved to %d, but its models go on from %d; "
                "to start elsewhere, use a new --group",
                *(partition, committed.offset, place.mark),
            )
        return place
