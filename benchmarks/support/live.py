"""A feed that is sent as the benchmark goes, to workers on a real broker."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager

from confluent_kafka import Consumer, Producer

from benchmarks.support.feed import SPIKE, Feed
from benchmarks.support.processes import Monitor, running
from benchmarks.support.topics import Keyed, Topics, send
from tests.support.command import wait_for

PARTITIONS = 4


def spiked(alerts: list[bytes], feed: Feed) -> list[int]:
    """Where in the feed the spikes stand that these alerts announce."""
    firing = (alert for alert in map(json.loads, alerts) if alert["status"] == "firing")
    return [feed.index(alert) for alert in firing if alert["value"] == SPIKE]


class LiveTopic:
    """A topic keyed by series, with a consumer group of the same name."""

    def __init__(self, topics: Topics, detector: str) -> None:
        self.topics, self.detector = topics, detector
        self.name = topics.create(PARTITIONS)
        self.url = topics.broker.url(self.name)
        self.sent = 0

    def send(self, keyed: Keyed, producer: Producer | None = None) -> None:
        send(self.topics.producer if producer is None else producer, self.name, keyed)
        self.sent += len(keyed)

    def worker(self):
        return running(Monitor([self.url, "--group", self.name, "--detector", self.detector]))

    def wait_until_committed(self) -> None:
        def committed() -> int:
            offsets = self.topics.broker.admin.list_group_offsets(self.name)[self.name]
            return sum(at.offset for at in offsets.values())

        self.topics.producer.flush()
        wait_for(lambda: committed() >= self.sent, timeout=300)

    @contextmanager
    def alerts(self) -> Iterator[Consumer]:
        """A reader of the alerts that are committed from now on."""
        with closing(self.topics.follower(f"{self.name}.alerts")) as reader:
            while reader.poll(1.5):
                pass
            yield reader


def wait_until_shared(workers: list[Monitor]) -> None:
    share = PARTITIONS / len(workers)
    wait_for(lambda: all(worker.metric("monitor_shards") == share for worker in workers))
