"""Templates: the fixed text of a line that was read, with holes where the next one may differ.

A format marks a line's cells as holes and sorts them into rows as it does any cells. Where each
hole lands tells its role, so no format has to state its rules a second time.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from monitor.core.batch import UNKNOWN
from monitor.formats.cells.times import PER_SECOND
from monitor.formats.cells.values import Cell
from monitor.formats.fast.kernels import tables
from monitor.formats.records.names import RESERVED, Naming
from monitor.formats.records.rows import Converter, Row, name_text

_ORDERS = {None: tables.UNKNOWN_ORDER, "dmy": tables.DAY_FIRST, "mdy": tables.MONTH_FIRST}
_NO_POINT = ord("0")  # no digit can follow a run of digits


class Hole(str):
    """A cell that knows its place in the line, and how its format writes such cells."""

    def __new__(cls, text: str, span: tuple[int, int], stops: str, grammar: int) -> "Hole":
        return super().__new__(cls, text)

    def __init__(self, text: str, span: tuple[int, int], stops: str, grammar: int) -> None:
        self.start, self.end = span
        self.stops = stops
        self.grammar = grammar
        self.kind: int | None = None
        """Given by `template_of`, unless the format has its own idea."""
        self.step = 0


class Marked(NamedTuple):
    line: str
    holes: list[Hole]
    rows: list[Row]


class Step(NamedTuple):
    text: bytes
    kind: int
    grammar: int = tables.FREE
    point: int = _NO_POINT
    order: int = tables.UNKNOWN_ORDER
    stops: int = 0
    per_second: float = 0.0


class Output(NamedTuple):
    """Steps are counted from 1, and 0 stands for none."""

    value: int
    day: int
    time: int
    label: int
    pieces: tuple[tuple[bytes, int], ...]
    naming: Naming
    fields: tuple[tuple[str, str | None], ...]
    """Those in the name, each with its text unless that comes from a hole."""


class Template(NamedTuple):
    steps: tuple[Step, ...]
    outputs: tuple[Output, ...]


def template_of(marked: Marked, converter: Converter) -> Template | None:
    """The template of a line that was read without fault, if the kernel can read its like."""
    conventions = converter.conventions
    if conventions.time_format not in (None, *PER_SECOND) or not marked.rows:
        return None
    if not all(_assign_kinds(row) for row in marked.rows):
        return None
    # A label stays fixed text, so each of its few spellings gets a template of its own.
    labels = {id(row.label) for row in marked.rows}
    if any(hole.kind is not None for hole in marked.holes if id(hole) in labels):
        return None
    steps, place = [], 0
    for hole in marked.holes:
        if id(hole) not in labels:
            steps.append(_step(marked.line[place : hole.start].encode(), hole, converter))
            place, hole.step = hole.end, len(steps)
    steps.append(Step(marked.line[place:].encode(), tables.END))
    outputs = [output for row in marked.rows for output in _outputs(row, converter)]
    return Template(tuple(steps), tuple(outputs))


def _assign_kinds(row: Row) -> bool:
    """Give each of the row's holes its kind. False if one of them would need two."""
    wanted: list[tuple[Cell, Sequence[int]]] = [
        *zip(
            row.time,
            [[tables.TIME]] if len(row.time) == 1 else [[tables.DAY], [tables.CLOCK]],
            strict=False,
        ),
        *((cell, [tables.NAME]) for cell in row.identity.values()),
        *((cell, [tables.VALUE, tables.MISSING]) for cell in row.values),
        *((cell, [tables.TEXT, tables.NOTE, tables.MISSING]) for cell in row.texts),
    ]
    for cell, kinds in wanted:
        if isinstance(cell, Hole):
            cell.kind = kinds[0] if cell.kind is None else cell.kind
            if cell.kind not in kinds:
                return False
            if cell.kind == tables.NAME and len(row.identity) > 1:
                cell.stops += RESERVED
    return True


def _step(text: bytes, hole: Hole, converter: Converter) -> Step:
    conventions = converter.conventions
    unused = tables.ANY if hole.grammar == tables.FREE else tables.VALUE
    mark = {"point": ".", "comma": ",", None: ""}[conventions.decimal]
    mark = "." if hole.grammar != tables.FREE else "" if mark in hole.stops else mark
    return Step(
        text,
        unused if hole.kind is None else hole.kind,
        hole.grammar,
        ord(mark) if mark else _NO_POINT,
        _ORDERS[conventions.date_order],
        tables.stop_mask(hole.stops),
        PER_SECOND.get(conventions.time_format or "", 0.0),
    )


def _outputs(row: Row, converter: Converter) -> Iterator[Output]:
    day, time = [0, 0, *map(_step_of, row.time)][-2:]
    label = converter.labels.parse(row.label) if converter.labels else UNKNOWN
    namings, pieces, fields = row.namings(), [], []
    for text, field in namings[0].parts():
        cell = row.identity[field]
        fields.append((field, fixed := None if isinstance(cell, Hole) else name_text(cell)))
        pieces.append(((text + namings[0].escaped(fixed or "")).encode(), _step_of(cell)))
    for naming, value in zip(namings, row.values, strict=True):
        name = (*pieces, (naming.ending.encode(), 0))
        yield Output(_step_of(value), day, time, label, name, naming, tuple(fields))


def _step_of(cell: Cell) -> int:
    return cell.step if isinstance(cell, Hole) else 0
