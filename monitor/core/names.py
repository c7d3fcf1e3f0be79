"""From series names to slots, without a Python object for each reading.

Names are known by a 64-bit hash with a random seed. Among 2 million names, the chance that any two
share one is about 1e-7.
"""

import secrets
from collections.abc import Iterator, Sequence
from typing import Any, overload

import numpy as np
import polars as pl
from numpy.typing import NDArray

from monitor.core.batch import Batch, Integers
from monitor.core.jit import Records, inline, kernel

Hashes = NDArray[np.uint64]
Slots = NDArray[np.int32]

_CELL = np.dtype([("hash", "u8"), ("entry", "i4")])  # `entry` is the slot + 1, or 0 if empty


class Names(Sequence[str]):
    """Each slot's name. As Python strings, a million would take 55 MB more."""

    def __init__(self) -> None:
        self._texts = np.zeros(0, np.dtypes.StringDType())

    def __len__(self) -> int:
        return len(self._texts)

    def __copy__(self) -> "Names":
        other = Names()
        other._texts = self._texts.copy()
        return other

    def __iter__(self) -> Iterator[str]:
        return map(self._texts.item, range(len(self)))

    @overload
    def __getitem__(self, at: int) -> str: ...
    @overload
    def __getitem__(self, at: slice | Integers) -> list[str]: ...
    def __getitem__(self, at: Any) -> Any:
        found = self._texts[at]
        return found if isinstance(found, str) else found.tolist()

    def of_metrics(self, metrics: Sequence[str], but: pl.Series) -> Integers:
        """The slots of these metrics' series, `but` those named, with those of their windows."""
        whole, starts = set(metrics), tuple(metric + mark for metric in metrics for mark in "{.")
        names, spared = (self[:], set(but)) if metrics else ([], set())
        slots = [
            at
            for at, name in enumerate(names)
            if (name.startswith(starts) or name in whole)
            and spared.isdisjoint((name, name[: name.rfind("}") + 1] or name.partition(".")[0]))
        ]
        return np.array(slots, np.int64)

    def put(self, slots: Integers, names: list[str] | str) -> None:
        self._texts.resize(max(len(self), int(slots.max(initial=-1)) + 1), refcheck=False)
        self._texts[slots] = names


class NameIndex:
    def __init__(self) -> None:
        self._seed = secrets.randbits(63)
        self._cells = np.zeros(16, _CELL)
        self._count = 0
        self._recent: tuple[pl.Series, Slots] | None = None

    def __len__(self) -> int:
        return self._count

    def _hash(self, names: pl.Series) -> Hashes:
        return names.hash(self._seed).to_numpy()

    def find(self, names: pl.Series) -> Slots:
        """Each name's slot, or -1."""
        slots = np.empty(len(names), np.int32)
        _find(self._cells, self._hash(names), slots)
        return slots

    def find_readings(self, batch: Batch) -> Slots:
        """Each reading's slot, or -1."""
        if batch.code is None:
            return self.find(batch.names)
        if not self._recent or self._recent[0] is not batch.names:
            self._recent = batch.names, self.find(batch.names)
        return self._recent[1].take(batch.code)

    def first_unknown(self, batch: Batch, slots: Slots) -> Integers:
        """The first reading of each series that has no slot, in order."""
        unknown = np.flatnonzero(slots < 0)
        hashes = self._hash(batch.series)[unknown]
        return unknown[np.sort(np.unique(hashes, return_index=True)[1])]

    def add(self, names: list[str], slots: Integers) -> None:
        self._count, self._recent = self._count + len(names), None
        if 2 * self._count > len(self._cells):
            old, self._cells = self._cells, np.zeros(1 << (2 * self._count).bit_length(), _CELL)
            _insert(self._cells, old)
        cells = np.empty(len(names), _CELL)
        cells["hash"], cells["entry"] = self._hash(pl.Series(names, dtype=pl.String)), slots + 1
        _insert(self._cells, cells)


@inline
def _probe(cells: Records, key: np.uint64) -> int:
    mask = len(cells) - 1
    at = np.int64(key >> np.uint64(1)) & mask
    while cells[at].entry != 0 and cells[at].hash != key:
        at = (at + 1) & mask
    return int(at)


@kernel
def _find(cells: Records, hashes: Hashes, slots: Slots) -> None:
    for index in range(len(hashes)):
        slots[index] = cells[_probe(cells, hashes[index])].entry - 1


@kernel
def _insert(cells: Records, new: Records) -> None:
    for index in range(len(new)):
        if new[index].entry != 0:
            cell = cells[_probe(cells, new[index].hash)]
            cell.hash, cell.entry = new[index].hash, new[index].entry
