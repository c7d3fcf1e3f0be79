"""A group's commands, which are in its plan, and the models that were published to it."""

from collections.abc import Iterable, Sequence
from contextlib import closing

from monitor.clients.kafka.cluster import Cluster, Partition
from monitor.clients.kafka.scan import Scan
from monitor.clients.kafka.sender import Sender
from monitor.core.commands import Command, Publish
from monitor.state.kafka.group.topology import Topology
from monitor.state.kafka.topic import records
from monitor.state.kafka.topic.records import Commanded, Record


class GroupCommands:
    """A `CommandLog`. It is written outside transactions."""

    def __init__(self, topology: Topology) -> None:
        self.topology = topology
        """A worker replaces it when it connects again."""

    def read(self) -> Sequence[Command]:
        return self.topology.plan.commands

    def append(self, command: Command, spent: Sequence[Command] = ()) -> None:
        entry = {_key(command): records.encode(Commanded(command))}
        self.topology.plan.write(entry | dict.fromkeys(map(_key, spent)))

    def put_model(self, id: str, parts: Sequence[bytes]) -> tuple[int, ...]:
        cluster, at = self.topology.cluster, self.topology.state.partitions[-1]
        start = cluster.offsets([at])[at]
        for number, part in enumerate(parts):  # One at a time, so that a quota times none out.
            send(cluster, [Record(at.topic, f"model {id} {number}", part, at.number)])
        return at.number, start, cluster.offsets([at])[at]

    def get_model(self, publish: Publish) -> list[bytes]:
        number, start, end = publish.place
        at, prefix = Partition(self.topology.state.name, number), f"model {publish.id} ".encode()
        # Shards' open transactions may lie before the parts, which are in none.
        settings = {"isolation.level": "read_uncommitted"}
        with closing(Scan(self.topology.cluster, {at: start}, settings)) as scan:
            messages = scan.until({at: end})
            parts = {key: m.value() for m in messages if (key := m.key() or b"").startswith(prefix)}
        return list(filter(None, parts.values()))

    def drop_model(self, publish: Publish) -> None:
        topic, keys = self.topology.state.name, range(publish.parts)
        gone = (Record(topic, f"model {publish.id} {n}", None, publish.place[0]) for n in keys)
        send(self.topology.cluster, gone)


def send(cluster: Cluster, outgoing: Iterable[Record]) -> None:
    """Write to the state topic, outside any transaction."""
    if failure := Sender(cluster).send(outgoing):
        raise cluster.failure(failure[1], "write to the state topic")


def _key(command: Command) -> str:
    return f"command {command.id} {command.at!r}"
