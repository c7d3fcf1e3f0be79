"""A group's stored models, for `monitor state`."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from monitor.clients.kafka.address import parse_address
from monitor.clients.kafka.cluster import Cluster
from monitor.config import Settings
from monitor.core.alert import Alert
from monitor.core.errors import MonitorError
from monitor.detect.engine import Engine
from monitor.state.kafka.group.topology import Topology, state_topic, with_remedy
from monitor.state.kafka.topic.outbox import Routes
from monitor.state.kafka.topic.records import FORWARDER, MERGED
from monitor.state.kafka.topic.shards import StoredShard, read_shards
from monitor.state.kafka.transactions import Writer, fence_departed
from monitor.state.pages import take_pages
from monitor.state.stored import StoredState, holders, restore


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
            self.rewrite(shards[engine], dict(take_pages(engine)), alerts)
        return resolved

    def pages(self) -> dict[int, dict[int, bytes]]:
        """The pages of each shard that has any, as of its last checkpoint."""
        self._stored = self._read()
        return {shard: stored.pages for shard, stored in enumerate(self._stored) if stored.pages}

    def rewrite(self, shard: int, pages: Mapping[int, bytes], alerts: Sequence[Alert] = ()) -> None:
        """Store changed pages of a shard from `pages()`, and send `alerts`, in one transaction."""
        cluster, stored = self._cluster, self._stored[shard]
        if cluster.members(cluster.group) or self._read()[shard] != stored:
            raise MonitorError(
                f"the group {cluster.group} has workers; stop them, wait ten seconds and try again"
            )
        routes = Routes(cluster, self._address.topics, self._settings)
        for topic in routes.topics.values():
            cluster.ensure(topic)
        direct, waiting = routes.records(stored.maker, list(alerts), [])
        records = [*direct, *(record for _, record in waiting), *stored.maker.pages(pages.items())]
        writer = Writer(cluster, self._topology.plan, self._worker)
        writer.commit([*records, stored.maker.progress(stored.places)], {}, None)
        writer.close()
        self._stored = self._read()

    def close(self) -> None:
        self._topology.plan.close()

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
