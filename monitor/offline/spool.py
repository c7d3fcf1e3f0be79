"""Records that are read several times, although their source may be a pipe or exceed memory."""

import weakref
from collections.abc import Callable, Iterator
from tempfile import SpooledTemporaryFile, gettempdir
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from monitor.core.errors import MonitorError
from monitor.core.jit import Records

IN_MEMORY = 8 << 20
SMALL = 1 << 20
"""An array of more bytes goes straight to the disk."""
CHUNK = 1 << 18
"""Records read at a time. It is fixed, so that results do not depend on how they were added."""


def _new_file(owner: object, in_memory: int) -> SpooledTemporaryFile[bytes]:
    file = SpooledTemporaryFile(in_memory)  # noqa: SIM115
    weakref.finalize(owner, file.close)
    return file


def _write(file: SpooledTemporaryFile[bytes], values: NDArray[Any]) -> None:
    try:
        if values.nbytes > SMALL:
            file.rollover()
        file.write(values.data)
        file.flush()
    except OSError as error:
        raise MonitorError(
            f"cannot keep working data in {gettempdir()}: {error.strerror}; "
            "set TMPDIR to a folder with more room"
        ) from error


class Column:
    """An array that is seldom needed whole. Each slice of it is a copy."""

    def __init__(self, values: NDArray[Any]) -> None:
        self._dtype, self._length, self._file = values.dtype, len(values), _new_file(self, SMALL)
        _write(self._file, values)

    def is_like(self, other: "Column") -> bool:
        parts = (slice(start, start + CHUNK) for start in range(0, self._length, CHUNK))
        return all(np.array_equal(self[rows], other[rows], equal_nan=True) for rows in parts)

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        start, stop, _ = rows.indices(self._length)
        values = np.empty(stop - start, self._dtype)
        self._file.seek(start * values.itemsize)
        self._file.readinto(values.data)
        return values


class Spool:
    def __init__(self, dtype: np.dtype[np.void]) -> None:
        self._dtype = dtype
        self._sizes: list[int] = []
        self._file = _new_file(self, IN_MEMORY)

    def add(self, **columns: ArrayLike) -> None:
        records = np.empty(np.broadcast(*columns.values()).size, self._dtype)
        for name, column in columns.items():
            records[name] = column
        self._sizes.append(records.nbytes)
        _write(self._file, records)

    def __len__(self) -> int:
        return sum(self._sizes) // self._dtype.itemsize

    def keep(self, choose: Callable[[Records, Records], Records]) -> None:
        """Drop the records that `choose` does not flag, given some and their indices."""
        kept, start, self._sizes = _new_file(self, IN_MEMORY), 0, []
        for chunk in self:
            chosen = chunk[choose(chunk, start + np.arange(len(chunk)))]
            _write(kept, chosen)
            self._sizes.append(chosen.nbytes)
            start += len(chunk)
        self._file.close()
        self._file = kept

    def __iter__(self) -> Iterator[Records]:
        self._file.seek(0)
        while chunk := self._file.read(CHUNK * self._dtype.itemsize):
            yield np.frombuffer(chunk, self._dtype)

    def as_added(self) -> Iterator[Records]:
        self._file.seek(0)
        for size in self._sizes:
            yield np.frombuffer(self._file.read(size), self._dtype)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
