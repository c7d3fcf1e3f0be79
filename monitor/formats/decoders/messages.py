"""Decoding the messages of one Kafka partition."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Protocol

import numpy as np

from monitor.config.reading import ReadSettings
from monitor.core.batch import Batch, Position
from monitor.core.errors import ConfigError
from monitor.formats import limits
from monitor.formats.cells.conventions import AmbiguityError, Conventions
from monitor.formats.cells.times import LATEST
from monitor.formats.fast.kernels.tables import FREE
from monitor.formats.fast.scanner import Scanner
from monitor.formats.fast.templates import Hole, Marked
from monitor.formats.influx import InfluxReader
from monitor.formats.json.objects import ObjectReader
from monitor.formats.limits import RecordError
from monitor.formats.paths import format_of
from monitor.formats.records.collector import Collector
from monitor.formats.records.roles import ChoiceLog, is_none
from monitor.formats.records.rows import Converter, Row
from monitor.formats.tables.dialect import HeaderSearch
from monitor.formats.tables.reader import TableReader, lay_out

_AFTER_KEY = b"\x1f"


class Message(Protocol):
    """The part of `confluent_kafka.Message` that is used here."""

    def value(self) -> bytes | None: ...
    def key(self) -> bytes | None: ...
    def offset(self) -> int | None: ...
    def timestamp(self) -> tuple[int, int]: ...


class MessageDecoder:
    """What a message gives depends on that message and the settings alone."""

    def __init__(self, settings: ReadSettings, topic: str, partition: int) -> None:
        self.settings = settings
        self.topic = topic
        self.partition = partition
        self._reader = _MessageReader(settings, partial(_choices(settings, topic).tell, topic))
        self._scanner = Scanner(self._reader)

    def decode(self, messages: Sequence[Message]) -> Batch:
        """`Batch.record` is the index into `messages`."""

        def locate(index: int) -> Position:
            offset = messages[index].offset() or 0
            return {"topic": self.topic, "partition": self.partition, "offset": offset}

        reader = self._reader
        if reader.needs_keys and not reader.keyed:
            reader.keyed, self._scanner = True, Scanner(reader)
        text = reader.load(messages)
        owners = reader.owners
        out = Collector(self.settings, lambda number: locate(owners[number]))
        self._scanner.scan(text, 0, out)
        batch = out.batch()
        batch.locate = locate
        if isinstance(owners, list):
            batch.record = np.array(owners, np.int64)[batch.record]
        _stamp(batch, messages)
        return batch


@lru_cache
def _choices(settings: ReadSettings, topic: str) -> ChoiceLog:
    """One log for all the partitions of a topic."""
    return ChoiceLog()


def _stamp(batch: Batch, messages: Sequence[Message]) -> None:
    """Give readings with no time of their own the time of their message."""
    timeless = np.isnan(batch.time)
    if timeless.any():
        records, places = np.unique(batch.record[timeless], return_inverse=True)
        stamps = np.array([messages[index].timestamp()[1] for index in records.tolist()]) / 1000
        batch.time[timeless] = np.where((stamps >= 0) & (stamps < LATEST), stamps, np.nan)[places]


class _MessageReader:
    """Lays messages out as lines for the kernel, and reads those that it declines."""

    def __init__(self, settings: ReadSettings, tell: Callable[[str], None]) -> None:
        self.settings = settings
        self.tell = tell
        self.form = format_of(settings) or ("avro" if settings.schema_registry else "json")
        if self.form == "parquet":
            raise ConfigError("a topic cannot hold Parquet; choose json, influx, avro or csv")
        self.registry = None
        if self.form == "avro":
            from monitor.formats.avro import AvroMessages

            self.registry = AvroMessages(settings.schema_registry)
        conventions = Conventions.given(settings)
        conventions.decimal = conventions.decimal or "point"
        self.converter = Converter(settings, conventions, None)
        objects = ObjectReader(settings, tell)
        self.format = InfluxReader(objects) if self.form == "influx" else objects
        self.needs_keys = self.keyed = False
        self.messages: Sequence[Message] = ()
        self.records: list[bytes | None] = []
        self.owners: Sequence[int] = ()
        self.faults: dict[int, RecordError] = {}

    def load(self, messages: Sequence[Message]) -> bytes:
        """Return a line for each record. One that cannot be a line is empty, and so declined."""
        self.messages, self.owners, self.faults = messages, range(len(messages)), {}
        self.records = [message.value() for message in messages]
        if self.registry or self.settings.encoding:
            self.records = [self._as_text(*numbered) for numbered in enumerate(self.records)]
        if (text := self._joined()) is not None:
            return text
        if self.form == "influx":
            self._split_lines()
        lines = [line.rstrip(b"\r\n") for line in self._lines()]
        return b"\n".join([*(b"" if b"\n" in one or b"\r" in one else one for one in lines), b""])

    def _joined(self) -> bytes | None:
        try:
            text = b"\n".join([*(self._lines() if self.keyed else self.records), b""])
        except TypeError:  # a tombstone
            return None
        return text if b"\r" not in text and _count_lines(text) == len(self.records) else None

    def _lines(self) -> list[bytes]:
        if not self.keyed:
            return [record or b"" for record in self.records]
        return [
            (self.messages[owner].key() or b"") + _AFTER_KEY + record if record else b""
            for owner, record in zip(self.owners, self.records, strict=True)
        ]

    def _split_lines(self) -> None:
        owners, records = [], list[bytes | None]()
        for owner, record in enumerate(self.records):
            whole = not record or len(record) > limits.MAX_RECORD_BYTES
            lines = [] if whole else [line for line in (record or b"").splitlines() if line.strip()]
            records += lines or [record]
            owners += [owner] * (len(lines) or 1)
        self.owners, self.records = owners, records

    def _as_text(self, index: int, value: bytes | None) -> bytes | None:
        if value is None or len(value) > limits.MAX_RECORD_BYTES:
            return value
        try:
            if self.registry:
                return self.registry.as_json(value)
            return limits.decode(value, self.settings.encoding or "utf-8").encode()
        except RecordError as error:
            self.faults[index] = error
            return None

    def read(self, line: bytes, number: int, out: Collector) -> None:
        record, owner = self.records[number], self.owners[number]
        try:
            if record is None:
                raise self.faults.get(owner) or RecordError("tombstone", "the message has no value")
            if len(record) > limits.MAX_RECORD_BYTES:
                raise limits.too_large()
            rows, converter = self._rows(record)
            for row in self._nameless(rows):
                self.needs_keys = True
                if key := self.messages[owner].key():
                    row.identity["key"] = limits.decode(key)
            converter.add(rows, number, record, out)
        except (RecordError, AmbiguityError) as error:
            out.reject(
                error.args[0], error.args[1], number, record or self.messages[owner].value() or b""
            )

    def _nameless(self, rows: list[Row]) -> list[Row]:
        return [] if is_none(self.settings.series) else [row for row in rows if not row.identity]

    def _rows(self, record: bytes) -> tuple[list[Row], Converter]:
        if self.form != "csv":
            return self.format.rows(record), self.converter
        lines, search = record.splitlines(), HeaderSearch(self.settings)
        opening = search.among(map(limits.decode, lines))
        if opening is None or opening.skipped >= len(lines):
            raise RecordError("value", "the message holds no readings")
        conventions = Conventions.given(self.settings)
        table = TableReader(lay_out(opening, self.settings, conventions), conventions, self.tell)
        rows = [row for line in lines[opening.skipped :] for row in table.rows(line)]
        return rows, Converter(self.settings, conventions, None, opening.delimiter)

    def marked(self, line: bytes, number: int) -> Marked | None:
        key, _, record = line.partition(_AFTER_KEY) if self.keyed else (b"", b"", line)
        if self.form == "csv" or not (marked := self.format.marked(record)):
            return None
        nameless = self._nameless(marked.rows)
        if not self.keyed:
            return None if nameless else marked
        text = limits.decode(key)
        hole = Hole(text, (0, len(text)), "", FREE)
        for other in marked.holes:
            other.start, other.end = other.start + len(text) + 1, other.end + len(text) + 1
        for row in nameless if key else ():
            row.identity["key"] = hole
        holes = [hole, *marked.holes] if key or not nameless else marked.holes
        return Marked(limits.decode(line), holes, marked.rows)


def _count_lines(text: bytes) -> int:
    # Several times as fast as `bytes.count`.
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
