"""Users' text, counts and tables, made fit for a log, a terminal or a report."""

import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

WIDEST_CELL = 48
_FIGURE = re.compile(r"([-+−]?\d.{0,24}|[-–])?")
RESERVED = "\\,={}"
_ESCAPES = str.maketrans({mark: "\\" + mark for mark in RESERVED})


def escaped_in_name(text: str) -> str:
    """For a label or its value in a name such as `load{site=a}`."""
    return text.translate(_ESCAPES)


def printable(text: str) -> str:
    r"""Escape what could end a line or command a terminal.

    >>> print(printable("pümp\n\x1b[2J"))
    pümp\n\x1b[2J
    """
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def quoted_if_escaped(text: str) -> str:
    r"""As `printable`, for a name among other words.

    >>> print(quoted_if_escaped("pump"), quoted_if_escaped("fan\n2"))
    pump 'fan\n2'
    """
    return text if text.isprintable() else repr(text)


def shortened(text: str, limit: int) -> str:
    """The text without its middle if it is too long, and with control characters spelled out."""
    shown, half = quoted_if_escaped(text), limit // 2
    return shown if len(shown) <= limit else f"{shown[: half - 3]}...{shown[-half:]}"


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "file"), counted(2000, "file"), counted(2, "series")
    ('1 file', '2,000 files', '2 series')
    """
    return f"{count:,} {noun}{'' if count == 1 or noun.endswith('s') else 's'}"


class Table(NamedTuple):
    """Cells are plain text, already formatted. A report shows the first rows of a long table."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


def text_table(table: Table, shorten: bool = True) -> str:
    """rich lays out a table a hundred times slower, and `state list` has a row for each series.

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
