"""What the kernel is to learn from a line that Python has read: its steps, and its readings."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from monitor.core.batch import UNKNOWN
from monitor.formats.cells.holes import Escapes, Grammar, Hole, Kind, Place, plain
from monitor.formats.cells.times import PER_SECOND
from monitor.formats.cells.values import Cell, Numbers, is_missing, split_unit
from monitor.formats.fast.graph import Step
from monitor.formats.fast.kernels.dates import compiled
from monitor.formats.fast.kernels.numbers import NO_MARK
from monitor.formats.fast.kernels.tables import EXCEL_DAYS
from monitor.formats.records.rows import Converter, Row

_CALENDAR = ("%Y", "%m", "%d", "%H", "%N", "%L")
_END: Place = ("end",)


class UnfitError(Exception):
    """The kernel cannot read lines like this one."""


class Marked(NamedTuple):
    line: str
    holes: list[Hole]
    """In the line's order."""
    rows: list[Row]
    converter: Converter


class Reading(NamedTuple):
    row: Row
    at: int
    constant: float | None
    """Its value, if that does not come from its hole."""
    label: int


class Template:
    """`path` has a step for each of `holes`, and one for the line's end."""

    def __init__(self, marked: Marked) -> None:
        self._line, self._converter = marked.line, marked.converter
        self.east = marked.converter.conventions.east
        self.holes = marked.holes
        self._steps: dict[int, Step] = {}
        self.readings = [reading for row in marked.rows for reading in self._readings(row)]
        self.path: list[tuple[bytes, Step]] = []
        place = 0
        for hole in self.holes:
            self.path.append(
                (self._line[place : hole.start].encode(errors="surrogateescape"), self._step(hole))
            )
            place = hole.end
        self.path.append((self._line[place:].encode(), Step(_END, Kind.END)))

    def _readings(self, row: Row) -> Iterator[Reading]:
        converter = self._converter
        row.time = [self._calendar(row.time)] if len(row.time) > 2 else row.time
        for at, cell in enumerate(row.time):
            if not isinstance(cell, Hole):
                raise UnfitError
            if id(cell) not in self._steps:
                self._time(cell, at, row.time)
        for cell in row.identity.values():
            if isinstance(cell, Hole) and cell.kind != Kind.PIN:
                self._require(cell, Kind.NAME)
        if not isinstance(row.label_key, Hole | None):
            raise UnfitError
        label = converter.labels.parse(row.label) if converter.labels else UNKNOWN
        for at, cell in enumerate(row.values):
            if isinstance(cell, Hole) and at < row.inherited:
                cell.decisive = True  # A row can reach only such cells around it.
            is_open = isinstance(cell, Hole) and cell.kind != Kind.PIN and at not in row.bad
            if isinstance(cell, Hole) and is_open and id(cell) not in self._steps:
                self._value(cell, row.units[at] if row.units else ())
            yield Reading(
                row, at, None if is_open else converter.value(row, at, plain(cell)), label
            )

    @staticmethod
    def _require(hole: Hole, kind: Kind) -> None:
        if hole.kind not in (None, kind):
            raise UnfitError
        hole.kind = kind

    def _step(self, hole: Hole) -> Step:
        kind = Kind.ANY if hole.kind is None else hole.kind
        step = self._steps.get(id(hole)) or Step(
            hole.place, kind, hole.style, False, hole.style.suffix.encode(), ord(".")
        )
        is_spelt = Kind.NAME <= kind <= Kind.EPOCH
        if step.kind != kind or (is_spelt and hole.style.grammar == Grammar.BASE64):
            raise UnfitError
        return step._replace(decisive=hole.decisive or Kind.MARK <= kind <= Kind.PIN)

    def _time(self, hole: Hole, at: int, cells: Sequence[Cell]) -> None:
        times = self._converter.times
        form = times.conventions.time_format or ""
        if len(cells) == 2 and "%" in form:
            both = times.pattern(f"{cells[0]} {cells[1]}") or ""
            pattern: str | None = both.partition(" ")[2 * at]
        else:
            pattern = times.pattern(hole)
        if pattern is None and len(cells) == 1:
            self._require(hole, Kind.EPOCH)
            per_second = EXCEL_DAYS if form == "excel" else PER_SECOND.get(form, 0.0)
            point = ord("," if "," in hole else ".")
            step = Step(hole.place, Kind.EPOCH, hole.style, point=point, per_second=per_second)
        elif pattern and (len(cells) == 1 or ("%d" in pattern) != bool(at)):
            self._require(hole, Kind.TIME)
            if hole.style.escapes == Escapes.JSON and "\\/" in self._line[hole.start : hole.end]:
                pattern = pattern.replace("/", "\\/")
            step = Step(hole.place, Kind.TIME, hole.style, pattern=compiled(pattern))
        else:
            raise UnfitError
        self._steps[id(hole)] = step

    def _calendar(self, parts: Sequence[Cell]) -> Hole:
        """One hole for a year, a month, a day and so on that stand side by side in a table."""
        at = {id(hole): index for index, hole in enumerate(self.holes)}
        places = [at.get(id(part), -1) for part in parts]
        first = min(places)
        holes = self.holes[first : first + len(parts)]
        if sorted(places) != list(range(first, first + len(parts))) or first < 0:
            raise UnfitError
        if self._converter.conventions.time_format or any(h.style.grammar for h in holes):
            raise UnfitError
        pattern, place = "", holes[0].start
        for index, hole in enumerate(holes, first):
            between = self._line[place : hole.start].replace("%", "%?")
            pattern, place = pattern + between + _CALENDAR[places.index(index)], hole.end
        whole = Hole("", (holes[0].start, place), holes[-1].place, holes[-1].style, Kind.TIME)
        self.holes[first : first + len(parts)] = [whole]
        self._steps[id(whole)] = Step(
            whole.place, Kind.TIME, whole.style, pattern=compiled(pattern)
        )
        return whole

    def _value(self, hole: Hole, units: Sequence[str]) -> None:
        number, unit = split_unit(hole.cell) if units else (hole.cell, "{}")
        suffix = hole.style.suffix
        if hole.kind == Kind.MISSING or (units and is_missing(hole.cell)):
            kind = Kind.MISSING
        elif unit != "{}":
            # What comes before the number is fixed text, and what follows is as it was written.
            start = self._line.index(str(number), hole.start, hole.end)
            suffix = self._line[start + len(str(number)) : hole.end].rstrip(" ")
            kind, hole.start = Kind.NUMBER, start
        else:
            kind = Kind.NUMBER if units else Kind.VALUE
        self._require(hole, kind)
        point, group = _marks(hole, str(number), self._converter.numbers)
        self._steps[id(hole)] = Step(
            hole.place, kind, hole.style, False, suffix.encode(), point, group
        )


def _marks(hole: Hole, number: str, numbers: Numbers) -> tuple[int, int]:
    """The decimal mark and the thousands mark, as far as the cell could hold them."""
    if hole.style.grammar != Grammar.FREE:
        return ord("."), NO_MARK
    marks = {"point": (".", ","), "comma": (",", "."), None: ("0", "0")}
    point, group = marks[numbers.conventions.decimal]
    group = " " if " " in number.strip() else group
    point, group = (mark if mark not in hole.style.ends else "0" for mark in (point, group))
    return ord(point), ord(group)
