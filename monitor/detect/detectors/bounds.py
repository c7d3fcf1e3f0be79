"""The values that a model's record can hold. Kernels index by some of them, and check nothing."""

import struct
import sys
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from monitor.detect.departure.record import NORMAL, RETURNING
from monitor.detect.detectors.reference.record import CLEAN, LEVEL_COUNT, VOID
from monitor.detect.detectors.window import WINDOW

Range = tuple[float, float]
"""Both ends are included, and NaN is in none."""

FLAG: Range = 0, 1
COUNT: Range = 0, 2**62
FINITE: Range = -sys.float_info.max, sys.float_info.max

CHANNEL_RANGES: dict[str, Range] = {
    "departure.phase": (NORMAL, RETURNING),
    "departure.side": (-1, 1),
    "reference.age": COUNT,
    "reference.origin": FINITE,
    "reference.newest": (0, WINDOW - 1),
    "reference.levels.current": (0, LEVEL_COUNT - 1),
    "reference.levels.chosen": (0, LEVEL_COUNT - 1),
    "reference.seasons.held": (CLEAN, VOID),
}
"""For a record that has a reference and a departure."""

_CODES = {"b1": "B", "u1": "B", "i1": "b", "i4": "i", "i8": "q", "f8": "d"}


class Bounds:
    """`ranges` is by the dotted names of fields. Every boolean field is a `FLAG` besides.

    >>> bounds = Bounds(np.dtype([("count", "u1"), ("is_warm", "?")]), {"count": (0, 9)})
    >>> [bounds.admit(bytes(record)) for record in ([9, 1], [10, 1], [9, 2])]
    [True, False, False]
    """

    def __init__(self, dtype: np.dtype[np.void], ranges: Mapping[str, Range]) -> None:
        self.dtype, self._ranges = dtype, ranges

    def admit(self, records: bytes) -> bool:
        layout, ranges = self._layout
        return all(
            low <= value <= high
            for values in layout.iter_unpack(records)
            for value, (low, high) in zip(values, ranges, strict=True)
        )

    @cached_property
    def _layout(self) -> tuple[struct.Struct, list[Range]]:
        """One `struct` call reads them all, far sooner than numpy would field by field."""
        form, end, ranges = "=", 0, []
        fields = list(_fields(self.dtype, "", 0))
        assert self._ranges.keys() <= {name for name, _, _ in fields}
        for name, kind, offset in fields:
            if found := FLAG if kind.kind == "b" else self._ranges.get(name):
                form += f"{offset - end}x{_CODES[kind.str[1:]]}"
                end = offset + kind.itemsize
                ranges.append(found)
        return struct.Struct(f"{form}{self.dtype.itemsize - end}x"), ranges


def _fields(dtype: np.dtype[Any], path: str, at: int) -> Iterator[tuple[str, np.dtype[Any], int]]:
    """Each field's dotted name, type and offset. An array of plain numbers counts as one field."""
    if not dtype.base.fields:
        yield path, dtype, at
        return
    for start in range(at, at + dtype.itemsize, dtype.base.itemsize):
        for name, (kind, offset, *_) in dtype.base.fields.items():
            yield from _fields(kind, f"{path}.{name}".lstrip("."), start + offset)
