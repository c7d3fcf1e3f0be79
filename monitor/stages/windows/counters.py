"""The series that may be counters, by the group that they feed."""

import math

import numpy as np

from monitor.config.policy import Profile
from monitor.core.batch import Integers
from monitor.core.counters import PRESUMED_GAUGE, RATE
from monitor.core.jit import Records
from monitor.core.model import SeriesFit
from monitor.core.table import Table
from monitor.stages.windows import rates
from monitor.stages.windows.records import COUNTER

StoredCounters = tuple[list[list[str]], bytes]
"""The names of each group's, and then all their records."""


class Counters:
    def __init__(self) -> None:
        self.table = Table(COUNTER)
        self._places: dict[int, dict[str, int]] = {}
        """By slot and name."""

    def __len__(self) -> int:
        return self.table.size - len(self.table.free)

    def find(self, slot: int, name: str) -> int | None:
        return self._places.get(slot, {}).get(name)

    def add(self, slot: int, name: str, fit: SeriesFit | None) -> int:
        place: int = self.table.allocate(1).item()
        self._places.setdefault(slot, {})[name] = place
        record = self.table.records[place]
        record["slot"] = slot
        record["raw"] = record["latest"] = record["seen"] = math.nan
        if fit and fit.n:
            record["counting"] = record["fitted"] = RATE if fit.counter else PRESUMED_GAUGE
        return place

    def configure(self, place: int, profile: Profile) -> None:
        for name in ("counter", "named_as_counter", "may_be_gauge"):
            self.table.records[name][place] = getattr(profile, name)

    def remove(self, slots: Integers) -> None:
        places = [at for slot in slots.tolist() for at in self._places.pop(slot, {}).values()]
        self.table.release(np.array(places, np.int64))

    def drop_expired(self, groups: Records, specs: Records) -> None:
        """Those that the kernel would start afresh, as of pods that are gone."""
        records = self.table.records[: self.table.size]
        own = groups[["newest", "spec"]][records["slot"]]
        times = records["seen"], own["newest"], specs["expire_after"][own["spec"]]
        is_gone = rates.is_expired.py_func(*times).tolist()  # type: ignore[attr-defined]
        gone = [at for places in self._places.values() for at in places.values() if is_gone[at]]
        for slot in set(records["slot"][gone].tolist()):
            places = self._places[slot]
            self._places[slot] = {name: at for name, at in places.items() if not is_gone[at]}
        self.table.release(np.array(gone, np.int64))

    def dump(self, slots: Integers) -> StoredCounters:
        own = [self._places.get(slot, {}) for slot in slots.tolist()] if self._places else []
        places = np.array([at for each in own for at in each.values()], np.int64)
        return list(map(list, own)), self.table.dump(places)

    def load(self, slots: Integers, stored: StoredCounters) -> None:
        names, content = stored
        owners = [(slots.item(at), name) for at, own in enumerate(names) for name in own]
        places = self.table.allocate(len(owners))
        self.table.load(places, content)
        self.table.records["slot"][places] = [slot for slot, _ in owners]
        for (slot, name), place in zip(owners, places.tolist(), strict=True):
            self._places.setdefault(slot, {})[name] = place
