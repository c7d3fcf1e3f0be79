"""The templates of one input, packed for the kernel, and the names that it has met."""

import secrets
import unicodedata
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from monitor.formats.fast.kernels import tables
from monitor.formats.fast.kernels.scanning import EDGE, scan
from monitor.formats.fast.templates import Output, Template
from monitor.formats.records.collector import COLUMN_TYPES, Origin, Readings

MAX_TEMPLATES = 128
MAX_STEPS = 50_000
FEWEST_NAMES, MOST_NAMES = 1 << 11, 1 << 15
_BYTES_FOR_A_NAME = 64
_EDGE = bytes([EDGE])
_MOST_READINGS = 1 << 19


class Run(NamedTuple):
    readings: Readings
    misses: list[list[int]]
    place: int
    number: int


class Matcher:
    def __init__(self) -> None:
        self.known: set[Template] = set()
        self._templates = np.zeros(0, tables.TEMPLATE)
        self._steps = np.zeros(1, tables.STEP)
        self._outputs = np.zeros(0, tables.OUTPUT)
        self._pieces = np.zeros(0, tables.PIECE)
        self._fixed = bytearray()
        self._made: list[Output] = []
        self._cursor = np.zeros(1, tables.CURSOR)
        self._seed = secrets.randbits(63)
        self._template = 0
        self._overflowed = False
        self._readings_per_byte = 0.0
        self._names: pl.Series
        self._spelt: bytes
        self._forget_names(FEWEST_NAMES)

    @property
    def is_full(self) -> bool:
        sizes = len(self._steps), len(self._pieces) // 8, len(self._fixed) // 128
        return len(self.known) >= MAX_TEMPLATES or max(sizes) > MAX_STEPS

    def add(self, template: Template, line_length: int) -> None:
        self.known.add(template)
        self._readings_per_byte = max(self._readings_per_byte, len(template.outputs) / line_length)
        before = len(self._steps) - 1

        def placed(step: int) -> int:
            return step + before if step else 0

        outputs, pieces = [], list[tuple[int, int, int]]()
        for output in template.outputs:
            first = len(self._pieces) + len(pieces)
            pieces += [(*self._stored(text), placed(step)) for text, step in output.pieces]
            steps = map(placed, (output.value, output.day, output.time))
            outputs.append((*steps, output.label, first, first + len(output.pieces)))
            self._made.append(output)
        span = len(self._outputs), len(self._outputs) + len(outputs)
        self._templates = _extended(self._templates, [(before + 1, *span)])
        self._steps = _extended(
            self._steps, [(*self._stored(s.text), *s[1:]) for s in template.steps]
        )
        self._outputs = _extended(self._outputs, outputs)
        self._pieces = _extended(self._pieces, pieces)
        self._program = (
            *(self._templates, self._steps, self._outputs, self._pieces),
            np.array(self._fixed, np.uint8),
            np.zeros(len(self._steps), tables.FOUND),
        )

    def run(self, text: bytes, place: int, number: int, most_misses: int, is_utf8: bool) -> Run:
        """Read lines from `place` on. Call again from where it stops, until the text is used up."""
        expected = int((len(text) - place) * self._readings_per_byte * 1.25)
        room = min(expected, _MOST_READINGS) + len(self._outputs)
        columns: list[Any] = [np.empty(room, kind) for kind in COLUMN_TYPES]
        misses = np.empty((most_misses, 5), np.int64)
        stops = 0 if is_utf8 else tables.NOT_ASCII
        known = len(self._names)
        self._cursor[0] = place, number, 0, 0, self._template, known, 0, stops, self._seed, False
        scan(
            np.frombuffer(text, np.uint8),
            self._cursor,
            *self._program,
            *(self._slots, self._new_names, self._origins),
            misses,
            *columns,
        )
        place, number, count, missed, self._template, _, size, *_, full = self._cursor.item(0)
        if size:
            self._add_names(self._new_names[:size].tobytes())
        # A view would keep all the room alive, however little of it was used.
        columns = [
            column[:count] if 4 * count > room else column[:count].copy() for column in columns
        ]
        origins, lines = self._origins, cache(partial(self._spelt.split, b"\n"))
        origin = partial(_origin, self._made, origins, lines)
        readings = Readings._make((*columns, self._names, origin))
        if full:
            # Where even the largest table overflows, a small one does as well, and stays in cache.
            self._overflowed |= len(origins) >= MOST_NAMES
            self._forget_names(4 * (FEWEST_NAMES if self._overflowed else len(origins)))
        return Run(readings, misses[:missed].tolist(), place, number)

    def _stored(self, text: bytes) -> tuple[int, int]:
        self._fixed += text
        return len(self._fixed) - len(text), len(self._fixed)

    def _add_names(self, spelt: bytes) -> None:
        self._spelt += spelt
        lines = spelt[:-1].replace(_EDGE, b"").decode()
        names = pl.Series(unicodedata.normalize("NFC", lines).split("\n"), dtype=pl.String)
        self._names = self._names.clone().append(names).rechunk()

    def _forget_names(self, room: int) -> None:
        self._slots = np.zeros(2 * room, tables.SLOT)
        self._origins = np.empty(room, np.int32)
        self._new_names = np.empty(room * _BYTES_FOR_A_NAME, np.uint8)
        self._names, self._spelt = pl.Series([], dtype=pl.String), b""


def _origin(made: list[Output], by: Any, lines: Callable[[], list[bytes]], code: int) -> Origin:
    output, holes = made[by[code]], iter(lines()[code].split(_EDGE)[1::2])
    return output.naming, {
        field: unicodedata.normalize("NFC", next(holes).decode()) if text is None else text
        for field, text in output.fields
    }


def _extended(records: Any, rows: list[Any]) -> Any:
    return np.concatenate([records, np.array(rows, records.dtype)], dtype=records.dtype)
