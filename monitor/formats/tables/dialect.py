"""Cutting a table's line into cells."""

import re
from collections.abc import Sequence
from functools import cache

from monitor.formats import limits
from monitor.formats.limits import RecordError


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


def find_cells(line: str, delimiter: str, place: int = 0) -> list[re.Match[str]]:
    cells, match = [], _cell_pattern(delimiter).match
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
