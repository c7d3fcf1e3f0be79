"""Tables of text, for a terminal or a report."""

import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from monitor.core.text import printable, shortened

WIDEST_CELL = 48
_FIGURE = re.compile(r"([-+−]?\d.{0,24}|[-–])?")


class Table(NamedTuple):
    """Cells are plain text, already formatted. A report shows the first rows of a long table."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


def text_table(table: Table, shorten: bool = True) -> str:
    """
    >>> print(text_table(Table("", ["Series", "Alerts"], [["pump", "12"], ["fan", "3"]])))
    Series  Alerts
    pump        12
    fan          3
    """
    shown = partial(shortened, limit=WIDEST_CELL) if shorten else printable
    lines = [[shown(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [min(max(map(len, column)), WIDEST_CELL) for column in zip(*lines, strict=True)]
    pads = [str.rjust if figures else str.ljust for figures in columns_of_figures(table)]
    padded = [
        "  ".join(pad(cell, width) for cell, pad, width in zip(line, pads, widths, strict=True))
        for line in lines
    ]
    return "\n".join(filter(None, [*map(str.rstrip, padded), table.note]))


def columns_of_figures(table: Table) -> list[bool]:
    """Which columns line up on the right. The first names its row, and never does."""
    return [
        index > 0 and all(_FIGURE.fullmatch(row[index]) for row in table.rows)
        for index in range(len(table.header))
    ]
