"""Rows, which every format yields, and their conversion to readings."""

import math
import unicodedata
from collections.abc import Sequence

import msgspec

from monitor.config.reading import ReadSettings
from monitor.core.batch import UNKNOWN
from monitor.core.errors import InputError
from monitor.formats.cells.conventions import AmbiguityError, Conventions, Preview
from monitor.formats.cells.labels import LabelParser
from monitor.formats.cells.times import Moment, Times
from monitor.formats.cells.values import Cell, Numbers
from monitor.formats.limits import RecordError
from monitor.formats.records.collector import Collector
from monitor.formats.records.names import Naming, namings_for

_STRAY: tuple[str, ...] = (
    "value",
    "a number in a column of text; if it is a sensor, give it as --value",
)


class Row(msgspec.Struct, gc=False):
    """The cells of one moment of one thing, sorted by role but not yet read."""

    time: Sequence[Cell]
    identity: dict[str, Cell]
    channels: tuple[str, ...]
    values: Sequence[Cell]
    alone: bool = False
    """Whether the value is known to be the only one, so that its name needs no channel."""
    label: Cell = None
    texts: Sequence[Cell] = ()
    """Cells that would have been values, had they not held text."""
    strays: Sequence[str] = ()
    """Columns of text that hold a number in this row."""

    def namings(self) -> Sequence[Naming]:
        return namings_for(tuple(self.identity), self.channels, self.alone)


def name_text(cell: Cell) -> str:
    if isinstance(cell, str):
        text = cell.replace("\u00a0", " ").strip(" \t\r\n\0")
        return text if text.isascii() else unicodedata.normalize("NFC", text)
    return "" if cell is None else str(cell).lower()


class Converter:
    """Turns the rows of one input into readings. Without a `preview`, they are a topic's."""

    def __init__(
        self,
        settings: ReadSettings,
        conventions: Conventions,
        preview: Preview | None,
        delimiter: str = ",",
    ) -> None:
        self.conventions = conventions
        self.is_file = preview is not None
        self.times = Times(conventions, preview)
        self.numbers = Numbers(conventions, preview or str, delimiter)
        self.labels = LabelParser(settings.anomaly_label, conventions) if settings.label else None

    def add(self, rows: Sequence[Row], number: int, record: bytes, out: Collector) -> None:
        """Add a record's readings, and a reject for each row or value that cannot be read."""
        for row in rows:
            try:
                self._add_row(row, number, record, out)
            except RecordError as error:
                out.reject(error.args[0], error.args[1], number, record)
            except AmbiguityError as error:
                if self.is_file and not self.conventions.has_readings:
                    place = out.locate(number)
                    where = f"{place['file']}, line {place['line']}"
                    raise InputError(f"{where}: {error.args[1]}") from None
                out.reject(error.args[0], error.args[1], number, record)

    def _add_row(self, row: Row, number: int, record: bytes, out: Collector) -> None:
        values, kept, faults = [], [], [(_STRAY, name) for name in row.strays] if row.strays else []
        for index, cell in enumerate(row.values):
            try:
                values.append(self.numbers.parse(cell))
                kept.append(index)
            except RecordError as error:
                faults.append((error.args, row.channels[index]))
        if values:
            fields = {field: name_text(cell) for field, cell in row.identity.items()}
            if fields and not any(fields.values()):
                raise RecordError("series", "the series' name is empty")
            moment = self._moment(row.time)
            label = self.labels.parse(row.label) if self.labels else UNKNOWN
            out.add(fields, row.namings(), kept, values, moment, number, label)
            self.conventions.has_readings = True
        # A row with nothing to save is one bad record, however many cells it has.
        for (reason, detail), channel in faults if values else faults[:1]:
            out.reject(reason, f"{channel!r:.60}: {detail}", number, record)

    def _moment(self, cells: Sequence[Cell]) -> Moment:
        if not cells:
            return math.nan, False
        if len(cells) == 1:
            return self.times.parse(cells[0])
        day, clock = (str(cell).strip() for cell in cells)
        return self.times.parse(f"{day} {clock}" if clock else "")
