"""Gathering readings and rejects into a batch."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from monitor.batch import Batch, Floats, Identity, Integers, Position, Reject
from monitor.config.reading import ReadSettings
from monitor.formats.names import Naming
from monitor.formats.times import Moment, to_utc

EXCERPT_BYTES = 500


class Readings(NamedTuple):
    """Readings as columns, with each name held once."""

    code: NDArray[np.uint32]
    """An index into `names`."""
    time: Floats
    local: NDArray[np.bool_]
    value: Floats
    record: Integers
    label: NDArray[np.int8]
    names: pl.Series
    naming: Callable[[int], Naming]
    """How a name was made, given its code."""

    def head(self, count: int) -> "Readings":
        return Readings._make((*(column[:count] for column in self[:6]), self.names, self.naming))


COLUMN_TYPES = (np.uint32, np.float64, np.bool_, np.float64, np.int64, np.int8)


class Collector:
    """Takes readings one by one or in columns, and puts them in the order of their records."""

    def __init__(self, settings: ReadSettings, locate: Callable[[int], Position]) -> None:
        self.settings = settings
        self.locate = locate
        self.parts: list[Readings] = []
        self.rejects: list[Reject] = []
        self._codes: dict[tuple[str, Naming], int] = {}
        self._singles: list[tuple[int, float, bool, float, int, int]] = []

    def add(
        self, name: str, naming: Naming, moment: Moment, value: float, number: int, label: int
    ) -> None:
        code = self._codes.setdefault((name, naming), len(self._codes))
        self._singles.append((code, *moment, value, number, label))

    def reject(self, error: Exception, number: int, record: bytes) -> None:
        reason, detail = error.args
        excerpt = record[:EXCERPT_BYTES].decode(errors="replace")
        self.rejects.append(Reject(reason, detail, self.locate(number), excerpt))

    def batch(self) -> Batch:
        parts = [part for part in self.parts if len(part.code)]
        if self._singles or not parts:
            parts.append(self._single_readings())
        code, time, local, value, record, label, names, naming = _merged(parts)
        if self.settings.timezone != "UTC" and local.any():
            time[local] = to_utc(time[local], self.settings.timezone)

        def identify(reading: int) -> Identity:
            index = int(code[reading])
            return naming(index).identity(names[index])

        return Batch(
            series=names[pl.Series(code)],
            time=time,
            value=value,
            record=record,
            locate=self.locate,
            identify=identify,
            rejects=self.rejects,
            label=label if self.settings.label else None,
        )

    def _single_readings(self) -> Readings:
        cells = zip(*self._singles, strict=True) if self._singles else [()] * len(COLUMN_TYPES)
        columns = [np.array(*column) for column in zip(cells, COLUMN_TYPES, strict=True)]
        names = pl.Series([name for name, _ in self._codes], dtype=pl.String)
        namings = [naming for _, naming in self._codes]
        return Readings._make((*columns, names, namings.__getitem__))


def _merged(parts: Sequence[Readings]) -> Readings:
    if len(parts) == 1:
        return parts[0]
    starts = np.cumsum([0, *(len(part.names) for part in parts)])
    recoded = [
        (part.code + np.uint32(start), *part[1:6])
        for part, start in zip(parts, starts, strict=False)
    ]
    columns = [np.concatenate(column) for column in zip(*recoded, strict=True)]
    record = columns[4]
    if (record[1:] < record[:-1]).any():
        order = np.argsort(record, kind="stable")
        columns = [column[order] for column in columns]
    namings = [part.naming for part in parts]

    def naming(code: int) -> Naming:
        index = int(starts.searchsorted(code, "right")) - 1
        return namings[index](code - int(starts[index]))

    names = pl.concat([part.names for part in parts])
    return Readings._make((*columns, names, naming))
