"""Tables that come as messages, each with its header or with none."""

from collections.abc import Sequence

from monitor.config.reading import ReadSettings
from monitor.formats import limits
from monitor.formats.limits import RecordError
from monitor.formats.tables.header import HeaderSearch
from monitor.formats.tables.reader import Layout, TableSyntax, lay_out

_MOST_LAYOUTS = 256


class MessageTables:
    def __init__(self, settings: ReadSettings, columns: dict[str, list[str]]) -> None:
        """`columns` keeps the names that the first row with no header gave to rows of its width."""
        self._settings, self._columns = settings, columns
        self._headed: dict[bytes, TableSyntax] = {}
        self._bare: dict[str, TableSyntax] = {}

    def open(self, message: bytes, lines: Sequence[tuple[int, int]]) -> tuple[TableSyntax, int]:
        """The table, and how many of the lines come before its rows."""
        first = message[slice(*lines[0])] if lines else b""
        if known := self._headed.get(first):
            return known, 1
        texts = [limits.decode(message[start:end]) for start, end in lines[:200]]
        search = HeaderSearch(self._settings)
        for table in self._bare.values() if texts else ():
            delimiter, width = table.layout.delimiter, len(table.layout.names)
            is_as_wide = texts[0].count(delimiter) + 1 == width > 1
            if is_as_wide and search.fits(texts[0], delimiter, width):
                return table, 0
        if (opening := search.among(texts)) is None:
            raise RecordError("value", "the message holds no readings")
        if max(len(self._headed), len(self._columns)) >= _MOST_LAYOUTS:
            for known_layouts in (self._headed, self._bare, self._columns):
                known_layouts.clear()
        layout = lay_out(opening, self._settings)
        if opening.header:
            table = TableSyntax(layout, self._settings)
            if opening.skipped == 1 < len(lines):
                self._headed[first] = table
            return table, opening.skipped
        shape = f"{layout.delimiter}{len(layout.names)}"
        names = self._columns.setdefault(shape, layout.names)
        self._bare[shape] = TableSyntax(Layout(layout.delimiter, names), self._settings)
        return self._bare[shape], opening.skipped
