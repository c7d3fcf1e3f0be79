"""From series names to slots, without a Python object for each reading.

Names are known by a 64-bit hash with a random seed. Among 2 million names, the chance that any two
share one is about 1e-7.
"""

import secrets

import numpy as np
import polars as pl
from numpy.typing import NDArray

from monitor.batch import Integers
from monitor.detect.jit import Records, inline, kernel

Hashes = NDArray[np.uint64]
Slots = NDArray[np.int32]

_CELL = np.dtype([("hash", "u8"), ("entry", "i4")])  # `entry` is the slot + 1, or 0 if empty


class NameIndex:
    def __init__(self) -> None:
        self._seed = secrets.randbits(63)
        self._cells = np.zeros(16, _CELL)
        self._count = 0

    def hash(self, names: pl.Series) -> Hashes:
        return names.hash(self._seed).to_numpy()

    def find(self, hashes: Hashes) -> tuple[Slots, int]:
        """Return each name's slot, or -1, and how many are unknown."""
        slots = np.empty(len(hashes), np.int32)
        return slots, _find(self._cells, hashes, slots)

    def add(self, names: list[str], slots: Integers) -> None:
        self._count += len(names)
        if 2 * self._count > len(self._cells):
            filled = self._cells[self._cells["entry"] > 0]
            self._cells = np.zeros(1 << (2 * self._count).bit_length(), _CELL)
            _insert(self._cells, filled)
        cells = np.empty(len(names), _CELL)
        cells["hash"], cells["entry"] = self.hash(pl.Series(names, dtype=pl.String)), slots + 1
        _insert(self._cells, cells)


def first_unknown(hashes: Hashes, slots: Slots) -> Integers:
    """Where each name that `find` did not know first appears, in that order."""
    unknown = np.flatnonzero(slots < 0)
    return unknown[np.sort(np.unique(hashes[unknown], return_index=True)[1])]


@inline
def _probe(cells: Records, key: np.uint64) -> int:
    mask = len(cells) - 1
    at = np.int64(key >> np.uint64(1)) & mask
    while cells[at].entry != 0 and cells[at].hash != key:
        at = (at + 1) & mask
    return int(at)


@kernel
def _find(cells: Records, hashes: Hashes, slots: Slots) -> int:
    unknown = 0
    for index in range(len(hashes)):
        slots[index] = cells[_probe(cells, hashes[index])].entry - 1
        unknown += slots[index] < 0
    return unknown


@kernel
def _insert(cells: Records, new: Records) -> None:
    for index in range(len(new)):
        cell = cells[_probe(cells, new[index].hash)]
        cell.hash, cell.entry = new[index].hash, new[index].entry
