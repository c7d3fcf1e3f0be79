"""Readings put back together as records: one for each moment of each thing measured."""

from collections.abc import Callable

import numpy as np
import polars as pl

from monitor.core.batch import Batch, Floats, Identity
from monitor.core.names import NameIndex
from monitor.offline.cells import rfc3339

_READ_AS_SECONDS = 1e11


class Recorder:
    """Lists a batch's readings as text, beside the cells that `describe` gives for their series."""

    def __init__(self, describe: Callable[[str, Identity], dict[str, str]]) -> None:
        self._describe = describe
        self._index = NameIndex()
        self._series = pl.DataFrame()

    def readings(self, batch: Batch) -> pl.DataFrame:
        """The column `record` numbers the records. `key` names the thing that one measures."""
        slots = self._slots(batch)
        frame = self._series[slots].with_columns(
            slot=slots,
            seconds=batch.time,
            time=_exact_times(batch.time),
            value=pl.Series(batch.value, nan_to_null=True).cast(pl.String),
            source=batch.record,
        )
        if batch.label is not None:
            frame = frame.with_columns(label=pl.Series(batch.label).replace(-1, None))
        if np.diff(batch.record).all():
            return frame.with_row_index("record")
        frame = frame.with_columns(record=pl.struct("source", "key", "time").rle_id())
        if not frame.select("record", "slot").is_duplicated().any():
            return frame
        # A record holds a series once, so a repeat starts another.
        occurrence = pl.col("slot").cum_count().over("record", "slot")
        return frame.with_columns(record=pl.struct("record", occurrence).rle_id())

    def _slots(self, batch: Batch) -> pl.Series:
        slots = self._index.find_readings(batch)
        if (slots < 0).any():
            firsts = self._index.first_unknown(batch, slots)
            names = batch.series.gather(firsts).to_list()
            self._index.add(names, np.arange(len(names)) + len(self._series))
            identities = map(batch.identify, firsts.tolist())
            added = [
                {"key": _key(name, identity), **self._describe(name, identity)}
                for name, identity in zip(names, identities, strict=True)
            ]
            self._series = self._series.vstack(pl.DataFrame(added)).rechunk()
            slots = self._index.find_readings(batch)
        return pl.Series(slots)


def by_record(readings: pl.DataFrame, delimiter: str, *joined: str) -> pl.DataFrame:
    """A row for each record, with the `joined` columns of its readings strung together."""
    if readings["record"][-1] == len(readings) - 1:
        return readings.with_columns(size=1)
    records = readings.set_sorted("record").group_by("record", maintain_order=True)
    lists = records.agg(pl.exclude(joined).first(), *joined, size=pl.len())
    return lists.with_columns(pl.col(joined).list.join(delimiter))


def is_anonymous(name: str, identity: Identity) -> bool:
    """Whether the series is a bare column, of data that names nothing else."""
    return name == identity.channel and identity.entity == "all"


def field_name(name: str, identity: Identity) -> str:
    return "value" if name == identity.entity else identity.channel


def _key(name: str, identity: Identity) -> str:
    # The channels of one thing travel together, for multivariate detectors.
    return name if name == "value" else identity.entity


def _exact_times(times: Floats) -> pl.Series:
    """Seconds since 1970, which read back to the last bit. Larger ones would pass for ms."""
    seconds = pl.Series(times, nan_to_null=True).cast(pl.String).str.strip_suffix(".0")
    if (far := times >= _READ_AS_SECONDS).any():
        return ('"' + rfc3339(times) + '"').zip_with(pl.Series(far), seconds)
    return seconds
