"""The topics that a group writes in transactions, and the transactions that are open in them.

Kafka 4.3.1 and 4.4.0 skip a transaction's end marker in a partition that has no leader at that
moment (KAFKA-20734). The transaction then hangs there, and hides all later records from
`read_committed` readers. librdkafka cannot ask whose it is, so every record says so in a header.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from typing import NamedTuple

from confluent_kafka import Message

from monitor.clients.kafka.clients import DeniedError, UnavailableError
from monitor.clients.kafka.cluster import Cluster, Partition
from monitor.clients.kafka.scan import STALL, Scan

HEADER = "monitor.transaction"
USUAL_LENGTH = 0.3
"""Seconds for which a transaction is waited for without looking whose it is."""


class Tag(NamedTuple):
    """Names one transaction."""

    state_topic: str
    worker: str
    began: int
    """In microseconds since 1970."""

    @classmethod
    def now(cls, state_topic: str, worker: str) -> "Tag":
        return cls(state_topic, worker, time.time_ns() // 1000)

    @property
    def headers(self) -> list[tuple[str, str | bytes | None]]:
        return [(HEADER, " ".join(map(str, self)).encode())]


class Head(NamedTuple):
    """Where a partition's oldest open transaction begins."""

    offset: int
    tag: Tag | None
    """None unless it is known to be this group's."""


class Written:
    def __init__(self, cluster: Cluster, state_topic: str, others: Iterable[str]) -> None:
        self.cluster, self.state_topic = cluster, state_topic
        self.unreadable: set[str] = set()
        """The topics that ACLs let us write, but not read."""
        self._topics = sorted({state_topic, *others})
        self._missing: list[str] = []

    def add(self, topic: str) -> None:
        self._topics = sorted({topic, *self._topics})

    def ends(self) -> dict[Partition, int]:
        found = self.cluster.describe(names := self._topics)
        self._missing = [name for name in names if name not in found]
        return self.cluster.offsets(at for topic in found.values() for at in topic.partitions)

    def check_topics(self) -> None:
        """Raise if one was missing when `ends` last looked, as the watchdog has it do often."""
        if missing := self._missing:
            raise UnavailableError(f"the topic {missing[0]} was deleted")

    def open_below(self, ends: Mapping[Partition, int]) -> dict[Partition, int]:
        """Where the oldest open transaction begins, if that is below `ends`."""
        stable = self.cluster.offsets(ends, stable=True)
        return {at: offset for at, offset in stable.items() if offset < ends[at]}

    def heads(self, starts: Mapping[Partition, int]) -> dict[Partition, Head]:
        found = {at: Head(offset, None) for at, offset in starts.items()}
        for message in self.read(starts, {at: offset + 1 for at, offset in starts.items()}):
            found[Partition.of(message)] = Head(message.offset() or 0, self.tag_of(message))
        return found

    def read(
        self,
        starts: Mapping[Partition, int],
        ends: Mapping[Partition, int],
        isolation: str = "read_uncommitted",
    ) -> Iterator[Message]:
        for topic in self._topics:
            wanted = {at: ends[at] for at in starts if at.topic == topic and starts[at] < ends[at]}
            if not wanted:
                continue
            own = {at: starts[at] for at in wanted}
            with closing(Scan(self.cluster, own, {"isolation.level": isolation})) as scan:
                try:
                    for message in scan.until(wanted):
                        if (message.offset() or 0) < ends[Partition.of(message)]:
                            yield message
                    self.unreadable.discard(topic)
                except DeniedError:
                    self.unreadable.add(topic)

    def tag_of(self, message: Message) -> Tag | None:
        with suppress(ValueError):
            value = dict(message.headers() or ()).get(HEADER)
            topic, worker, began = (value.decode() if isinstance(value, bytes) else "").split()
            if topic == self.state_topic:
                return Tag(topic, worker, int(began))
        return None

    def wait(self, patience: float, on_stall: Callable[[list[Tag]], None]) -> None:
        """Until the group's transactions that are open now have ended. Others' do not matter."""
        ends, began = self.ends(), time.monotonic()
        next_look = began + USUAL_LENGTH
        while starts := self.open_below(ends):
            if time.monotonic() > next_look:
                ours = {at: head for at, head in self.heads(starts).items() if head.tag}
                if not ours:
                    return
                on_stall([head.tag for head in ours.values() if head.tag])
                if time.monotonic() - began > patience:
                    partition, head = min(ours.items())
                    raise UnavailableError(self.cluster.open_transaction(partition, head.offset))
                next_look = time.monotonic() + STALL
            time.sleep(0.02)
