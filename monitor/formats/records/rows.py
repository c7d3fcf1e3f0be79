"""Records, which every format yields; rows, which sort their cells by role; and readings."""

import math
import unicodedata
from collections.abc import Sequence

import msgspec

from monitor.config.conditions import names_state, state_code
from monitor.config.reading import ReadSettings
from monitor.core.batch import UNKNOWN
from monitor.core.errors import InputError
from monitor.formats.cells.conventions import AmbiguityError, Conventions
from monitor.formats.cells.holes import plain
from monitor.formats.cells.labels import LabelParser
from monitor.formats.cells.times import Moment, Times
from monitor.formats.cells.values import Cell, Numbers, is_text, whole_number, without_unit
from monitor.formats.limits import RecordError
from monitor.formats.records.collector import Collector
from monitor.formats.records.names import Naming, leading_field, namings_for

Path = tuple[str, ...]

_STRAY: tuple[str, ...] = (
    "value",
    "a number in a column of text; if it is a sensor, give it as --value",
)


class Record(msgspec.Struct, gc=False):
    """The fields of one moment of one thing."""

    paths: tuple[Path, ...]
    cells: Sequence[Cell]
    is_table: bool = False
    """Whether the records that follow will have the same fields."""
    head: str | None = None
    """The field that leads its series' names, where the format has one for that."""
    sent: Sequence[Cell] = ()
    """The time on its envelope, for want of one of its own."""
    key: Cell = None
    """That of its message."""
    inherited: int = 0
    """How many of the fields, from the first on, are those of the objects around it."""
    outer: bool = False
    """Whether it is such an object, whose own rows follow it."""


class Row(msgspec.Struct, gc=False):
    """The cells of a record, sorted by role but not yet read."""

    time: Sequence[Cell]
    identity: dict[str, Cell]
    channels: tuple[str, ...]
    values: Sequence[Cell]
    alone: bool = False
    label: Cell = None
    head: str | None = None
    units: Sequence[tuple[str, ...]] = ()
    """For each value, if any has some."""
    bad: Sequence[int] = ()
    """The values that a flag marks as bad."""
    strays: Sequence[str] = ()
    """Columns of text that hold a number in this row."""
    inherited: int = 0
    """How many of the values, from the first on, are those of the objects around it."""
    is_ordered: bool = False
    """Whether the settings give the order of the values, rather than the record."""
    east: int | None = None
    """The offset from UTC in seconds that one of its fields gives."""
    label_key: Cell = None

    def namings(self) -> Sequence[Naming]:
        return namings_for(tuple(self.identity), self.channels, self.alone, self.head)


def name_text(cell: Cell) -> str:
    if isinstance(cell, str):
        text = cell.replace("\u00a0", " ").strip(" \t\r\n\0")
        return text if text.isascii() else unicodedata.normalize("NFC", text)
    return "" if cell is None else str(cell).lower()


def _hashed(label_key: Cell) -> int:
    from monitor.formats.cells.label_keys import key_of  # It loads numba.

    return key_of(name_text(label_key))


def read_moment(cells: Sequence[Cell], times: Times, east: int | None = None) -> Moment:
    if not cells:
        return math.nan, False
    if len(cells) == 1:
        seconds, local = times.parse(cells[0])
    elif len(cells) == 2:
        day, clock = (str(cell).strip() for cell in cells)
        seconds, local = times.parse(f"{day} {clock}" if clock else "")
    else:
        numbers = [(cell if (n := whole_number(cell)) is None else n) for cell in cells]
        parts = [*(f"{number!s:0>2}" for number in numbers), "00", "00", "00"]
        century = "20" if len(parts[0]) == 2 else ""
        seconds, local = times.parse(century + "{}-{}-{} {}:{}:{}".format(*parts))
    east = times.conventions.east if east is None else east
    return (seconds - east, False) if local and east is not None else (seconds, local)


class Converter:
    """Turns the rows of one input into readings."""

    def __init__(self, settings: ReadSettings, times: Times, numbers: Numbers) -> None:
        self.conventions: Conventions = times.conventions
        self.times, self.numbers, self._states = times, numbers, settings.states
        self.labels = (
            LabelParser(settings.anomaly_label, self.conventions) if settings.label else None
        )

    def add(self, rows: Sequence[Row], number: int, record: bytes, out: Collector) -> None:
        """Add a record's readings, and a reject for each row or value that cannot be read."""
        for row in rows:
            try:
                self._add_row(row, number, record, out)
            except RecordError as error:
                out.reject(error.args[0], error.args[1], number, record)
            except AmbiguityError as error:
                if self.times.is_file and not self.conventions.has_readings:
                    place = out.locate(number)
                    where = f"{place['file']}, line {place['line']}"
                    raise InputError(f"{where}: {error.args[1]}") from None
                out.reject(error.args[0], error.args[1], number, record)

    def value(self, row: Row, index: int, cell: Cell) -> float:
        if index in row.bad:
            return math.nan
        if self._states and is_text(cell) and self._is_state(row, index):
            return state_code(str(cell))
        if row.units and row.units[index]:
            cell = without_unit(cell, row.units[index])
        return self.numbers.parse(cell)

    def _is_state(self, row: Row, index: int) -> bool:
        head = leading_field(list(row.identity))
        cells = [row.identity[head]] if head else row.identity.values()
        names = (row.channels[index], *(name_text(plain(cell)) for cell in cells))
        return any(names_state(name, self._states) for name in names)

    def _add_row(self, row: Row, number: int, record: bytes, out: Collector) -> None:
        values, kept, faults = [], [], [(_STRAY, name) for name in row.strays] if row.strays else []
        for index, cell in enumerate(row.values):
            try:
                values.append(self.value(row, index, cell))
                kept.append(index)
            except RecordError as error:
                faults.append((error.args, row.channels[index]))
        if values:
            fields = {field: name_text(cell) for field, cell in row.identity.items()}
            if fields and not any(fields.values()):
                raise RecordError("series", "the series' name is empty")
            moment = read_moment(row.time, self.times, row.east)
            label = self.labels.parse(row.label) if self.labels else UNKNOWN
            key = 0 if row.label_key is None else _hashed(row.label_key)
            out.add(fields, row.namings(), kept, values, moment, number, label, key)
            self.conventions.has_readings = True
        # A row with nothing to save is one bad record, however many cells it has.
        for (reason, detail), channel in faults if values else faults[:1]:
            out.reject(reason, f"{channel!r:.60}: {detail}", number, record)
