"""Cells that know their place in a line, from which the compiled reader learns the line's shape.

A format marks a line's cells as holes, and sorts them into rows as it does any cells. Where each
hole lands tells its role, so no rule is stated a second time.
"""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from monitor.formats.cells.values import Cell


class Kind(IntEnum):
    """What a hole must hold. The first five hold nothing, and mark a place."""

    BRANCH = 0
    END = 1
    MARK = 2
    """Passing it is part of the line's shape."""
    OPEN = 3
    """A row starts, which inherits the cells around it."""
    CLOSE = 4
    """With the grammar `WORD`, the row must give a reading."""
    NAME = 5
    TIME = 6
    EPOCH = 7
    PIN = 8
    """One of a few texts, each of which is learned by itself: a label, a flag, a key."""
    VALUE = 9
    NUMBER = 10
    MISSING = 11
    NOTE = 12
    """Anything but a plain number."""
    ANY = 13


class Grammar(IntEnum):
    FREE = 0
    """Text, which may be padded or empty."""
    WORD = 1
    JSON = 2
    """A bare scalar."""
    WHOLE = 3
    BASE64 = 4
    """A whole number in two's complement, which has `scale` decimals."""


class Escapes(IntEnum):
    NONE = 0
    JSON = 1
    DOUBLED = 2
    """A quote, as in CSV."""
    INFLUX = 3
    PROMETHEUS = 4


class Style(NamedTuple):
    """How a format writes a cell. Control characters end any, unless they are `barred`."""

    grammar: Grammar = Grammar.FREE
    ends: str = ""
    barred: str = ""
    escapes: Escapes = Escapes.NONE
    suffix: str = ""
    """What follows a number, as the `i` of line protocol's `900i`."""
    scale: int = 0


Place = tuple[str | int | None, ...]
"""How a hole is written, and then its path. What may follow a hole depends on its place alone."""

CellMaker = Callable[..., Cell]
"""Takes what a `Hole` takes."""


class Hole(str):
    def __new__(cls, cell: Cell, *_: object) -> "Hole":
        return super().__new__(cls, "" if cell is None else cell)

    def __init__(
        self,
        cell: Cell,
        span: tuple[int, int],
        place: Place,
        style: Style = Style(),  # noqa: B008
        kind: Kind | None = None,
    ) -> None:
        self.cell = cell
        self.start, self.end = span
        self.place, self.style, self.kind = place, style, kind
        self.decisive = False
        """Whether its presence may change how the other cells are read."""


def mark(kind: Kind, at: int, place: Place, grammar: Grammar = Grammar.FREE) -> Hole:
    return Hole(None, (at, at), place, Style(grammar), kind)


def pinned(cell: Cell) -> Cell:
    """The cell itself, for code whose choices depend on what it holds."""
    if not isinstance(cell, Hole):
        return cell
    cell.kind = Kind.PIN
    return cell.cell


def plain(cell: Cell) -> Cell:
    return cell.cell if isinstance(cell, Hole) else cell


def decisive(cell: Cell) -> Cell:
    """For code whose choices depend on whether the cell is there."""
    if isinstance(cell, Hole):
        cell.decisive = True
    return cell
