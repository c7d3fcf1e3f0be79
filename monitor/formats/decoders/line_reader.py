"""Reading a file's lines one at a time, in any of the text formats."""

from collections.abc import Callable

import msgspec

from monitor.config.reading import ReadSettings
from monitor.formats import limits
from monitor.formats.cells.conventions import Conventions, Preview
from monitor.formats.fast.templates import Marked
from monitor.formats.influx import InfluxReader
from monitor.formats.json.objects import ObjectReader
from monitor.formats.limits import RecordError
from monitor.formats.records.collector import Collector
from monitor.formats.records.roles import is_value_name
from monitor.formats.records.rows import Converter, Row
from monitor.formats.tables.dialect import OpenQuoteError, split
from monitor.formats.tables.reader import Layout, TableReader

MAX_LINES_IN_A_ROW = 100


class OpenRecord(msgspec.Struct):
    """The lines so far of a row whose quoted cell holds line breaks."""

    number: int = 0
    lines: list[bytes] = []


class LineReader:
    def __init__(
        self,
        settings: ReadSettings,
        conventions: Conventions,
        preview: Preview,
        tell: Callable[[str], None],
        name: str | None,
        form: str,
        layout: Layout | None,
        open_record: OpenRecord,
    ) -> None:
        self.conventions = conventions
        self.name = name
        self.layout = layout
        self.open = open_record
        self.format: TableReader | ObjectReader | InfluxReader
        if layout:
            self.format = TableReader(layout, conventions, tell)
        else:
            objects = ObjectReader(settings, tell)
            self.format = InfluxReader(objects) if form == "influx" else objects
            conventions.decimal = conventions.decimal or "point"
        self.converter = Converter(
            settings, conventions, preview, layout.delimiter if layout else ","
        )

    def read(self, line: bytes, number: int, out: Collector) -> None:
        opened = self.open
        if opened.lines:
            self.reached(number + self._stands_alone(line), out)
        if opened.lines:
            line, number = b"\n".join((*opened.lines, line)), opened.number
            opened.lines = []
        try:
            if len(line) > limits.MAX_RECORD_BYTES:
                raise limits.too_large()
            if not line or line.isspace():
                return
            rows = self.completed(self.format.rows(line))
        except OpenQuoteError:
            opened.number, opened.lines = number, line.split(b"\n")
        except RecordError as error:
            out.reject(error.args[0], error.args[1], number, line)
        else:
            self.converter.add(rows, number, line, out)

    def marked(self, line: bytes, number: int) -> Marked | None:
        marked = None if self.open.lines else self.format.marked(line)
        return marked and marked._replace(rows=self.completed(marked.rows))

    def reached(self, number: int, out: Collector) -> None:
        """Give up on an open quote, unless line `number` is the next one and may yet close it."""
        opened = self.open
        count = len(opened.lines)
        if count and (number != opened.number + count or count >= MAX_LINES_IN_A_ROW):
            for offset, line in enumerate(opened.lines):
                out.reject(
                    "syntax", "a quote is opened and never closed", opened.number + offset, line
                )
            opened.lines = []

    def _stands_alone(self, line: bytes) -> bool:
        """Whether the line is a whole row, in which case a stray quote must not swallow it."""
        assert self.layout
        try:
            cells = split(limits.decode(line), self.layout.delimiter)
        except RecordError:
            return False
        return len(cells) >= len(self.layout.names) and not line.count(b'"') % 2

    def completed(self, rows: list[Row]) -> list[Row]:
        """Hold the rows to the file's earlier records, and add the file's name if it is wanted."""
        conventions = self.conventions
        for row in rows:
            if row.time and not conventions.has_times:
                conventions.settle(has_times=True)
            if row.identity and not conventions.has_series:
                conventions.settle(has_series=True)
            if conventions.has_times and not row.time:
                raise RecordError("time", "the record has no time, though earlier ones had")
            if conventions.has_series and not row.identity and is_value_name(row.channels[0]):
                raise RecordError("series", "the record names no series, though earlier ones did")
            if self.name is not None:
                row.identity["file"] = self.name
        return rows
