"""Families: series whose names differ only in what tells one pod or machine from the next.

A family's turnover is how many of its members have lately both ended and been followed by new
ones. Where that is routine, an ending is no news for as long as the others go on reporting.
"""

import math
from collections.abc import Sequence
from hashlib import blake2b

import numpy as np

from monitor.core.batch import Integers
from monitor.core.clocks import GAPS_TO_JUDGE, patience
from monitor.core.family_names import family_name
from monitor.core.jit import Record, Records, inline, rarely
from monitor.core.table import Table
from monitor.detect.records import FAMILY, REPORTING

MOST_FAMILIES = 65_536
FEW_REPLACEMENTS, DOZENS = 2.5, 24.0
MEMORY = 30 * 86400.0
SAME_ROLLOUT = 900.0
"""By how many seconds a replacement may start before the series that it replaces ends."""


class Families:
    """A series' `family` is a place in `table`. Place 0 is for those that have none."""

    def __init__(self, stored: bytes = b"") -> None:
        self.table = Table(FAMILY)
        places = self.table.allocate(len(stored) // FAMILY.itemsize or 1)
        if stored:
            self.table.load(places, stored)
        self._index()

    def dump(self) -> bytes:
        return self.table.dump(np.arange(self.table.size))

    def join(self, names: Sequence[str]) -> list[int]:
        return [0 if (own := family_name(name)) == name else self._place(own) for name in names]

    def copy_from(self, other: "Families", theirs: Integers, places: Integers, lead: float) -> None:
        """Take over the families that are new here, from a clock that is `lead` seconds behind."""
        records = self.table.records
        is_new = (places > 0) & (theirs > 0) & ~records["established"][places]
        copied = other.table.records[theirs[is_new]]
        for field in ("seen", "born"):
            copied[field] += lead
        records[places[is_new]] = copied

    def recount(self, series: Records) -> None:
        """After series were added or removed by other means than their own readings."""
        size, families = self.table.size, series["family"]
        reporting = (series["count"] > 0) & (series["ending"] == REPORTING)
        self.table.records["members"][:size] = np.bincount(families[reporting], minlength=size)
        self.table.records[:size][np.bincount(families, minlength=size) == 0] = 0
        self._index()

    def _index(self) -> None:
        keys = self.table.records["key"][: self.table.size].tolist()
        self._places = {key: place for place, key in enumerate(keys) if key}
        self.table.free = [place for place in range(len(keys) - 1, 0, -1) if not keys[place]]

    def _place(self, family: str) -> int:
        key = int.from_bytes(blake2b(family.encode(), digest_size=8).digest(), "little")
        if key not in self._places and len(self._places) < MOST_FAMILIES - 1:
            self._places[key] = place = self.table.allocate(1).item()
            self.table.records["key"][place] = key
        return self._places.get(key, 0)


@inline
def note_reading(family: Record, series: Record, clock: float) -> None:
    if series.count == 1 or series.ending != REPORTING:
        _enter(family, series, clock)
    family.seen = clock
    family.established |= series.steady == GAPS_TO_JUDGE


@inline
def note_ending(family: Record, series: Record) -> None:
    family.members -= 1
    family.endings += 1
    family.unreplaced += not has_successor(family, series)


@inline
def has_successor(family: Record, series: Record) -> bool:
    lead = max(SAME_ROLLOUT, patience(series))
    return bool(family.births > 0 and family.born >= series.seen - lead)


@inline
def is_replaced(family: Record, series: Record) -> bool:
    """With enough turnover no successor is needed, as when a service is scaled down."""
    turnover = min(family.births, family.endings)
    is_rolled = turnover >= max(FEW_REPLACEMENTS, family.members / 10)
    is_routine = turnover >= max(DOZENS, family.members) and family.unreplaced <= 3 * family.members
    goes_on = family.seen - series.seen > patience(series) / 2
    return bool(goes_on and (is_routine or (is_rolled and has_successor(family, series))))


@rarely
def _enter(family: Record, series: Record, clock: float) -> None:
    family.members += 1
    if series.ending != REPORTING:
        series.ending, family.endings = REPORTING, max(family.endings - 1, 0.0)
        family.unreplaced = max(family.unreplaced - 1, 0)
    elif family.established:
        kept = math.exp(min(family.born - clock, 0.0) / MEMORY)
        family.births, family.endings = kept * family.births + 1, kept * family.endings
        family.born, family.unreplaced = clock, 0
