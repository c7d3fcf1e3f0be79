"""The first records of an input, by which its fields are judged."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache

from msgspec.structs import replace

from monitor.formats.cells.conventions import AmbiguityError
from monitor.formats.cells.times import Times
from monitor.formats.cells.values import Cell, is_missing
from monitor.formats.limits import RecordError
from monitor.formats.records.rows import read_moment

USUAL_ROWS, MOST_ROWS = 2_000, 20_000
CELLS_FOR_A_ROW = 25
"""A sample of wider rows has fewer of them."""
AMPLE = 200

Cells = dict[str, Cell]


class Sample:
    """Reads nothing until it is asked, since most fields are plain from their first cell."""

    def __init__(
        self,
        ahead: Iterable[Cells],
        own: Cells,
        elsewhere: Callable[[], Iterable[Cells]],
        times: Times,
    ) -> None:
        """`own` is the record to be read, which `ahead` usually holds."""
        self._ahead, self._own, self._elsewhere = iter(ahead), own, elsewhere
        self._rows: list[Cells] = []
        self._cells = 0
        self._exhausted = False
        self.asked = False
        # What is tried here settles nothing. Either order of dates shows which rows share a time.
        order = times.conventions.date_order
        self._readers = [
            Times(replace(times.conventions, date_order=each), times.preview)
            for each in (order, order or "dmy")
        ]
        self._moment = lru_cache(None)(self._read_moment)

    def rows(self, count: int = USUAL_ROWS) -> list[Cells]:
        self.asked = True
        while not self._exhausted and len(self._rows) < count:
            if self._cells > count * CELLS_FOR_A_ROW and len(self._rows) >= AMPLE:
                break
            if (row := next(self._ahead, None)) is None:
                self._exhausted = True
            else:
                self._rows.append(row)
                self._cells += len(row)
        return self._rows or [self._own]

    @cached_property
    def elsewhere(self) -> list[Cells]:
        """A few rows from each of many places, in the input's order."""
        known = {tuple(row.values()) for row in self.rows()}
        return [row for row in self._elsewhere() if tuple(row.values()) not in known]

    def filled(self, key: str) -> list[Cell]:
        return [row[key] for row in self.rows() if not is_missing(row.get(key))]

    def seconds(self, rows: Sequence[Cells], keys: Sequence[str]) -> list[float]:
        """The time of each row by these fields, or NaN."""
        return [self._moment(*map(row.get, keys)) for row in rows]

    def _read_moment(self, *cells: Cell) -> float:
        for times in self._readers:
            try:
                return read_moment(cells, times)[0]
            except AmbiguityError:
                continue
            except RecordError:
                break
        return math.nan
