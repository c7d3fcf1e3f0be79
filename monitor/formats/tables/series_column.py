"""Finding the column that names the series, where its header is not a usual one."""

import csv
from collections.abc import Sequence
from itertools import islice

from monitor.formats.records.roles import Roles

SAMPLE_ROWS = 20_000
FEWEST_ROWS = 10
MOST_TIMES = 0.6
"""Distinct times, as a share of rows, below which several sensors must be sharing each."""
FEWEST_PAIRS = 0.95
FEWEST_ROWS_A_SERIES = 3


def find_series_column(
    start: str, delimiter: str, width: int, roles: Roles, candidates: Sequence[int]
) -> int | None:
    """The candidate whose values recur, and tell apart the rows of `start` that share a time."""
    lines = (line for line in start.splitlines() if len(line) < csv.field_size_limit())
    cells = (next(csv.reader([line], delimiter=delimiter), []) for line in lines)
    rows = [row for row in islice(cells, SAMPLE_ROWS) if len(row) >= width][1:]
    times = [tuple(row[index] for index in roles.time) for row in rows]
    if len(rows) < FEWEST_ROWS or len(set(times)) > MOST_TIMES * len(rows):
        return None
    for index in candidates:
        names = [row[index].strip() for row in rows]
        recurs = FEWEST_ROWS_A_SERIES * len(set(names)) <= len(rows)
        if recurs and len(set(zip(times, names, strict=True))) >= FEWEST_PAIRS * len(rows):
            return index
    return None
