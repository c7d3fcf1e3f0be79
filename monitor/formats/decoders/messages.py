"""Decoding the messages of a Kafka topic."""

from collections.abc import Sequence

import numpy as np

from monitor.config.reading import ReadSettings
from monitor.core.batch import Batch, Position
from monitor.formats.cells.times import LATEST
from monitor.formats.decoders.topic import Message, TopicReader
from monitor.formats.records.collector import Collector


class MessageDecoder:
    """For one partition."""

    def __init__(
        self,
        settings: ReadSettings,
        topic: str,
        partition: int,
        reader: TopicReader | None = None,
    ) -> None:
        self.topic, self.partition = topic, partition
        self.reader = reader or TopicReader(settings, topic)

    def decode(self, messages: Sequence[Message]) -> Batch:
        """`Batch.record` is the index into `messages`."""

        def locate(index: int) -> Position:
            offset = messages[index].offset() or 0
            return {"topic": self.topic, "partition": self.partition, "offset": offset}

        out = Collector(self.reader.settings, locate)
        self.reader.scan(self.partition, messages, out)
        batch = out.batch()
        _stamp(batch, messages)
        return batch


def _stamp(batch: Batch, messages: Sequence[Message]) -> None:
    """Give readings with no time of their own the time of their message."""
    timeless = np.isnan(batch.time)
    if timeless.any():
        pairs = map(type(messages[0]).timestamp, messages)
        stamps = np.array([stamp for _, stamp in pairs], np.float64) / 1000
        stamps[(stamps < 0) | (stamps >= LATEST)] = np.nan
        np.copyto(batch.time, stamps[batch.record], where=timeless)
