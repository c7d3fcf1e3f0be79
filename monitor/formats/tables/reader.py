"""The rows of a CSV or TSV table, once its header is known."""

import re
from collections.abc import Sequence

import msgspec

from monitor.config.reading import ReadSettings
from monitor.formats import limits
from monitor.formats.cells.holes import Escapes, Grammar, Hole, Style
from monitor.formats.cells.times import is_date, is_moment, is_recent_epoch, is_time_of_day
from monitor.formats.cells.values import is_numeric
from monitor.formats.limits import RecordError
from monitor.formats.records.rows import Record, name_text
from monitor.formats.records.vocabulary import TIME_NAMES, is_usual, keyword
from monitor.formats.tables.annotated import FluxTable, is_flux
from monitor.formats.tables.dialect import find_cells, split, trimmed
from monitor.formats.tables.header import ANNOTATION, Opening

_TOTALS = ("total", "totals", "sum", "grand total", "average", "mean")
_QUOTED = Style(Grammar.FREE, '"', "", Escapes.DOUBLED)
_ABSENT = Style(barred="".join(map(chr, range(32, 128))))


class Layout(msgspec.Struct, omit_defaults=True):
    delimiter: str
    names: list[str]
    absent: int = 0
    """How many of the last columns the rows may leave off."""
    annotations: list[str] = []


def lay_out(opening: Opening, settings: ReadSettings) -> Layout:
    first = [cell.strip() for cell in opening.first_row or ()]
    names = header_names(opening.header) if opening.header else _invented_names(first, settings)
    absent = max(len(names) - len(first), 0) if opening.is_sure else 0
    return Layout(opening.delimiter, names, absent, list(filter(ANNOTATION.match, opening.notes)))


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


class TableSyntax:
    def __init__(self, layout: Layout, settings: ReadSettings) -> None:
        self.layout = layout
        self._paths = tuple((name,) for name in layout.names)
        chosen = settings.series or settings.value or settings.time
        self._flux = (
            FluxTable(layout.names, layout.annotations)
            if is_flux(layout.names, layout.annotations) and not chosen
            else None
        )
        self._bare = Style(Grammar.FREE, layout.delimiter, '"')
        self._identity = hash((layout.delimiter, *layout.names, *layout.annotations))
        self._has_number = re.compile(rf'(?:^|{re.escape(layout.delimiter)})[ "]*[-+]?\d').search
        self._keywords = set(map(keyword, filter(None, layout.names)))

    def records(self, line: bytes) -> list[Record]:
        layout = self.layout
        cells = split(limits.decode(line), layout.delimiter)
        width = len(layout.names)
        if not cells[0].strip() and not trimmed(cells) and (width > 1 or b'"' not in line):
            return []
        if len(cells) != width:
            if len(cells) < width - layout.absent or trimmed(cells[width:]):
                raise RecordError("columns", f"{len(cells)} cells in a table of {width} columns")
            cells = (cells + [""] * layout.absent)[:width]
        return [self.record(cells)]

    def record(self, cells: Sequence[str]) -> Record:
        if self._flux:
            return self._flux.record(cells)
        return Record(self._paths, cells, is_table=True)

    def marked(self, line: str, start: int, end: int) -> tuple[list[Hole], list[Record]]:
        layout, holes = self.layout, []
        if layout.delimiter not in ",;\t|":
            raise RecordError("syntax", "the kernel takes this delimiter for part of a cell")
        cells = find_cells(line[:end], layout.delimiter, start)[: len(layout.names)]
        for at, cell in enumerate(cells):
            if cell[1] is None:
                holes.append(Hole(cell[2], cell.span(2), ("", self._identity, at), self._bare))
            else:
                text, place = cell[1].replace('""', '"'), ("quoted", self._identity, at)
                holes.append(Hole(text, cell.span(1), place, _QUOTED))
        for at in range(len(holes), len(layout.names)):
            holes.append(Hole("", (end, end), ("absent", self._identity, at), _ABSENT))
        return holes, [self.record(holes)]

    def is_units(self, line: bytes) -> bool:
        """Whether a line right under a header is a further row of it."""
        text = line.decode(errors="replace")
        timed = not self._keywords.isdisjoint(TIME_NAMES)
        return (
            timed
            and self.layout.delimiter in text
            and not re.search(r"\d\d", text)
            and not self._has_number(text)
        )

    def header_in(self, line: bytes, after_gap: bool) -> list[str] | None:
        """The names on a line that repeats the header, or starts another table."""
        text = line.decode(errors="replace")
        if self._has_number(text) and not text.lstrip('"').startswith(self.layout.names[0] or "\n"):
            return None
        try:
            cells = trimmed(split(text, self.layout.delimiter))
        except RecordError:
            return None
        if not cells or (names := header_names(cells)) == self.layout.names:
            return (cells and names) or None
        if self.layout.names[0] and not names[0]:
            return None
        numbered = keyword(names[0]) in TIME_NAMES and keyword(names[0]) in self._keywords
        if any(is_moment(name) or is_date(name) or is_time_of_day(name) for name in names):
            return None
        if len(names) < 2 or (any(name and is_numeric(name) for name in names) and not numbered):
            return None
        keywords = set(map(keyword, filter(None, names)))
        known = keywords & self._keywords or not keywords.isdisjoint(TIME_NAMES)
        return (
            names
            if known
            or (
                after_gap and (len(names) > 2 or any(map(is_usual, names)) or len(self._paths) == 2)
            )
            else None
        )


def is_total(record: Record) -> bool:
    return record.is_table and str(record.cells[0]).strip().lower() in _TOTALS
