"""Reading a file's lines one at a time, in any of the text formats."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING

import msgspec

from monitor.config.reading import ReadSettings
from monitor.formats import limits
from monitor.formats.cells.conventions import AmbiguityError, Conventions
from monitor.formats.cells.times import Times
from monitor.formats.cells.values import Numbers
from monitor.formats.decoders.syntaxes import SYNTAXES
from monitor.formats.fast.scanner import LINE
from monitor.formats.limits import RecordError
from monitor.formats.records.collector import Collector
from monitor.formats.records.inference import Inference
from monitor.formats.records.plans import Planner
from monitor.formats.records.rows import Converter, Record
from monitor.formats.records.syntax import Syntax
from monitor.formats.tables.dialect import OpenQuoteError, split
from monitor.formats.tables.header import ANNOTATION
from monitor.formats.tables.reader import Layout, TableSyntax, is_total

if TYPE_CHECKING:
    from monitor.formats.fast.templates import Marked

MAX_LINES_IN_A_ROW = 100
SAMPLE_BYTES = 2 << 20


class OpenRecord(msgspec.Struct):
    """The lines so far of a row whose quoted cell holds line breaks."""

    number: int = 0
    lines: list[bytes] = []


class Reading(msgspec.Struct, kw_only=True):
    """What a `LineReader` holds between two pieces of a file."""

    conventions: Conventions
    format: str | None = None
    """None until the first lines have shown how to read the rest."""
    layout: Layout | None = None
    open_record: OpenRecord = msgspec.field(default_factory=OpenRecord)
    partition: dict[str, str] = {}
    """The fields that the file's folders give, as in `device=a/`."""
    first_records: bytes = b""
    """Those so far, while there are too few to judge some field by."""
    gap: int = 0
    """The number of the last empty line."""
    heading: int = 0
    """That of the last line of a further table's header."""
    annotations: list[str] = []
    """Those for the next table."""


class Neighbours(msgspec.Struct):
    """The lines of the input beyond those that have been fed."""

    following: Callable[[], bytes]
    elsewhere: Callable[[], bytes]
    start: Callable[[], str]


class LineReader:
    def __init__(
        self,
        settings: ReadSettings,
        state: Reading,
        neighbours: Neighbours,
        tell: Callable[[str], None],
        name: str | None,
    ) -> None:
        self.settings, self.state, self.conventions = settings, state, state.conventions
        self._neighbours = neighbours
        self._table = state.layout and TableSyntax(state.layout, settings)
        self._syntax: Syntax = self._table or SYNTAXES[str(state.format)]()
        if not self._table:
            self.conventions.decimal = self.conventions.decimal or "point"
        times = Times(self.conventions, self._preview)
        delimiter = state.layout.delimiter if state.layout else ","
        self._converter = Converter(
            settings, times, Numbers(self.conventions, self._preview, delimiter)
        )
        self.planner = Planner(settings, times, self, tell, name)
        self._inference = Inference(self.planner)
        self._text, self._start = b"", 0
        self.table_start = 0
        """Where in the last text a further table started."""

    def examine(self, first_row: list[str] | None, text: bytes) -> None:
        """Choose a table's columns, or raise what is wrong with it as a whole."""
        assert self._table
        self._text, self._start, width = text, 0, len(self._table.layout.names)
        record = self._table.record(((first_row or []) + [""] * width)[:width])
        if record.is_table:
            self.planner.require_values(self._placed([record])[0])

    def read(self, text: bytes, start: int, end: int, number: int, out: Collector) -> None:
        self._text, self._start = text, start
        line, opened = text[start:end], self.state.open_record
        if opened.lines:
            self.reached(number + self._stands_alone(line), out)
        if opened.lines:
            line, number = b"\n".join((*opened.lines, line)), opened.number
            opened.lines = []
        try:
            if len(line) > limits.MAX_RECORD_BYTES:
                raise limits.too_large()
            if not line or line.isspace():
                self.state.gap = number
                return
            if self._table and self._is_heading(self._table, line, number):
                self.table_start = end if self.state.heading == number else self.table_start
                return
            if not (records := self._placed(self._syntax.records(line))):
                self.state.gap = number
                return
            rows = self._inference.rows(records)
            if is_total(records[0]) and rows[0].values[0] is records[0].cells[0]:
                raise RecordError("value", "a row of totals is not a reading")
        except OpenQuoteError:
            opened.number, opened.lines = number, line.split(b"\n")
        except (RecordError, AmbiguityError) as error:
            out.reject(error.args[0], error.args[1], number, line)
        else:
            self._converter.add(rows, number, line, out)

    def marked(self, line: bytes, number: int) -> "Marked | None":
        from monitor.formats.fast.templates import Marked

        if self.state.open_record.lines:
            return None
        text = limits.decode(line)
        holes, records = self._syntax.marked(text, 0, len(text))
        rows = self._inference.rows(self._placed(records), marking=True)
        return Marked(text, holes, rows, self._converter)

    def reached(self, number: int, out: Collector) -> None:
        """Give up on an open quote, unless line `number` is the next one and may yet close it."""
        opened = self.state.open_record
        count = len(opened.lines)
        if count and (number != opened.number + count or count >= MAX_LINES_IN_A_ROW):
            for offset, line in enumerate(opened.lines):
                out.reject(
                    "syntax", "a quote is opened and never closed", opened.number + offset, line
                )
            opened.lines = []

    def before(self) -> Iterator[Record]:
        return self._records(LINE.finditer(self.state.first_records))

    def ahead(self) -> Iterator[Record]:
        def lines() -> Iterator[Iterable[re.Match[bytes]]]:
            yield LINE.finditer(self._text, self._start, self._start + SAMPLE_BYTES)
            if (room := SAMPLE_BYTES - len(self._text) + self._start) > 0:
                yield LINE.finditer(self._neighbours.following(), 0, room)

        return self._records(chain.from_iterable(lines()))

    def elsewhere(self) -> Iterator[Record]:
        return self._records(LINE.finditer(self._neighbours.elsewhere()))

    def _records(self, lines: Iterable[re.Match[bytes]]) -> Iterator[Record]:
        """As far as they are of the present table."""
        table = self._table
        for line in lines:
            with suppress(RecordError):
                if table and (names := table.header_in(line[1], after_gap=False)):
                    if names != table.layout.names:
                        return
                elif line[1].strip():
                    yield from self._placed(self._syntax.records(line[1]))

    def _preview(self) -> str:
        return self._neighbours.start() or self._text.decode(errors="replace")

    def _placed(self, records: list[Record]) -> list[Record]:
        """Add the fields of the file's folders, in place of any of the same name."""
        if partition := self.state.partition:
            for record in records:
                fields = dict(zip(record.paths, record.cells, strict=True))
                for key, text in partition.items():
                    fields.pop((key,), None)
                    fields["tags", key] = text
                record.paths, record.cells = tuple(fields), list(fields.values())
        return records

    def _is_heading(self, table: TableSyntax, line: bytes, number: int) -> bool:
        """Whether the line belongs to a header. If it is a new one, go on with its table."""
        state = self.state
        if line[:1].isdigit() and not table.layout.names[0][:1].isdigit():
            return False
        if line[:1] == b"#" and ANNOTATION.match(text := limits.decode(line)):
            state.annotations = [*state.annotations[-3:], text]
            return True
        if state.heading == number - 1 > 0 and table.is_units(line):
            state.heading = number
            return True
        if not (names := table.header_in(line, state.gap == number - 1)):
            return False
        layout = Layout(table.layout.delimiter, names, 0, state.annotations)
        if names != table.layout.names or state.annotations not in ([], table.layout.annotations):
            self.planner.next_table(set(names) != set(table.layout.names))
            self._syntax = self._table = TableSyntax(layout, self.settings)
            state.layout, state.first_records = layout, b""
        state.heading, state.annotations = number, []
        return True

    def _stands_alone(self, line: bytes) -> bool:
        """Whether the line is a whole row, in which case a stray quote must not swallow it."""
        assert self.state.layout
        try:
            cells = split(limits.decode(line), self.state.layout.delimiter)
        except RecordError:
            return False
        return len(cells) >= len(self.state.layout.names) and not line.count(b'"') % 2
