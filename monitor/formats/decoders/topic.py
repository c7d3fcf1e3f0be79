"""Reading a topic's messages as records, in any of the formats."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Protocol

import msgspec
import numpy as np

from monitor.config.reading import ReadSettings
from monitor.core.batch import Integers
from monitor.core.errors import ConfigError
from monitor.formats import limits
from monitor.formats.cells.conventions import AmbiguityError, Conventions
from monitor.formats.cells.holes import Grammar, Hole, Kind, mark
from monitor.formats.cells.times import Times
from monitor.formats.cells.values import Numbers
from monitor.formats.decoders.keys import KeyLines, is_framed, key_text
from monitor.formats.decoders.syntaxes import SYNTAXES
from monitor.formats.fast.scanner import LINES, Scanner
from monitor.formats.limits import FRAME, RecordError
from monitor.formats.paths import format_of
from monitor.formats.records.collector import Collector
from monitor.formats.records.inference import Inference
from monitor.formats.records.plans import Planner
from monitor.formats.records.roles import ChoiceLog
from monitor.formats.records.rows import Converter, Record, Row
from monitor.formats.records.syntax import Syntax
from monitor.formats.tables.messages import MessageTables
from monitor.formats.tables.reader import TableSyntax

if TYPE_CHECKING:
    from monitor.formats.fast.templates import Marked

_FILLED_LINE = re.compile(rb"[ \t]*+[^\r\n]++")
_LAST_JUDGEMENT = 4096
"""After this many messages, what is still open about a field stays as it is."""


class Message(Protocol):
    """The part of `confluent_kafka.Message` that is used here."""

    def value(self) -> bytes | None: ...
    def key(self) -> bytes | None: ...
    def offset(self) -> int | None: ...
    def timestamp(self) -> tuple[int, int]: ...


FirstMessages = Callable[[], Mapping[int, Sequence[Message]]]
"""Fetches some from each partition of a topic."""


class _Learned(msgspec.Struct):
    conventions: Conventions
    columns: dict[str, list[str]] = {}


@lru_cache
def _choices(settings: ReadSettings, topic: str) -> ChoiceLog:
    """One log for all the readers of a topic."""
    return ChoiceLog()


class TopicReader:
    """Judges a topic's fields once for all its partitions, by its first messages."""

    def __init__(
        self,
        settings: ReadSettings,
        topic: str,
        first_messages: FirstMessages = dict,
        snapshot: bytes = b"",
    ) -> None:
        self.settings = settings
        self._form = format_of(settings) or ("avro" if settings.schema_registry else "json")
        if self._form == "parquet":
            raise ConfigError("a topic cannot hold Parquet; choose json, influx, avro or csv")
        self._registry = None
        if self._form == "avro":
            from monitor.formats.avro import AvroMessages

            self._registry, self._form = AvroMessages(settings.schema_registry), "json"
        self._learned = _restored(snapshot, settings)
        self.conventions = self._learned.conventions
        self._times = Times(self.conventions, self._preview, is_file=False)
        self._converters: dict[str, Converter] = {}
        tell = partial(_choices(settings, topic).tell, topic)
        self._planner = Planner(settings, self._times, self, tell)
        self._inference = Inference(self._planner)
        self._planner.reconsider()
        self._tables = MessageTables(settings, self._learned.columns)
        self._syntax = None if self._form == "csv" else SYNTAXES[self._form]()
        self._key_text = partial(
            key_text, as_json=self._registry.as_json if self._registry else None
        )
        self._key_lines = KeyLines(self._key_text)
        self._scanner = Scanner(self)
        self._is_keyed = self._has_breaks = False
        self._fetch = first_messages
        self._first: Mapping[int, Sequence[Message]] | None = None
        self._count = self._judged = 0
        self._sampled: dict[int, int] = {}
        self._partition, self._at = 0, 0
        self._messages: Sequence[Message] = ()
        self._values: Sequence[bytes | None] = ()

    def snapshot(self) -> bytes:
        """What was judged, but for the plain numbers that any reader would take for values."""
        fields = self.conventions.fields
        kept = {key: each for key, each in fields.items() if each.role != "value" or each.units}
        conventions = msgspec.structs.replace(self.conventions, fields=kept, revision=0)
        return msgspec.msgpack.encode(_Learned(conventions, self._learned.columns))

    def scan(self, partition: int, messages: Sequence[Message], out: Collector) -> None:
        if not messages:
            return
        self._reconsider(partition, messages)
        if self._inference.needs_keys and not self._is_keyed:
            self._is_keyed, self._scanner = True, Scanner(self)
        self._partition, self._messages = partition, messages
        self._values = list(map(type(messages[0]).value, messages))
        if self._registry:
            self._values = self._registry.all_as_json(self._values)
        elif self.settings.encoding:
            self._values = list(map(self._or_none, self._values))
        text, ends = self._joined()
        self._scanner.scan(text, 0, out, ends)
        self._messages = self._values = ()
        self._first = None

    def _reconsider(self, partition: int, messages: Sequence[Message]) -> None:
        """Judge what is open again, whenever the topic may have doubled."""
        self._count += len(messages)
        if self._count < 2 * self._judged or (messages[-1].offset() or 0) <= self._sampled.get(
            partition, -1
        ):
            return
        if self._judged > _LAST_JUDGEMENT:
            self._planner.conclude()
        elif self._sampled and self._planner.is_provisional:
            self._planner.reconsider()
        self._judged = self._count

    def _joined(self) -> tuple[bytes, Integers]:
        """The messages one after another, each on a line after its key if that is needed."""
        values = self._values
        if not (self._is_keyed or self._has_breaks):
            with suppress(TypeError):  # a tombstone
                text = b"\n".join([*values, b""])  # type: ignore[list-item]
                if b"\r" not in text and _count_lines(text) == len(values):
                    return text, LINES
                self._has_breaks = True
        parts = [value or b"" for value in values] if None in values else values
        if self._is_keyed:
            keys = map(type(self._messages[0]).key, self._messages)
            both = [b""] * (2 * len(parts))
            both[::2], both[1::2] = map(self._key_lines.__getitem__, keys), parts  # type: ignore[assignment]
            parts = both
        ends = np.cumsum(np.fromiter(map(len, parts), np.int64, len(parts)) + 1) - 1  # type: ignore[arg-type]
        return b"\n".join([*parts, b""]), ends[1::2].copy() if self._is_keyed else ends  # type: ignore[list-item]

    def _as_text(self, value: bytes | None) -> bytes:
        if value is None:
            raise RecordError("tombstone", "the message has no value")
        if len(value) > limits.MAX_RECORD_BYTES:
            raise limits.too_large()
        if self._registry:
            return self._registry.as_json(value)
        encoding = self.settings.encoding
        return limits.decode(value, encoding).encode() if encoding else value

    def _or_none(self, value: bytes | None) -> bytes | None:
        with suppress(RecordError):
            return self._as_text(value)
        return None

    def _parts(self, value: bytes) -> tuple[Syntax, int, list[tuple[int, int]]]:
        """A message's syntax, where its header ends, and where each of its records is."""
        if self._form == "json" and self._syntax:
            framed = is_framed(value)
            if framed and value[FRAME] not in b"{[":
                problem = "the message has a schema id, and is not JSON; give --schema-registry"
                raise RecordError("schema", problem)
            return self._syntax, 0, [(FRAME * framed, len(value))]
        lines = [line.span() for line in _FILLED_LINE.finditer(value) if line[0].strip()]
        syntax, skipped = (self._syntax, 0) if self._syntax else self._tables.open(value, lines)
        if skipped >= len(lines):
            raise RecordError("value", "the message holds no readings")
        return syntax, lines[skipped - 1][1] if skipped else 0, lines[skipped:]

    def _converter(self, syntax: Syntax) -> Converter:
        """Producers that delimit differently may well mark decimals differently."""
        delimiter = syntax.layout.delimiter if isinstance(syntax, TableSyntax) else ""
        if delimiter not in self._converters:
            own = Conventions(self.settings.decimal or (None if delimiter else "point"))
            numbers = Numbers(own, str, delimiter or ",")
            self._converters[delimiter] = Converter(self.settings, self._times, numbers)
        return self._converters[delimiter]

    def _key(self, message: Message) -> str | None:
        key = message.key()
        return self._key_text(key) if key else None

    def read(self, text: bytes, start: int, end: int, number: int, out: Collector) -> None:
        self._at, message, value = number, self._messages[number], self._values[number]
        try:
            if value is None or len(value) > limits.MAX_RECORD_BYTES:
                value = self._as_text(message.value())
            syntax, _, parts = self._parts(value)
        except (RecordError, AmbiguityError) as error:
            out.reject(error.args[0], error.args[1], number, message.value() or b"")
            return
        key = self._key(message)
        for first, last in parts:
            line = value[first:last]
            try:
                rows = self._rows(syntax.records(line), key)
            except (RecordError, AmbiguityError) as error:
                out.reject(error.args[0], error.args[1], number, line)
            else:
                self._converter(syntax).add(rows, number, line, out)

    def _rows(self, records: list[Record], key: str | None, marking: bool = False) -> list[Row]:
        for record in records:
            record.key = key
        return self._inference.rows(records, marking) if records else []

    def marked(self, line: bytes, number: int) -> "Marked | None":
        from monitor.formats.fast.templates import Marked

        if self._inference.needs_keys and not self._is_keyed:
            return None
        key, _, value = line.partition(b"\n") if self._is_keyed else (b"", b"", line)
        syntax, header_end, parts = self._parts(value)
        # A schema's id need not be text.
        frame = value[:FRAME] if is_framed(value) else b""
        text = limits.decode(key) + "\n" * self._is_keyed
        holes = [Hole(text[:-1], (0, len(text) - 1), ("", "\0key"))] * self._is_keyed
        text += frame.decode("ascii", "surrogateescape")
        rows, place = [], len(frame)
        for start, end in parts:
            if header_end > place:
                text += limits.decode(value[place:header_end])
                holes.append(mark(Kind.MARK, len(text), (value[:header_end].hex(), "\0header")))
                place = header_end
            text += limits.decode(value[place:start])
            first, text, place = len(text), text + limits.decode(value[start:end]), end
            own, records = syntax.marked(text, first, len(text))
            if self._form != "json" and records:
                layout = str(own[0].place[1:]) if self._form == "csv" else ""
                opening = mark(Kind.OPEN, first, (f"open{layout}{bool(header_end)}", "\0row"))
                closing = mark(Kind.CLOSE, len(text), (f"close{layout}", "\0row"), Grammar.WORD)
                own = [opening, *own, closing]
            holes += own
            rows += self._rows(records, holes[0] if self._is_keyed else None, marking=True)
        if self._is_keyed and not key and any("key" not in row.identity for row in rows):
            holes[0].kind = Kind.NAME  # so that the lack of one is learned
        return Marked(text + limits.decode(value[place:]), holes, rows, self._converter(syntax))

    def before(self) -> Iterator[Record]:
        if self._first is None:
            self._first = self._fetch()
            self._sampled = {at: own[-1].offset() or 0 for at, own in self._first.items()}
        messages = [message for own in self._first.values() for message in own]
        yield from self._records(sorted(messages, key=lambda message: message.timestamp()[1]))

    def ahead(self) -> Iterator[Record]:
        fetched = {each.offset() for each in (self._first or {}).get(self._partition, ())}
        yield from self._records(
            each for each in self._messages[self._at :] if each.offset() not in fetched
        )

    def elsewhere(self) -> Iterable[Record]:
        return ()

    def _records(self, messages: Iterable[Message]) -> Iterator[Record]:
        for message in messages:
            with suppress(RecordError, AmbiguityError):
                syntax, _, parts = self._parts(value := self._as_text(message.value()))
                key = self._key(message)
                for start, end in parts:
                    for record in syntax.records(value[start:end]):
                        record.key = key
                        yield record

    def _preview(self) -> str:
        return b"\n".join(filter(None, self._values)).decode(errors="replace")


def _restored(snapshot: bytes, settings: ReadSettings) -> _Learned:
    """Settings outrank what was learned."""
    given = Conventions.given(settings)
    if not snapshot:
        return _Learned(given)
    learned = msgspec.msgpack.decode(snapshot, type=_Learned)
    given.date_order = given.date_order or learned.conventions.date_order
    given.fields, given.chosen = learned.conventions.fields, learned.conventions.chosen
    return _Learned(given, learned.columns)


def _count_lines(text: bytes) -> int:
    # Several times as fast as `bytes.count`.
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
