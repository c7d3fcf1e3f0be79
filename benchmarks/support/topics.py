"""Topics on a real broker: filling them, and following their alerts."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from benchmarks.support.feed import Feed, json_lines
from tests.support.broker import any_broker
from tests.support.broker_client import Client

Keyed = list[tuple[str, bytes]]


class Topics:
    def __init__(self, broker: Client) -> None:
        self.broker = broker
        self.prefix = f"bench-{uuid.uuid4().hex[:8]}"
        self.producer = self.new_producer({"enable.idempotence": True})

    def new_producer(self, settings: dict) -> Producer:
        usual = {"queue.buffering.max.messages": 0, "log_level": 0}
        return Producer({"bootstrap.servers": self.broker.address, **usual, **settings})

    def create(self, partitions: int = 1) -> str:
        return self.broker.create(f"{self.prefix}-{uuid.uuid4().hex[:8]}", partitions)

    def fill(self, feed: Feed) -> str:
        topic = self.create()
        for frame in feed.frames():
            send(self.producer, topic, messages(frame))
            self.producer.flush()
        return topic

    def follower(self, topic: str) -> Consumer:
        """A reader of what is committed to a topic of one partition."""
        settings = {"group.id": topic, "enable.auto.commit": False, "fetch.wait.max.ms": 100}
        consumer = Consumer({"bootstrap.servers": self.broker.address, **settings})
        consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
        return consumer


def send(producer: Producer, topic: str, keyed: Keyed) -> None:
    for key, value in keyed:
        producer.produce(topic, value, key)


def messages(frame: pl.DataFrame) -> Keyed:
    """A JSON message for each reading, keyed by its series."""
    return list(zip(frame["series"].to_list(), json_lines(frame).splitlines(), strict=True))


@contextmanager
def scratch_topics() -> Iterator[Topics]:
    """Afterwards they are deleted, with those that a program named after them."""
    with any_broker() as broker:
        topics = Topics(broker)
        try:
            yield topics
        finally:
            topics.producer.flush()
            names = [name for name in broker.admin.list_topics() if topics.prefix in name]
            broker.admin.delete_topics(names)
