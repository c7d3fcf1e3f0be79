"""Gathering readings and rejects into a batch."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from monitor.config.reading import ReadSettings
from monitor.core.batch import Batch, Floats, Identity, Integers, Position, Reject
from monitor.formats.cells.times import Moment, to_utc
from monitor.formats.limits import MAX_NAME_LENGTH, name_too_long
from monitor.formats.records.names import Naming

EXCERPT_BYTES = 500

Origin = tuple[Naming, Mapping[str, str]]
"""How a name was made, and from which fields."""


class Readings(NamedTuple):
    """Readings as columns, with each name held once."""

    code: NDArray[np.uint32]
    """An index into `names`."""
    time: Floats
    local: NDArray[np.bool_]
    value: Floats
    record: Integers
    label: NDArray[np.int8]
    label_key: NDArray[np.uint64]
    names: pl.Series
    origin: Callable[[int], Origin]
    """Given the code of a name."""

    def head(self, count: int) -> "Readings":
        return Readings._make(
            (*(column[:count].copy() for column in self[:-2]), self.names, self.origin)
        )


COLUMN_TYPES = (np.uint32, np.float64, np.bool_, np.float64, np.int64, np.int8, np.uint64)
_ROW = np.dtype("u4, f8, ?, i8, i1, u8, i8")


class Collector:
    """Takes readings row by row or in columns, and puts them in the order of their records."""

    def __init__(self, settings: ReadSettings, locate: Callable[[int], Position]) -> None:
        self.settings = settings
        self.locate = locate
        self.parts: list[Readings] = []
        self.rejects: list[Reject] = []
        self._first_codes: dict[tuple[str, int], int] = {}
        self._names: list[str] = []
        self._origins: list[Origin] = []
        self._rows: list[tuple[int, float, bool, int, int, int, int]] = []
        self._channels: list[int] = []
        self._values: list[float] = []

    @property
    def rows(self) -> int:
        """How many were added one by one."""
        return len(self._rows)

    def add(
        self,
        fields: Mapping[str, str],
        namings: Sequence[Naming],
        channels: list[int],
        values: list[float],
        moment: Moment,
        number: int,
        label: int,
        label_key: int,
    ) -> None:
        """Add the values of one row. `channels` says which of the `namings` goes with each."""
        entity = namings[0].entity(fields)
        key = entity, id(namings[0])  # safe, since `_origins` keeps the object alive
        if (first_code := self._first_codes.get(key)) is None:
            if len(entity) + max(len(naming.suffix) for naming in namings) > MAX_NAME_LENGTH:
                raise name_too_long()
            first_code = self._first_codes[key] = len(self._names)
            self._names += [entity + naming.suffix for naming in namings]
            self._origins += [(naming, fields) for naming in namings]
        self._rows.append((first_code, *moment, number, label, label_key, len(values)))
        self._channels += channels
        self._values += values

    def reject(self, reason: str, detail: str, number: int, record: bytes) -> None:
        excerpt = record[:EXCERPT_BYTES].decode("utf-8", "replace")
        self.rejects.append(Reject(reason, detail, self.locate(number), excerpt))

    def batch(self) -> Batch:
        parts = [part for part in self.parts if len(part.code)]
        if self._rows or not parts:
            parts.append(self._added_readings())
        code, time, local, value, record, label, label_key, names, origin = _merged(parts)
        if self.settings.timezone != "UTC" and local.any():
            time[local] = to_utc(time[local], self.settings.timezone)

        def identify(reading: int) -> Identity:
            naming, fields = origin(index := int(code[reading]))
            return naming.identity(names[index], fields)

        return Batch(
            names=names,
            code=code,
            time=time,
            value=value,
            record=record,
            locate=self.locate,
            identify=identify,
            rejects=self.rejects,
            label=label if self.settings.label else None,
            label_key=label_key if self.settings.label_key else None,
        )

    def _added_readings(self) -> Readings:
        rows = np.array(self._rows, _ROW)
        first_code, time, local, record, label, key = (
            np.repeat(rows[f"f{i}"], rows["f6"]) for i in range(6)
        )
        code = first_code + np.array(self._channels, np.uint32)
        names = pl.Series(self._names, dtype=pl.String)
        value = np.array(self._values, np.float64)
        origin = self._origins.__getitem__
        return Readings(code, time, local, value, record, label, key, names, origin)


def _merged(parts: Sequence[Readings]) -> Readings:
    if len(parts) == 1:
        return parts[0]
    starts = np.cumsum([0, *(len(part.names) for part in parts)])
    recoded = [
        (part.code + np.uint32(start), *part[1:-2])
        for part, start in zip(parts, starts, strict=False)
    ]
    columns = [np.concatenate(column) for column in zip(*recoded, strict=True)]
    record = columns[4]
    if (record[1:] < record[:-1]).any():
        order = np.argsort(record, kind="stable")
        columns = [column[order] for column in columns]
    origins = [part.origin for part in parts]

    def origin(code: int) -> Origin:
        index = int(starts.searchsorted(code, "right")) - 1
        return origins[index](code - int(starts[index]))

    names = pl.concat([part.names for part in parts])
    return Readings._make((*columns, names, origin))
