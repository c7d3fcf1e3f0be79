"""A group's state, for the commands that look at it from outside."""

import secrets
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial

import msgspec

from monitor.clients.kafka.address import parse_address
from monitor.clients.kafka.cluster import Cluster
from monitor.config import Settings
from monitor.core.errors import MonitorError
from monitor.core.text import counted
from monitor.detect.engine import Engine
from monitor.history import History
from monitor.state.kafka.archive import GroupArchive
from monitor.state.kafka.commands import GroupCommands
from monitor.state.kafka.group.agreement import group_detector
from monitor.state.kafka.group.topology import Topology, state_topic, with_remedy
from monitor.state.kafka.restore import restore as restore_shards
from monitor.state.kafka.split import Split
from monitor.state.kafka.topic.records import FORWARDER, MERGED
from monitor.state.kafka.topic.shards import StoredShard, read_shards
from monitor.state.kafka.transactions import Writer, fence_departed
from monitor.state.kafka.written import Written
from monitor.state.parts import Checkpoint
from monitor.state.stored import StoredState, restore, stored_detector, stored_policy


class StoredGroup(StoredState):
    """Reads without joining the group."""

    def __init__(self, settings: Settings, address: str | None = None) -> None:
        self._settings = settings
        self._named = address or str(settings.running.input)
        self._address = parse_address(self._named)
        self._cluster = cluster = Cluster.at(self._address, settings)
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
        self._archive = GroupArchive(self._topology)
        self.history = History(self._archive, GroupCommands(self._topology))

    def engines(self) -> list[Engine]:
        published = self.published()
        return [restore(self._settings, pages, published) for pages in self.pages().values()]

    def detector(self) -> str | None:
        return group_detector(self._topology.plan) or next(
            filter(None, map(stored_detector, self.pages().values())), None
        )

    def settings(self) -> Settings:
        running = msgspec.structs.replace(self._settings.running, input=self._named)
        return replace(self._settings, running=running, kafka=self._cluster.settings)

    def is_running(self) -> bool:
        return bool(self._cluster.members(self._cluster.group))

    def split(self) -> str:
        topology = self._topology
        if topology.plan.mode != "merged" or len(topology.partitions) == 1:
            raise MonitorError(f"the group {self._cluster.group} has no merged partitions to split")
        self._refuse_workers()
        policy = stored_policy(self._settings, self.pages().get(0, {}), self.published())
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

    def close(self) -> None:
        self._archive.close()
        self._topology.plan.close()

    def _refuse_workers(self, has_moved: bool = False) -> None:
        if has_moved or self.is_running():
            raise MonitorError(
                f"the group {self._cluster.group} has workers; "
                "stop them, wait ten seconds and try again"
            )

    def _read(self) -> list[StoredShard]:
        fence = partial(fence_departed, self._cluster, self._topology.plan, self._worker)
        with with_remedy(self.name):
            return stored_shards(self._topology, fence)


def has_group(settings: Settings, address: str) -> bool:
    parsed = parse_address(address)
    cluster = Cluster.at(parsed, settings)
    return bool(cluster.describe([state_topic(parsed, settings.kafka)]))


def stored_shards(topology: Topology, on_stall: Callable[[], None]) -> list[StoredShard]:
    names = [spec.name for spec in topology.shards() if spec.name != FORWARDER]
    if not names:
        return []
    if names == [MERGED]:
        names += map(str, topology.partitions)
    cluster, topic = topology.cluster, topology.state.name
    return list(read_shards(cluster, topic, topology.layout, names, on_stall).values())
