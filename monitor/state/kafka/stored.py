"""A group's stored models, for `monitor state`."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial

from monitor.clients.kafka.address import parse_address
from monitor.clients.kafka.cluster import Cluster
from monitor.config import Settings
from monitor.core.alert import Alert
from monitor.core.errors import MonitorError
from monitor.core.text import counted
from monitor.detect.engine import Engine
from monitor.state.checkpoints import FIRST_STEP, Checkpoints
from monitor.state.kafka.group.topology import Topology, state_topic, with_remedy
from monitor.state.kafka.restore import restore as restore_shards
from monitor.state.kafka.split import Split
from monitor.state.kafka.topic.outbox import Routes
from monitor.state.kafka.topic.records import FORWARDER, MERGED
from monitor.state.kafka.topic.shards import StoredShard, read_shards
from monitor.state.kafka.transactions import Writer, fence_departed
from monitor.state.kafka.written import Written
from monitor.state.parts import Checkpoint
from monitor.state.stored import StoredState, holders, restore, stored_policy


class StoredGroup(StoredState):
    """Reads without joining the group."""

    def __init__(self, settings: Settings, address: str | None = None) -> None:
        self._settings = settings
        self._address = parse_address(address or str(settings.running.input))
        self._cluster = cluster = Cluster(self._address.servers, settings.kafka)
        self._worker = secrets.token_hex(6)
        self.name = state_topic(self._address, settings.kafka)
        if not cluster.describe([self.name]):
            raise MonitorError(
                f"the group {cluster.group} has no state for {self._address}; "
                "give the --group that `monitor run` used"
            )
        with with_remedy(self.name):
            self._topology = Topology(cluster, self._address, settings)
        self._stored: list[StoredShard] = []

    def read(self) -> list[Engine]:
        return [restore(self._settings, pages) for pages in self.pages().values()]

    def reset(self, series: str) -> list[Alert]:
        shards = {restore(self._settings, pages): shard for shard, pages in self.pages().items()}
        resolved = []
        for engine in holders(list(shards), series):
            resolved += (alerts := engine.forget(series))
            checkpoints = Checkpoints(self._stored[shards[engine]].pages)
            checkpoints.begin(engine)
            self.rewrite(shards[engine], checkpoints, alerts)
        return resolved

    def split(self) -> str:
        topology = self._topology
        if topology.plan.mode != "merged" or len(topology.partitions) == 1:
            raise MonitorError(f"the group {self._cluster.group} has no merged partitions to split")
        self._refuse_workers()
        policy = stored_policy(self._settings, self.pages().get(0, {}))
        written = Written(self._cluster, self.name, [])
        with with_remedy(self.name):
            (merged,) = restore_shards(topology, written, topology.shards(), self._worker, policy)
        places = self._stored[0].places
        split = Split(topology, merged)
        self._refuse_workers(self._read()[0].places != places)
        with closing(Writer(written, topology.plan, self._worker)) as writer:
            split.store(writer)
        sizes = ", ".join(f"{len(split.slots[at]):,}" for at in topology.partitions)
        outcome = f"Split the series over {counted(len(topology.partitions), 'partition')}: {sizes}"
        if split.unseen:
            outcome += (
                f". The input no longer holds {len(split.unseen):,}, such as {split.unseen[0]!r}; "
                "if one comes back, the group may merge again"
            )
        return outcome

    def pages(self) -> dict[int, Checkpoint]:
        """The pages of each shard that has any, as of its last checkpoint."""
        self._stored = self._read()
        return {shard: stored.pages for shard, stored in enumerate(self._stored) if stored.pages}

    def rewrite(self, shard: int, checkpoints: Checkpoints, alerts: Sequence[Alert] = ()) -> None:
        """Store a checkpoint of a shard from `pages()`, and send `alerts` as it takes force."""
        cluster, stored = self._cluster, self._stored[shard]
        self._refuse_workers(self._read()[shard].places != stored.places)
        routes = Routes(cluster, self._address.topics, self._settings)
        for topic in routes.topics.values():
            cluster.ensure(topic)
        written = Written(cluster, self.name, routes.topics.values())
        writer, maker = Writer(written, self._topology.plan, self._worker), stored.maker
        while checkpoints.is_busy:
            step = checkpoints.step(FIRST_STEP)
            direct, waiting = routes.records(maker, list(alerts) if step.root else [], [])
            records = [*direct, *(record for _, record in waiting), *maker.step(step)]
            records += maker.progress(stored.places, checkpoints.pages, stored.journal)
            writer.commit(records, {}, None)
        writer.close()

    def close(self) -> None:
        self._topology.plan.close()

    def _refuse_workers(self, has_moved: bool = False) -> None:
        if has_moved or self._cluster.members(self._cluster.group):
            raise MonitorError(
                f"the group {self._cluster.group} has workers; "
                "stop them, wait ten seconds and try again"
            )

    def _read(self) -> list[StoredShard]:
        fence = partial(fence_departed, self._cluster, self._topology.plan, self._worker)
        with with_remedy(self.name):
            return stored_shards(self._topology, fence)


def stored_shards(topology: Topology, on_stall: Callable[[], None]) -> list[StoredShard]:
    names = [spec.name for spec in topology.shards() if spec.name != FORWARDER]
    if not names:
        return []
    if names == [MERGED]:
        names += map(str, topology.partitions)
    cluster, topic = topology.cluster, topology.state.name
    return list(read_shards(cluster, topic, topology.layout, names, on_stall).values())
