"""The rows of a CSV or TSV table, once its header is known."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime

import msgspec

from monitor.config.reading import ReadSettings
from monitor.formats import limits
from monitor.formats.cells.conventions import AmbiguityError, Conventions, Preview
from monitor.formats.cells.times import is_date, is_recent_epoch, is_time_of_day, refuse_day_counts
from monitor.formats.cells.values import is_missing, is_numeric
from monitor.formats.fast.kernels import tables
from monitor.formats.fast.templates import Hole, Marked
from monitor.formats.limits import RecordError, quoted
from monitor.formats.records.roles import (
    Roles,
    choose_roles,
    describe,
    is_id_name,
    is_value_name,
    keyword,
    listed,
)
from monitor.formats.records.rows import Row, name_text
from monitor.formats.tables.dialect import Opening, find_cells, split, trimmed
from monitor.formats.tables.series_column import find_series_column

NUMBERS_IN_A_ROW = 3
"""A column that began with text is a series after all once it holds this many numbers running."""

_COMPACT_DATES = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_SPOILT_VALUE = re.compile(
    r"(?i)[-+]?\d[\d.,]*+ ?[^\d\s]{1,5}|(?:[<>~≤≥$€£]=?|ca\.?|approx\.?|about) ?[-+]?\d[\d.,]*+"
    r"|err|error|bad(?: input)?|i/o timeout|comm fail|calc failed|#+"
)
"""`21.5 kg`, `<0.1` and a historian's `Bad` are values that cannot be read, not a text column."""
_TOTALS = ("total", "totals", "sum", "grand total", "average", "mean")


class Layout(msgspec.Struct):
    delimiter: str
    names: list[str]
    roles: Roles
    alone: bool
    blank: set[int]
    """Value columns that have shown neither a number nor text so far."""
    text: dict[int, int]
    """Value columns that hold text, with the count of numbers since the last of it."""


def lay_out(
    opening: Opening, settings: ReadSettings, conventions: Conventions, preview: Preview = str
) -> Layout:
    """Choose the columns from what has been written so far, so that a tail never has to wait."""
    first = [cell.strip() for cell in opening.first_row or ()]
    names = header_names(opening.header) if opening.header else _invented_names(first, settings)
    first = (first + [""] * len(names))[: len(names)]
    roles = choose_roles(names, names, settings)
    if settings.time is None:
        _find_time(roles, names, first)
    if roles.time and not (roles.series or settings.series):
        _find_series(roles, names, first, opening.delimiter, preview, settings)
    if not roles.values and len(roles.series) == 1 and _is_number(first[roles.series[0]]):
        roles.series, roles.values, roles.certain = [], roles.series, True  # as in `time,sensor`
    if not roles.values:
        raise AmbiguityError("value", f"no value among {listed(names)}; name it with --value")
    used = Counter(names[index] for index in (*roles.series, *roles.values))
    if twice := [name for name, count in used.items() if count > 1]:
        raise AmbiguityError("fields", f"two columns are named {quoted(twice[0])}; rename one")
    if len(roles.time) == 1 and conventions.time_format is None:
        _settle_time_format(first[roles.time[0]], names[roles.time[0]], conventions)

    doubtful = [] if roles.certain else [i for i in roles.values if not is_value_name(names[i])]
    text = {index: 0 for index in doubtful if _is_text(first[index])}
    blank = {i for i in doubtful if i not in text and not _is_number(first[i])}
    if len(text) == len(roles.values):
        raise AmbiguityError("value", f"no numbers under {listed(names)}; name the --value column")
    return Layout(opening.delimiter, names, roles, len(roles.values) - len(text) == 1, blank, text)


def header_names(header: Sequence[str]) -> list[str]:
    if any(len(name) > limits.MAX_NAME_LENGTH for name in header):
        raise limits.name_too_long()
    names = [name_text(" ".join(name.split())) for name in header]
    return [names[0].removeprefix("# "), *names[1:]]


def _invented_names(first: Sequence[str], settings: ReadSettings) -> list[str]:
    """With no header, columns go by their numbers, or by what they hold where that is plain."""
    first = trimmed(first)
    names = [f"column{index + 1}" for index in range(len(first))]
    if len(first) > 1 and (settings.time or settings.series or settings.value or settings.label):
        return names
    times = [i for i, cell in enumerate(first) if is_date(cell) or is_time_of_day(cell)]
    times = times or [i for i, cell in enumerate(first[:-1]) if is_recent_epoch(cell)][:1]
    texts = [i for i, cell in enumerate(first) if i not in times and not is_numeric(cell)]
    numbers = [i for i in range(len(first)) if i not in times and i not in texts]
    for name, found in (("time", times[:1]), ("series", texts), ("value", numbers)):
        if len(found) == 1:
            names[found[0]] = name
    return names


def _find_time(roles: Roles, names: Sequence[str], first: Sequence[str]) -> None:
    """Use the first row to find a time under an unusual name, or spread over two columns."""
    free = [i for i in range(len(names)) if i not in roles.series and i != roles.label]
    dates = [index for index in free if is_date(first[index])]
    clocks = [index for index in free if is_time_of_day(first[index])]
    chosen = first[roles.time[0]] if roles.time else None
    days = [index for index in dates if ":" not in first[index]]
    if days and clocks and (chosen is None or roles.time[0] in days + clocks):
        roles.time = [days[0], clocks[0]]
    elif dates and (chosen is None or not (is_date(chosen) or is_recent_epoch(chosen))):
        roles.time = dates[:1]
    elif chosen is None and len(roles.values) > 1 and 0 in free and is_recent_epoch(first[0]):
        roles.time = [0]
    elif chosen is None:
        roles.time = clocks[:1]
    roles.values = [i for i in roles.values if i not in (*roles.time, *dates, *clocks)]
    roles.certain = roles.certain or len(roles.values) == 1


def _find_series(
    roles: Roles,
    names: Sequence[str],
    first: Sequence[str],
    delimiter: str,
    preview: Preview,
    settings: ReadSettings,
) -> None:
    """Use the rows at hand to find a series column under an unusual name, such as `pump`."""
    taken = {*roles.time, roles.label, *(roles.values if settings.value else ())}
    free = [index for index in range(len(names)) if index not in taken]
    candidates = [index for index in free if _is_text(first[index]) or is_id_name(names[index])]
    if not candidates:
        return
    found = find_series_column(preview(), delimiter, len(names), roles, candidates)
    if found is not None:
        roles.series, roles.values = [found], [index for index in roles.values if index != found]


def _settle_time_format(cell: str, name: str, conventions: Conventions) -> None:
    """Tell `20260131`, a spreadsheet's `46053.5` and `Time (ms)` from seconds."""
    if unit := re.search(r"[(\[_](ms|us|ns)[)\]]?$", name):
        conventions.settle(time_format=unit[1])
    elif re.fullmatch(r"(19|20)\d+", cell) and (pattern := _COMPACT_DATES.get(len(cell))):
        with suppress(ValueError):
            datetime.strptime(cell, pattern)
            conventions.settle(time_format=pattern)
    elif name != "t":
        refuse_day_counts([cell])


def _is_number(cell: str) -> bool:
    return is_numeric(cell) and not is_missing(cell)


def _is_text(cell: str) -> bool:
    return not (is_numeric(cell) or _SPOILT_VALUE.fullmatch(cell.strip()))


class TableReader:
    def __init__(
        self, layout: Layout, conventions: Conventions, tell: Callable[[str], None]
    ) -> None:
        self.layout = layout
        self.conventions = conventions
        self.tell = tell
        self._list_values()

    def _list_values(self) -> None:
        names, roles, text = self.layout.names, self.layout.roles, self.layout.text
        self.values = [index for index in roles.values if index not in text]
        self.channels = tuple(names[index] for index in self.values)
        hint = "; if a text column names the series, give it as --series"
        self.tell(describe(roles, names, self.values) + hint * bool(text and not roles.series))

    def rows(self, record: bytes) -> list[Row]:
        layout = self.layout
        cells = split(limits.decode(record), layout.delimiter)
        width = len(layout.names)
        if not cells[0].strip() and not trimmed(cells) and (width > 1 or b'"' not in record):
            return []
        if len(cells) != width and (len(cells) < width or trimmed(cells[width:])):
            raise RecordError("columns", f"{len(cells)} cells in a table of {width} columns")
        if self.values[:1] == [0] and cells[0].strip().lower() in _TOTALS:
            raise RecordError("value", "a row of totals is not a reading")
        if layout.blank or layout.text:
            self._watch_kinds(cells)
        if not self.values:
            raise RecordError("value", "no column holds numbers; name the value's with --value")
        return [self._row(cells)]

    def marked(self, record: bytes) -> Marked | None:
        layout, line = self.layout, limits.decode(record)
        holes = [
            Hole(cell[2], cell.span(2), '"' + layout.delimiter, tables.FREE)
            if cell[1] is None
            else Hole(cell[1], cell.span(1), '"', tables.FREE)
            for cell in find_cells(line, layout.delimiter)[: len(layout.names)]
        ]
        if layout.delimiter not in ",;\t|" or len(holes) < len(layout.names):
            return None
        # A line that would change a column's kind must come back to `_watch_kinds`.
        for index in layout.blank:
            holes[index].kind = tables.MISSING
        for index, numbers in layout.text.items():
            holes[index].kind = tables.MISSING if numbers else tables.NOTE
        return Marked(line, holes, [self._row(holes)])

    def _row(self, cells: Sequence[str]) -> Row:
        layout, roles = self.layout, self.layout.roles
        return Row(
            [cells[index] for index in roles.time],
            {layout.names[index]: cells[index] for index in roles.series},
            self.channels,
            [cells[index] for index in self.values],
            layout.alone and len(self.values) == 1,
            None if roles.label is None else cells[roles.label],
            [cells[index] for index in layout.text],
            [layout.names[i] for i, count in layout.text.items() if count and _is_number(cells[i])],
        )

    def _watch_kinds(self, cells: Sequence[str]) -> None:
        """Follow the columns whose kind the first row could not settle."""
        layout = self.layout
        if any(keyword(cells[i]) == keyword(layout.names[i]) != "" for i in layout.roles.time):
            return
        before = set(layout.blank), dict(layout.text)
        for index, count in before[1].items():
            if _is_text(cells[index]):
                layout.text[index] = 0
            elif _is_number(cells[index]) and any(map(str.isdigit, cells[index])):
                layout.text[index] = count + 1
                if count + 1 == NUMBERS_IN_A_ROW:
                    del layout.text[index]
        for index in before[0]:
            if _is_text(cells[index]):
                layout.blank.remove(index)
                layout.text[index] = 0
            elif _is_number(cells[index]):
                layout.blank.remove(index)
        if before != (layout.blank, layout.text):
            self.conventions.settle()
        if before[1].keys() != layout.text.keys():
            self._list_values()
