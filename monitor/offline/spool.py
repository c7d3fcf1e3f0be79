"""Records that are read several times, although their source may be a pipe or exceed memory."""

from collections.abc import Iterator
from tempfile import SpooledTemporaryFile, gettempdir
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from monitor.core.errors import MonitorError
from monitor.core.jit import Records

IN_MEMORY = 32 << 20
CHUNK = 1 << 18
"""Records read at a time. It is fixed, so that results do not depend on how they were added."""


class Spool:
    def __init__(self, dtype: np.dtype[np.void]) -> None:
        self._dtype = dtype
        self._sizes: list[int] = []
        self._file = SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115

    def add(self, **columns: ArrayLike) -> None:
        records = np.empty(np.broadcast(*columns.values()).size, self._dtype)
        for name, column in columns.items():
            records[name] = column
        self._sizes.append(records.nbytes)
        try:
            self._file.write(records.data)
            self._file.flush()
        except OSError as error:
            raise MonitorError(
                f"cannot keep working data in {gettempdir()}: {error.strerror}; "
                "set TMPDIR to a folder with more room"
            ) from error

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
