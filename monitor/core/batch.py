"""Readings as columns: what the formats produce and the detectors consume."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

Labels = NDArray[np.int8]
ANOMALOUS, NORMAL, UNKNOWN = 1, 0, -1
Position = dict[str, str | int]
"""Where a record came from: `file` and `line`, or `topic`, `partition` and `offset`."""


class Identity(NamedTuple):
    """What a series' name is made of."""

    labels: dict[str, str]
    entity: str
    """The thing measured, which a multivariate detector scores as one series: `pump-7`."""
    channel: str
    """The column or field within the record: `temperature`."""


class Reject(msgspec.Struct, gc=False):
    """A record, or one reading of it, that cannot be used."""

    reason: str
    """One of a few fixed words, fit for a metric label."""
    detail: str
    position: Position
    record: str = ""
    """The record as text, cut short if it is long."""


class Poll(msgspec.Struct, omit_defaults=True):
    """What a source that asks for its readings knows besides them. See `detect.polls`.

    Series are given by their metric: the part of the name before the labels.
    """

    time: float = 0.0
    """The first that was asked for."""
    is_history: bool = False
    """Incidents that open in it are not announced yet."""
    ends_history: bool = False
    """After it, those still open are."""
    paused: list[str] = []
    """Series that were not asked for, and so are not missing."""
    dropped: list[str] = []
    """Series that will not be asked for again."""
    until: float = 0.0
    """The last time that was asked for, which is later than any reading if all have stopped."""


@dataclass
class Batch:
    """Readings in input order. The readings of one record are adjacent and never split up."""

    names: pl.Series
    """Never null. One for each reading, unless there is a `code`."""
    time: Floats
    """Seconds since the epoch, or NaN where the input has no times."""
    value: Floats
    """Finite, or NaN where the value is missing."""
    record: Integers
    """A number that the readings of one record share, and that `locate` understands."""
    locate: Callable[[int], Position]
    """The position of a record, given its number."""
    identify: Callable[[int], Identity]
    """A reading's labels, as its record gave them, by its index. Ask once for each new series."""
    rejects: list[Reject] = field(default_factory=list)
    label: Labels | None = None
    """`ANOMALOUS`, `NORMAL` or `UNKNOWN`, where labels were asked for."""
    code: NDArray[np.uint32] | None = None
    """Each reading's index into `names`, which later batches may share."""
    poll: Poll | None = None
    by_chance: NDArray[np.bool_] | None = None
    """Set by the last stage, for statistics whose sampling error explains any deviation."""
    revision: NDArray[np.uint8] | None = None
    """Set by the last stage, for readings that it may take back. See `core.revisions`."""
    label_key: NDArray[np.uint64] | None = None
    """A hash of the field that `label_key` names, or 0 where a record has none."""

    @cached_property
    def series(self) -> pl.Series:
        """The name of each reading."""
        return self.names if self.code is None else self.names[pl.Series(self.code)]

    def __len__(self) -> int:
        return len(self.value)

    @classmethod
    def of(cls, series: str | list[str], time: Floats | None, value: Floats) -> "Batch":
        """Wrap arrays that are already in memory, one record to a reading."""
        count = len(value)
        names = (
            pl.repeat(series, count, eager=True)
            if isinstance(series, str)
            else pl.Series(series, dtype=pl.String)
        )
        return cls(
            names=names,
            time=np.full(count, np.nan) if time is None else time,
            value=np.where(np.isfinite(value), value, np.nan),
            record=np.arange(count),
            locate=lambda record: {"index": record},
            identify=lambda reading: Identity({}, names[reading], "value"),
        )
