"""What a text format provides."""

from typing import Protocol

from monitor.formats import limits
from monitor.formats.cells.holes import CellMaker, Hole, Kind, Place, Style
from monitor.formats.cells.values import Cell
from monitor.formats.records.rows import Record


class Syntax(Protocol):
    def records(self, line: bytes) -> list[Record]:
        """None for a comment. Raises `RecordError`."""

    def marked(self, line: str, start: int, end: int) -> tuple[list[Hole], list[Record]]:
        """The same for a part of some text, with its cells as holes, which are listed in order."""


class LineSyntax:
    """For a format whose one parser can make either kind of cell."""

    def parse(self, line: str, start: int, end: int, cell: CellMaker) -> list[Record]:
        raise NotImplementedError

    def records(self, line: bytes) -> list[Record]:
        text = limits.decode(line)
        return self.parse(text, 0, len(text), lambda cell, *_: cell)

    def marked(self, line: str, start: int, end: int) -> tuple[list[Hole], list[Record]]:
        holes: list[Hole] = []

        def hole(
            cell: Cell, span: tuple[int, int], place: Place, style: Style, kind: Kind | None = None
        ) -> Hole:
            holes.append(Hole(cell, span, place, style, kind))
            return holes[-1]

        return holes, self.parse(line, start, end, hole)
