"""Finding a table's delimiter and header among its first lines."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from monitor.config.reading import ReadSettings
from monitor.formats import limits
from monitor.formats.cells.conventions import AmbiguityError
from monitor.formats.cells.times import is_date, is_recent_epoch, is_time_of_day
from monitor.formats.cells.values import is_missing, is_numeric
from monitor.formats.limits import RecordError, quoted
from monitor.formats.records.roles import is_usual, keyword

MAX_LINES_ABOVE = 100
_DELIMITERS = "\t;|,"
_UNIT_FIRST = re.compile(r"(?i)\s*(?:[(\[].*[)\]]|-|s|ms|sec|utc|[dmy]{2,4}[-./][dmy].*)?\s*")
_PATIENCE = 8
"""Lines such as `pump,21.5` are taken for data, not notes above a header, after this many."""


class Opening(NamedTuple):
    delimiter: str
    header: list[str] | None
    first_row: list[str] | None
    skipped: int
    """The number of lines before the rows."""


class OpenQuoteError(RecordError):
    """The line ends within a quoted cell."""


@cache
def _cell_pattern(delimiter: str) -> re.Pattern[str]:
    """One cell and what ends it. Group 1 is a quoted cell's inside, group 2 a bare cell."""
    mark, pad = re.escape(delimiter), "" if delimiter == " " else " *+"
    cell = rf'{pad}"((?:[^"]++|"")*+)"{pad}|(?!{pad}")([^{mark}]*+)'
    return re.compile(rf"(?:{cell})({mark}|\Z)")


def split(line: str, delimiter: str) -> list[str]:
    if '"' in line:
        found = find_cells(line, delimiter)
        return [cell[2] if cell[1] is None else cell[1].replace('""', '"') for cell in found]
    cells = line.split(delimiter, limits.MAX_FIELDS)
    if len(cells) > limits.MAX_FIELDS:
        raise limits.too_many_fields()
    return cells


def find_cells(line: str, delimiter: str) -> list[re.Match[str]]:
    cells, place, match = [], 0, _cell_pattern(delimiter).match
    while found := match(line, place):
        cells.append(found)
        if len(cells) > limits.MAX_FIELDS:
            raise limits.too_many_fields()
        if not found[3]:
            return cells
        place = found.end()
    if re.fullmatch(r' *"(?:[^"]++|"")*+', line[place:]):
        raise OpenQuoteError("syntax", "a quote is opened and never closed")
    raise RecordError("syntax", "there is text after a closing quote")


def trimmed(cells: Sequence[str]) -> list[str]:
    """The cells without padding, and without the empty ones at the end."""
    kept = [cell.strip() for cell in cells]
    while kept and not kept[-1]:
        kept.pop()
    return kept


class _Line(NamedTuple):
    text: str
    start: int
    end: int

    def cells(self, delimiter: str) -> list[str]:
        try:
            return split(self.text, delimiter)
        except RecordError as error:
            if error.args[0] == "fields":
                raise
            return []


class HeaderSearch:
    """Takes lines until one of them shows where the table starts."""

    def __init__(self, settings: ReadSettings) -> None:
        tabs = (settings.format or "").lower() == "tsv"
        self.given = settings.separator or ("\t" if tabs else None)
        self.decimal = settings.decimal
        self.header = settings.header
        named = (settings.time, settings.label, *settings.series, *settings.value)
        self.named = {keyword(name) for name in named if name and not name.isdigit()}
        self.above: list[_Line] = []
        self.unheaded: list[tuple[_Line, str]] = []
        self.open: list[str] = []
        self.count = 0

    def take(self, text: str) -> Opening | None:
        self.count += 1
        self.open.append(text)
        text = "\n".join(self.open)
        if len(self.open) < 4 and re.search(r'(?:^|[\t;|,])"[^"]*\Z', text) and text.count('"') % 2:
            return None
        line, self.open = _Line(text, self.count - len(self.open), self.count), []
        if declared := re.fullmatch(r'"?sep=([\t;|, :])"?', text):
            self.given = self.given or declared[1]
        elif self.header and self.above:
            return self._under_first_line(line)
        elif self.header:
            self.above += [line] if text else []
        elif text.strip(_DELIMITERS + ' "'):
            if not text.startswith("#") and (opening := self._as_row(line)):
                return opening
            self.above.append(line)
        return self.finish() if self.count >= MAX_LINES_ABOVE and self.above else None

    def fits(self, text: str, delimiter: str, width: int) -> bool:
        """Whether this is a row of a table already known, with no header for it above."""
        cells = _Line(text, 0, 0).cells(delimiter)
        headed = any(
            len(names := trimmed(line.cells(delimiter))) == width and not self._is_row(names)
            for line in self.above
        )
        return not headed and len(trimmed(cells)) <= width <= len(cells) and self._is_row(cells)

    def among(self, lines: Iterable[str]) -> Opening | None:
        """Search the lines of a table that is complete."""
        return next(filter(None, map(self.take, lines)), None) or self.finish()

    def finish(self) -> Opening | None:
        """The best guess where no row fits a header, or None if there were no lines at all."""
        headers = [
            (self._rank(cells), -line.start, delimiter, cells, line)
            for line in self.above
            for delimiter in self._delimiters()
            if (self._is_header(cells := trimmed(line.cells(delimiter))))
        ]
        if self.unheaded and not any(rank[0] for rank, *_ in headers):
            return self._without_header(*self.unheaded[0])
        if not headers:
            return None
        *_, delimiter, cells, line = max(headers, key=lambda header: header[:2])
        return Opening(delimiter, cells, None, line.end)

    def _delimiters(self) -> str:
        return self.given or _DELIMITERS

    def _as_row(self, line: _Line) -> Opening | None:
        splits = {mark: line.cells(mark) for mark in self._delimiters()}
        marks = [mark for mark, cells in splits.items() if len(cells) > 1]
        whole = is_numeric(line.text) or not marks
        for mark in [*marks, *([self.given or ";"] if whole else [])]:
            if self._is_row(splits[mark]) and (opening := self._under_header(splits[mark], mark)):
                return opening
        mark = next(
            (mark for mark in marks or [self.given or ";"] if self._is_row(splits[mark])), ""
        )
        if not mark or any(self._rank(trimmed(other.cells(mark)))[0] > 1 for other in self.above):
            return None
        cells = trimmed(splits[mark])
        self.unheaded.append((line, mark))
        is_note = (len(cells) <= 2 and not _is_datum(cells[0])) or not any(map(is_numeric, cells))
        if len(self.unheaded) >= _PATIENCE:
            return self.finish()
        return None if is_note or self.above else self._without_header(line, mark)

    def _under_first_line(self, row: _Line) -> Opening:
        header = self.above[0]
        mark = max(self._delimiters(), key=lambda mark: len(header.cells(mark)))
        return Opening(mark, trimmed(header.cells(mark)), row.cells(mark), header.end)

    def _under_header(self, row: list[str], delimiter: str) -> Opening | None:
        best: tuple[tuple[int, int], _Line, list[str]] | None = None
        for line in self.above:
            names = trimmed(line.cells(delimiter))
            if not self._is_header(names) or not len(trimmed(row)) <= len(names) <= len(row):
                continue
            rank = self._rank(names)
            # Notes above a table come as `Site,Hull` over `Interval,60`.
            if len(names) == 2 and not _is_datum(row[0]) and not self._is_known(names[1]):
                continue
            if len(names) == 1 and not rank[0] and line is not self.above[-1]:
                continue
            if best is None or rank > best[0] or (rank == best[0] and line.start > best[1].end):
                best = rank, line, names
        if best is None:
            return None
        _, line, names = best
        if len(names) == 1 and any(is_usual(cell) for cell in re.split("[\t;|,]", names[0])[1:]):
            return None
        return Opening(delimiter, names, row, self._past_units(line, delimiter))

    def _past_units(self, header: _Line, delimiter: str) -> int:
        below = next((line for line in self.above if line.start == header.end), None)
        cells = below.cells(delimiter) if below else []
        is_units = len(cells) > 1 and not self._is_row(cells) and _UNIT_FIRST.fullmatch(cells[0])
        return below.end if below and is_units else header.end

    def _without_header(self, line: _Line, delimiter: str) -> Opening:
        pair = re.fullmatch(r"\s*(-?\d+),\d+\s*", line.text)
        if pair and not self.given and not is_recent_epoch(pair[1]):
            if self.decimal is None:
                raise AmbiguityError(
                    "syntax",
                    f"{quoted(line.text)} could be one number or two; "
                    "give --decimal comma or --delimiter ,",
                )
            delimiter = ";" if self.decimal == "comma" else delimiter
        return Opening(delimiter, None, line.cells(delimiter), line.start)

    def _is_known(self, name: str) -> bool:
        return len(name) <= limits.MAX_NAME_LENGTH and (
            is_usual(name) or keyword(name) in self.named
        )

    def _rank(self, names: Iterable[str]) -> tuple[int, int]:
        filled = [name for name in names if name]
        return sum(map(self._is_known, filled)), len(filled)

    def _is_header(self, names: Sequence[str]) -> bool:
        return bool(names) and (not self._is_row(names) if self.header is None else self.header)

    def _is_row(self, cells: Sequence[str]) -> bool:
        if any(is_date(cell) or is_time_of_day(cell) for cell in cells):
            return True
        numbers = sum(is_numeric(cell) and any(map(str.isdigit, cell)) for cell in cells)
        if not numbers:
            no_units = len(cells) > 1 and set(trimmed(cells)) <= {"", "-"}
            return bool(trimmed(cells)) and all(map(is_numeric, cells)) and not no_units
        # `time,101,102` is a header whose sensors have numbers for names.
        return keyword(cells[0]) not in ("time", "timestamp", "datetime", "date", "ts")


def _is_datum(cell: str) -> bool:
    return (is_numeric(cell) and not is_missing(cell)) or is_date(cell) or is_time_of_day(cell)
