"""A group's topics and plan, and the shards that follow from them."""

import logging
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import product
from typing import NamedTuple

from monitor.clients.kafka.address import Address, checked_topic
from monitor.clients.kafka.clients import DeniedError, PolicyError
from monitor.clients.kafka.cluster import Cluster, Partition, Topic
from monitor.config import Settings
from monitor.config.policy import Policy
from monitor.config.running import KafkaSettings
from monitor.core.errors import ConfigError, StateError
from monitor.sources.kafka.sample import first_messages, why_not_keyed
from monitor.state.kafka.group.plan import Plan
from monitor.state.kafka.topic import records
from monitor.state.kafka.topic.records import FORWARDER, MERGED, Layout

SAMPLE = 500
LEAST_STATE_PARTITIONS, MAX_STATE_PARTITIONS = 2, 35
SHARDS_PER_TOPIC = 100_000
ONE_PARTITION = "the input began with one partition"
MOVED = "came on a second partition"
STATE_SETTINGS = {"cleanup.policy": "compact"}
STATE_NEEDS = f"cleanup.policy=compact and at least {LEAST_STATE_PARTITIONS} partitions"
QUICK_COMPACTION = {
    # Only closed segments are compacted, and a restore reads everything.
    "segment.bytes": str(50 << 20),  # The least that Confluent Cloud allows.
    "segment.ms": str(600_000),
    "delete.retention.ms": str(3_600_000),
}

log = logging.getLogger(__name__)


class ShardSpec(NamedTuple):
    """The partitions that one engine reads, and the one whose assignment grants them."""

    name: str
    number: int
    lease: Partition
    partitions: tuple[Partition, ...]


def state_topic(address: Address, settings: KafkaSettings) -> str:
    # The escape keeps two groups from sharing a topic.
    group = re.sub(r"[^A-Za-z0-9._-]", lambda odd: f"_{ord(odd[0]):x}", settings.group)
    return checked_topic(settings.state_topic or f"{min(address.topics)}.{group}.state")


@contextmanager
def with_remedy(topic: str) -> Iterator[None]:
    try:
        yield
    except StateError as error:
        raise StateError(
            f"{error}. Nothing in {topic} was changed; to start afresh, use a new --group, or "
            "delete that topic to learn again from the messages that Kafka still has"
        ) from None


class Topology:
    """Describes the topics as they were when it was made. Make another when they change."""

    def __init__(self, cluster: Cluster, address: Address, settings: Settings) -> None:
        self.cluster, self.settings = cluster, settings
        self.inputs = cluster.require(sorted(address.topics))
        self.partitions = tuple(at for topic in self.inputs for at in topic.partitions)
        rekey = settings.kafka.partitioning == "rekey"
        size = 3 + (settings.kafka.rekey_partitions if rekey else len(self.partitions))
        name = state_topic(address, settings.kafka)
        self.state = _ensure_state_topic(cluster, name, min(size, MAX_STATE_PARTITIONS))
        self._check_state_topic()
        self.plan = Plan(cluster, name)
        self.plan.refresh()
        layout = self.plan.layout
        size = layout.rekey_partitions if layout else rekey * settings.kafka.rekey_partitions
        name = checked_topic(f"{name.removesuffix('.state')}.rekeyed")
        self.rekeyed = _ensure_rekeyed(cluster, name, size) if size else None
        self.awaits_input = self._found_empty = False

    @property
    def topics(self) -> dict[str, Topic]:
        return {topic.name: topic for topic in (*self.inputs, self.state, self.rekeyed) if topic}

    @property
    def layout(self) -> Layout:
        assert self.plan.layout
        return self.plan.layout

    @property
    def problem(self) -> str:
        """A group that was merged by a change to its input, and not by choice."""
        why, is_chosen = self.plan.why_merged, self.settings.kafka.partitioning == "merged"
        if self.plan.mode != "merged" or is_chosen or len(self.partitions) == 1:
            return ""
        if why != ONE_PARTITION and not why.endswith(MOVED):
            return ""
        return (
            f"one worker reads all {len(self.partitions)} partitions, since {why}; to share them "
            "again, stop the group and run `monitor state split`, or else set partitioning: merged"
        )

    def is_current(self) -> bool:
        return self.cluster.describe(self.topics) == self.topics

    def subscription(self) -> list[str]:
        """The lease on a merged shard is in the state topic, so taking it starts a new generation
        of the group. That fences every worker that has not yet seen the change to merging."""
        if self.rekeyed:
            return [self.rekeyed.name]
        inputs = [topic.name for topic in self.inputs]
        return [*inputs, self.state.name] if self.plan.mode == "merged" else inputs

    def shards(self) -> list[ShardSpec]:
        if not self.plan.mode:
            return []
        if self.rekeyed:
            *scoring, last = _one_each([self.rekeyed])[: self.layout.rekey_partitions + 1]
            return [ShardSpec(FORWARDER, -1, last.lease, self.partitions), *scoring]
        if self.plan.mode == "merged":
            return [ShardSpec(MERGED, 0, self.plan.partition, self.partitions)]
        return _one_each(self.inputs)

    def settle(self) -> None:
        """Choose the layout, unless it is chosen or there is no message yet to tell by."""
        wanted = self.settings.kafka.partitioning
        if self.plan.mode == "keyed" and wanted == "merged":
            self.merge("partitioning is set to merged")
        elif self.plan.mode and wanted not in ("auto", self.plan.mode):
            # A keyed group merges itself when it must, and has to start again afterwards.
            if (wanted, self.plan.mode) != ("keyed", "merged"):
                raise ConfigError(
                    f"the group {self.cluster.group} began with partitioning {self.plan.mode}; "
                    f"for {wanted}, use a new --group, with --model from `monitor state export`"
                )
        elif not self.plan.mode and (reason := self._reason_to_merge()) is not None:
            self.plan.refresh()
            if reason:
                self.merge(reason)
            if not self.plan.layout:
                self.plan.write(self._new_layout())

    def merge(self, reason: str) -> None:
        if self.plan.mode == "keyed":
            log.warning("Folding the partitions' models into one shard, since %s", reason)
        self.plan.write({"merged": reason.encode()})

    def _new_layout(self) -> dict[str, bytes]:
        reset = self.cluster.given.get("auto.offset.reset")
        ends = (
            self.cluster.offsets(self.partitions) if reset in ("latest", "largest", "end") else {}
        )
        # A shard's partition is not given up for the directory.
        shards = self.rekeyed.size - 1 if self.rekeyed else len(self.partitions)
        has_directory = self.state.size >= min(3 + shards, MAX_STATE_PARTITIONS)
        layout = Layout(
            epoch=self.state.id[:8],
            state_partitions=max(self.state.size - 1 - has_directory, 2),
            history_partition=self.state.size - 1,
            directory_partition=self.state.size - 2 if has_directory else None,
            rekey_partitions=self.rekeyed.size - 1 if self.rekeyed else 0,
            # What arrived while the layout waited for a first message is new, and so is read.
            starts={} if self._found_empty else {str(at): end for at, end in ends.items()},
        )
        return {"layout": records.encode(layout)}

    def _reason_to_merge(self) -> str | None:
        """Return "" for none, and None if it is too early to say."""
        kafka = self.settings.kafka
        if kafka.partitioning != "auto":
            return "partitioning is set to merged" if kafka.partitioning == "merged" else ""
        if len(self.partitions) == 1:
            return ONE_PARTITION
        firsts = self.cluster.offsets(self.partitions, first=True)
        self.awaits_input = firsts == self.cluster.offsets(self.partitions, stable=True)
        if self.awaits_input:
            self._found_empty = True
            return None
        if self._found_empty:
            time.sleep(min(kafka.merge_wait, 1))
        sample = partial(first_messages, self.cluster, self.partitions, SAMPLE)
        return why_not_keyed((sample(newest=end) for end in (False, True)), Policy(self.settings))

    def _check_state_topic(self) -> None:
        policy = "compact"
        with suppress(DeniedError):
            policy = self.cluster.setting(self.state.name, "cleanup.policy")
        if policy != "compact" or self.state.size < LEAST_STATE_PARTITIONS:
            raise ConfigError(
                f"the state topic {self.state.name} needs {STATE_NEEDS}, "
                f"but has {policy} and {self.state.size}; change it"
            )


def _ensure_state_topic(cluster: Cluster, name: str, size: int) -> Topic:
    """Ask for less and less, since a policy does not say in any fixed way what it would allow."""
    sizes = range(size, LEAST_STATE_PARTITIONS - 1, -1)
    refusal: PolicyError | None = None
    for count, is_quick in product(sizes, (True, False)):
        settings = STATE_SETTINGS | (QUICK_COMPACTION if is_quick else {})
        try:
            topic = cluster.ensure(name, count, settings)
        except PolicyError as error:
            refusal = error
            continue
        if refusal:
            segments = "small" if is_quick else "the cluster's"
            log.info("%s has %d partitions and %s segments: %s", name, count, segments, refusal)
        return topic
    raise PolicyError(f"{refusal}; it needs {STATE_NEEDS}")


def _ensure_rekeyed(cluster: Cluster, name: str, shards: int) -> Topic:
    """Its last partition stays empty, as the lease on forwarding."""
    try:
        return cluster.ensure(name, shards + 1)
    except PolicyError as error:
        raise PolicyError(f"{error}; it asks for rekey_partitions + 1, so lower that") from None


def _one_each(topics: list[Topic]) -> list[ShardSpec]:
    return [
        ShardSpec(str(at), index * SHARDS_PER_TOPIC + at.number, at, (at,))
        for index, topic in enumerate(topics)
        for at in topic.partitions
    ]
