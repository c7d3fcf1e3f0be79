"""Finding a table's delimiter and header among its first lines."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from monitor.config.reading import ReadSettings
from monitor.formats import limits
from monitor.formats.cells.conventions import AmbiguityError
from monitor.formats.cells.times import (
    is_date,
    is_moment,
    is_recent_epoch,
    is_time_of_day,
    offset_in,
)
from monitor.formats.cells.values import is_number, is_numeric, is_text, split_unit
from monitor.formats.limits import RecordError, quoted
from monitor.formats.records.vocabulary import is_usual, keyword
from monitor.formats.tables.dialect import split, trimmed

MAX_LINES_ABOVE = 100
ANNOTATION = re.compile(r"#(group|datatype|default|constant)\b[ ,]")
"""Of InfluxDB's annotated CSV."""
_DELIMITERS = "\t;|,"
_UNIT_FIRST = re.compile(r"(?i)\s*(?:[(\[].*[)\]]|-|s|ms|sec|utc|[dmy]{2,4}[-./][dmy].*)?\s*")
_ZONE_NOTE = re.compile(r"(?i)time ?zone|utc.?offset|offset from|times? (?:are |is )?in\b")
_PATIENCE = 8
"""Lines such as `pump,21.5` are taken for data, not notes above a header, after this many."""
_ROWS_TO_CONFIRM = 20


class Opening(NamedTuple):
    delimiter: str
    header: list[str] | None
    first_row: list[str] | None
    skipped: int
    """The number of lines before the rows."""
    notes: Sequence[str] = ()
    """Those lines, but for the header."""
    is_sure: bool = False
    """Many rows like the first follow it."""

    @property
    def east(self) -> int | None:
        """The offset from UTC that a note gives."""
        offsets = (offset_in(note) for note in self.notes if _ZONE_NOTE.search(note))
        return next((each for each in offsets if each is not None), None)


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
        named = (
            settings.time,
            settings.label,
            settings.label_key,
            *settings.series,
            *settings.value,
        )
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
            len(names := trimmed(line.cells(delimiter))) == width and not self.is_row(names)
            for line in self.above
        )
        return not headed and len(trimmed(cells)) <= width <= len(cells) and self.is_row(cells)

    def among(self, lines: Iterable[str]) -> Opening | None:
        """Search the lines of a table that is complete."""
        listed = list(islice(lines, 100 * MAX_LINES_ABOVE))
        return self.confirmed(
            next(filter(None, map(self.take, listed)), None) or self.finish(), listed
        )

    def confirmed(self, guess: Opening | None, lines: Sequence[str]) -> Opening | None:
        """A logger's notes can pass for a table. If no rows like them follow, look further."""
        if self.header is not None or (guess and self._holds(guess, lines)):
            return guess
        self.above = []
        for number, text in enumerate(lines[: 3 * MAX_LINES_ABOVE]):
            line = _Line(text, number, number + 1)
            for mark in self._delimiters() if not text.startswith("#") else ():
                cells = line.cells(mark)
                starts = len(cells) > 1 and self.is_row(cells) and self._run(lines[number:], mark)
                if starts and (found := self._under_header(cells, mark, is_sure=True)):
                    return found
            if text.strip(_DELIMITERS + ' "'):
                self.above.append(line)
        return guess

    def _holds(self, guess: Opening, lines: Sequence[str]) -> bool:
        row = guess.first_row
        if row is None:
            return False
        timed = _time_column(row) is not None and any(map(is_number, row))
        if guess.header and self._rank(guess.header)[0] >= 2 - timed:
            return True
        if not guess.header and guess.skipped:
            return False
        return self._run(lines[guess.skipped :], guess.delimiter, fewest=1)

    def _run(self, lines: Sequence[str], delimiter: str, fewest: int = 3) -> bool:
        """Whether the lines start with rows that are like each other."""
        filled = (text for text in lines if text.strip(_DELIMITERS + ' "'))
        rows = [_Line(text, 0, 0).cells(delimiter) for text in islice(filled, _ROWS_TO_CONFIRM)]
        shapes = [self.is_row(cells) and (len(cells), _time_column(cells)) for cells in rows]
        alike = [bool(shape) and shape == shapes[0] for shape in shapes]
        return len(rows) >= fewest and all(alike[:3]) and sum(alike) >= 0.7 * len(alike)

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
            if self.is_row(splits[mark]) and (opening := self._under_header(splits[mark], mark)):
                return opening
        mark = next(
            (mark for mark in marks or [self.given or ";"] if self.is_row(splits[mark])), ""
        )
        if not mark or any(self._rank(trimmed(other.cells(mark)))[0] > 1 for other in self.above):
            return None
        cells = trimmed(splits[mark])
        self.unheaded.append((line, mark))
        is_note = (len(cells) <= 2 and not _is_datum(cells[0])) or not any(map(is_numeric, cells))
        is_note |= sum(map(is_text, cells)) > 2 and _time_column(cells) is None
        if len(self.unheaded) >= _PATIENCE:
            return self.finish()
        return None if is_note or self.above else self._without_header(line, mark)

    def _under_first_line(self, row: _Line) -> Opening:
        header = self.above[0]
        mark = max(self._delimiters(), key=lambda mark: len(header.cells(mark)))
        return Opening(mark, trimmed(header.cells(mark)), row.cells(mark), header.end)

    def _under_header(
        self, row: list[str], delimiter: str, is_sure: bool = False
    ) -> Opening | None:
        """If the rows are sure, their last columns may be left off, as some loggers do."""
        best: tuple[tuple[int, int], _Line, list[str]] | None = None
        for line in self.above:
            names = trimmed(line.cells(delimiter))
            if not self._is_header(names) or ANNOTATION.match(line.text):
                continue
            rank = self._rank(names)
            spare = is_sure and (rank[0] > 0 or line is self.above[-1])
            if not len(trimmed(row)) <= len(names) <= len(row) * (1 + spare):
                continue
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
        below = self._rows_of_header(line, delimiter, _time_column(row))
        beside = [other for other in self.above if other.end == line.start] + below[:1]
        for other in beside:
            names = _qualified(names, other.cells(delimiter))
        end = below[-1].end if below else line.end
        notes = [other.text for other in self.above if other.end <= end and other is not line]
        return Opening(delimiter, names, row, end, notes, is_sure)

    def _rows_of_header(self, header: _Line, delimiter: str, time: int | None) -> list[_Line]:
        """Those right under the names, which give units and the like."""
        below: list[_Line] = []
        for line in self.above:
            if line.start == (below[-1] if below else header).end:
                cells = line.cells(delimiter)
                untimed = time is not None and _time_column(cells) is None
                wordy = 2 * sum(map(is_number, cells)) < len(cells) - 1 or not self.is_row(cells)
                units = cells and _UNIT_FIRST.fullmatch(cells[0]) and not self.is_row(cells)
                if len(cells) > 1 and ((untimed and wordy) or units) and len(below) < 6:
                    below.append(line)
        return below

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
        return bool(names) and (not self.is_row(names) if self.header is None else self.header)

    def is_row(self, cells: Sequence[str]) -> bool:
        if any(map(_is_written_time, cells)):
            return True
        numbers = sum(is_numeric(cell) and any(map(str.isdigit, cell)) for cell in cells)
        numbers += len(cells) < 3 and any(" " in cell and _has_unit(cell) for cell in cells)
        if not numbers:
            no_units = len(cells) > 1 and set(trimmed(cells)) <= {"", "-"}
            return bool(trimmed(cells)) and all(map(is_numeric, cells)) and not no_units
        # `time,101,102` is a header whose sensors have numbers for names.
        return keyword(cells[0]) not in ("time", "timestamp", "datetime", "date", "ts")


def _is_written_time(cell: str) -> bool:
    return is_date(cell) or is_time_of_day(cell) or is_moment(cell)


def _has_unit(cell: str) -> bool:
    return split_unit(cell)[1] != "{}"


def _is_datum(cell: str) -> bool:
    return is_number(cell) or _is_written_time(cell)


def _time_column(cells: Sequence[str]) -> int | None:
    times = (
        at for at, cell in enumerate(cells[:20]) if _is_written_time(cell) or is_recent_epoch(cell)
    )
    return next(times, None)


def _qualified(names: list[str], groups: Sequence[str]) -> list[str]:
    """Tell repeated names apart by another row of the header, whose cells may span columns."""
    counts = Counter(names)
    spanned = trimmed(groups)
    for at in range(1, len(spanned)):
        spanned[at] = spanned[at] or spanned[at - 1]
    spanned += spanned[-1:] * len(names)
    if len(set(spanned)) < 2:
        return names
    return [
        f"{group} {name}" if name and group and counts[name] > 1 else name
        for name, group in zip(names, spanned, strict=False)
    ]
