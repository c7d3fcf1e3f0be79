"""Decoding the messages of one Kafka partition."""

from collections.abc import Sequence
from functools import partial
from typing import Protocol

import numpy as np

from monitor.batch import Batch, Position
from monitor.config.reading import ReadSettings
from monitor.formats import limits
from monitor.formats.collector import Collector
from monitor.formats.habits import Habits
from monitor.formats.influx import InfluxReader
from monitor.formats.json_records import ObjectReader
from monitor.formats.limits import RecordError
from monitor.formats.paths import format_of
from monitor.formats.roles import ChoiceLog
from monitor.formats.rows import Converter


class Message(Protocol):
    def value(self) -> bytes | None: ...
    def key(self) -> bytes | None: ...
    def offset(self) -> int | None: ...
    def timestamp(self) -> tuple[int, int]: ...


class MessageDecoder:
    def __init__(self, settings: ReadSettings, topic: str, partition: int) -> None:
        self.settings, self.topic, self.partition = settings, topic, partition
        habits = Habits.given(settings)
        habits.decimal = habits.decimal or "point"
        self.converter = Converter(settings, habits, None)
        objects = ObjectReader(settings, partial(ChoiceLog().tell, topic))
        self.format = InfluxReader(objects) if format_of(settings) == "influx" else objects

    def decode(self, messages: Sequence[Message]) -> Batch:
        def locate(index: int) -> Position:
            offset = messages[index].offset() or 0
            return {"topic": self.topic, "partition": self.partition, "offset": offset}

        out = Collector(self.settings, locate)
        for index, message in enumerate(messages):
            value = message.value()
            try:
                if value is None:
                    raise RecordError("tombstone", "the message has no value")
                rows = self.format.rows(value)
                for row in rows:
                    if not row.identity and (key := message.key()):
                        row.identity["key"] = limits.decode(key)
                self.converter.add(rows, index, value, out)
            except RecordError as error:
                out.reject(error, index, value or b"")
        batch = out.batch()
        for index in np.flatnonzero(np.isnan(batch.time)):
            batch.time[index] = messages[batch.record[index]].timestamp()[1] / 1000
        return batch
