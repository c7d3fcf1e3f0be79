"""The forecasts of an engine's series. Those without `warn_before` have none."""

import math
from copy import copy
from typing import Self

import numpy as np

from monitor.config.policy import Profile
from monitor.core.batch import Integers
from monitor.core.jit import Records
from monitor.core.table import Table, as_bytes
from monitor.detect.series.peaks import FORECAST, WARNING


class Forecasts:
    """A series with both limits has two records, side by side."""

    def __init__(self) -> None:
        self._table = Table(FORECAST)
        self.firsts = np.zeros(0, np.int32)
        """For each slot, one more than the place of its first record, or 0."""

    def __bool__(self) -> bool:
        return bool(self._table.size)

    def __copy__(self) -> Self:
        other = type(self)()
        other._table, other.firsts = copy(self._table), self.firsts.copy()
        other._table.records = as_bytes(self.records).copy().ravel().view(FORECAST)
        return other

    @property
    def records(self) -> Records:
        return self._table.records[: self._table.size]

    def places(self, slots: Integers) -> Integers:
        """In the order of the slots."""
        known = slots[slots < len(self.firsts)]
        firsts = self.firsts[known].astype(np.int64)
        pairs = np.add.outer(firsts[firsts > 0], [-1, 0])
        owners = self.records["slot"][np.minimum(pairs, self._table.size - 1)]
        places: Integers = pairs[(pairs < self._table.size) & (owners == owners[:, :1])]
        return places

    def assign(self, slots: Integers, profiles: list[Profile]) -> None:
        """Give series the forecasts that their settings ask for, keeping the history they have."""
        wanted = [
            (slot, side, limit, profile.warn_before)
            for slot, profile in zip(slots.tolist(), profiles, strict=True)
            if profile.warn_before
            for side, limit in ((1, profile.max), (-1, profile.min))
            if math.isfinite(limit)
        ]
        before = self.records[self.places(slots)] if self else ()
        if not (wanted or len(before)):
            return
        known = {(int(old["slot"]), int(old["side"])): old for old in before}
        records = np.zeros(len(wanted), FORECAST)
        records["latest"] = math.nan
        for at, (slot, side, limit, horizon) in enumerate(wanted):
            if (slot, side) in known:
                records[at] = known[slot, side]
                _change(records[at], limit, horizon)
            new = records[at]
            new["slot"], new["side"], new["limit"], new["horizon"] = slot, side, limit, horizon
        self.remove(slots)
        self.load(records.tobytes())

    def is_warning(self, slot: int) -> bool:
        return bool((self.records["phase"][self.places(np.array([slot]))] == WARNING).any())

    def remove(self, slots: Integers) -> None:
        if self and len(gone := self.places(slots)):
            kept = np.delete(as_bytes(self.records), gone, axis=0).tobytes()
            self._table, self.firsts = Table(FORECAST), np.zeros(0, np.int32)
            self.load(kept)

    def dump(self, slots: Integers) -> bytes:
        return self._table.dump(self.places(slots))

    def load(self, stored: bytes) -> None:
        if not stored:
            return
        places = self._table.allocate(len(stored) // FORECAST.itemsize)
        self._table.load(places, stored)
        slots, firsts = np.unique(self.records["slot"][places], return_index=True)
        self.firsts = np.pad(self.firsts, (0, max(slots[-1] + 1 - len(self.firsts), 0)))
        self.firsts[slots] = places[firsts] + 1

    def copy_from(self, other: "Forecasts", theirs: Integers, slots: Integers) -> None:
        if other:
            records = np.frombuffer(other.dump(theirs), FORECAST).copy()
            order = np.argsort(theirs)
            records["slot"] = slots[order[theirs[order].searchsorted(records["slot"])]]
            self.remove(slots)
            self.load(records.tobytes())


def _change(record: Records, limit: float, horizon: float) -> None:
    """Levels are measured from the limit. The fast history's buckets depend on the horizon."""
    shift = record["side"] * (record["limit"] - limit)
    for field in ("levels", "nearest"):
        record[field] += shift
    for history in (record["fast"], record["slow"]):
        history["peak"] += shift
        history["peaks"] += shift
    if shift or horizon != record["horizon"]:
        record["wait"] = math.inf
    if horizon != record["horizon"] and record["fast"]["width"]:
        fast = record["fast"]
        fast["width"] *= horizon / record["horizon"]
        fast["bucket"], fast["count"] = record["latest"] // fast["width"], 0
