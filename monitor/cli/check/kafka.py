"""Checking topics, without creating any, joining the group or fencing its workers."""

from collections.abc import Mapping
from contextlib import closing

from confluent_kafka.cimpl import NewTopic

from monitor.cli.check.findings import CheckWarning
from monitor.cli.check.sample import Sample
from monitor.clients.kafka.address import parse_address
from monitor.clients.kafka.cluster import PATIENCE, Cluster, Topic
from monitor.config import Settings
from monitor.config.policy import Policy
from monitor.core.text import counted
from monitor.sources.kafka.sample import decode_sample, first_messages, why_not_keyed
from monitor.state.kafka.group.topology import Topology, state_topic, with_remedy
from monitor.state.kafka.stored import stored_shards
from monitor.state.kafka.topic.outbox import Routes
from monitor.state.pages import restore_engine

FEWEST_PER_PARTITION = 20


class _Untouched(Cluster):
    def ensure(self, name: str, size: int = -1, config: Mapping[str, str] = {}) -> Topic:
        """Where `monitor run` would create a topic, ask only whether it could."""
        if found := self.describe([name]):
            return found[name]
        wanted = NewTopic(name, size, config=dict(config))
        asked = self.admin.create_topics([wanted], validate_only=True, request_timeout=PATIENCE)
        self.result(asked[name], f"create the topic {name}")
        raise _MissingError(f"the topic {name} will be created")


class _MissingError(Exception):
    pass


def check_input(settings: Settings, sample: Sample | None) -> str:
    address = parse_address(str(settings.running.input))
    cluster = _Untouched.at(address, settings)
    topics = cluster.require(address.topics)
    partitions = [at for topic in topics for at in topic.partitions]
    found = f"{address} ({counted(len(partitions), 'partition')})"
    if sample is None:
        return found
    count = max(sample.size // len(partitions), FEWEST_PER_PARTITION)
    messages = first_messages(cluster, partitions, count)
    for _, batch in decode_sample(messages, settings.reading):
        sample.add(batch)
    sample.was_read = True
    splits = len(partitions) > 1 and settings.kafka.partitioning in ("auto", "keyed")
    if splits and (reason := why_not_keyed([messages], Policy(settings))):
        raise CheckWarning(
            f"{found} is not keyed by series, as {reason}; "
            "to share it among workers, use --partitioning rekey"
        )
    return found


def routes(settings: Settings) -> Routes:
    """Raises if a target is also the input."""
    address = parse_address(str(settings.running.input))
    return Routes(_Untouched.at(address, settings), address.topics, settings)


def check_target(target: str, settings: Settings) -> str:
    address = parse_address(target)
    try:
        topic = _Untouched.at(address, settings).ensure(address.topic)
    except _MissingError as missing:
        return str(missing)
    return f"{address} ({counted(topic.size, 'partition')})"


def check_state(policy: Policy) -> str:
    settings = policy.settings
    address = parse_address(str(settings.running.input))
    cluster = _Untouched.at(address, settings)
    name = state_topic(address, settings.kafka)
    workers = counted(len(cluster.members(cluster.group)), "worker")
    try:
        with with_remedy(name):
            topology = Topology(cluster, address, settings)
            with closing(topology.plan):
                found = f"{name} holds {counted(_stored_series(topology, policy), 'series')}"
    except _MissingError as missing:
        found = str(missing)
    return f"{found}; the group {cluster.group} has {workers}"


def _stored_series(topology: Topology, policy: Policy) -> int:
    def give_up() -> None:
        raise CheckWarning(
            f"{topology.state.name} was not read, since a transaction in it is still open"
        )

    return sum(len(restore_engine(policy, each.pages)) for each in stored_shards(topology, give_up))
