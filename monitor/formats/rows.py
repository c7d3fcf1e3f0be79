"""Rows, which every format yields, and their conversion to readings."""

import math
import unicodedata
from collections.abc import Sequence

import msgspec

from monitor.config.reading import ReadSettings
from monitor.errors import InputError
from monitor.formats import limits
from monitor.formats.collector import Collector
from monitor.formats.habits import AmbiguityError, Habits, Preview
from monitor.formats.labels import UNLABELLED, Labels
from monitor.formats.limits import RecordError
from monitor.formats.names import Naming, naming_for
from monitor.formats.roles import is_value_name
from monitor.formats.times import Moment, Times
from monitor.formats.values import Cell, Numbers


class Row(msgspec.Struct, gc=False):
    """The cells of one moment of one thing, sorted by role but not yet read."""

    time: Sequence[Cell]
    identity: dict[str, Cell]
    values: Sequence[tuple[str, Cell]]
    """Each with its channel."""
    alone: bool = False
    """Whether the value is known to be the only one, so that its name needs no channel."""
    label: Cell = None
    texts: Sequence[Cell] = ()
    """Cells that would have been values, had they not held text."""

    def naming(self, channel: str) -> Naming:
        suffixed = not (self.alone or is_value_name(channel))
        return naming_for(tuple(self.identity), channel, suffixed)


def name_text(cell: Cell) -> str:
    if isinstance(cell, str):
        text = cell.strip(" \t\r\n")
        return text if text.isascii() else unicodedata.normalize("NFC", text)
    return "" if cell is None else str(cell).lower()


class Converter:
    """Turns the rows of one input into readings. Without a `preview`, they are a topic's."""

    def __init__(
        self, settings: ReadSettings, habits: Habits, preview: Preview | None, delimiter: str = ","
    ) -> None:
        self.habits = habits
        self.is_file = preview is not None
        self.times = Times(habits, preview)
        self.numbers = Numbers(habits, preview or str, delimiter)
        self.labels = Labels(settings.anomaly_label, habits) if settings.label else None

    def add(self, rows: Sequence[Row], number: int, record: bytes, out: Collector) -> None:
        """Add a record's readings, and a reject for each row or value that cannot be read."""
        for row in rows:
            try:
                self._add_row(row, number, record, out)
            except RecordError as error:
                out.reject(error, number, record)
            except AmbiguityError as error:
                if self.is_file:
                    place = out.locate(number)
                    where = f"{place['file']}, line {place['line']}"
                    raise InputError(f"{where}: {error.args[1]}") from None
                out.reject(error, number, record)

    def _add_row(self, row: Row, number: int, record: bytes, out: Collector) -> None:
        moment = self._moment(row.time)
        fields = {field: name_text(cell) for field, cell in row.identity.items()}
        if fields and not any(fields.values()):
            raise RecordError("series", "the series' name is empty")
        label = self.labels.parse(row.label) if self.labels else UNLABELLED
        for channel, cell in row.values:
            try:
                value = self.numbers.parse(cell)
            except RecordError as error:
                reason, detail = error.args
                out.reject(RecordError(reason, f"{channel[:60]}: {detail}"), number, record)
                continue
            naming = row.naming(channel)
            name = naming.name(fields)
            if len(name) > limits.MAX_NAME_LENGTH:
                raise limits.name_too_long()
            out.add(name, naming, moment, value, number, label)

    def _moment(self, cells: Sequence[Cell]) -> Moment:
        if not cells:
            return math.nan, False
        if len(cells) == 1:
            return self.times.parse(cells[0])
        day, clock = (str(cell).strip() for cell in cells)
        return self.times.parse(f"{day} {clock}" if clock else "")
