"""The open windows past a group's first two, which only one that is waited for has.

They come from one pool, and each group's are a list in order of time. A kernel cannot allocate, so
it returns when few are left.
"""

import numpy as np

from monitor.core.batch import Integers
from monitor.core.jit import Record, Records, inline, rarely
from monitor.core.table import Table
from monitor.stages.windows import statistics
from monitor.stages.windows.records import LATER, MOST_WAITING

UNUSED = -1
FEWEST_UNUSED = MOST_WAITING + 1


@inline
def has_room(pool: Records) -> bool:
    return bool(pool[0].number >= FEWEST_UNUSED)


@rarely
def find(number: int, slot: int, group: Record, pool: Records) -> int:
    """The place of a group's window, which is opened if need be."""
    before, at = np.int64(0), np.int64(group.later)
    while at and pool[at].number < number:
        before, at = at, np.int64(pool[at].next)
    if at and pool[at].number == number:
        return int(at)
    place = np.int64(pool[0].next)
    new = pool[place]
    pool[0].next, pool[0].number = new.next, pool[0].number - 1
    new.slot, new.number, new.next = slot, number, at
    statistics.clear(new.window)
    if before:
        pool[before].next = place
    else:
        group.later = place
    return int(place)


@inline
def bring_forward(slot: int, group: Record, windows: Records, pool: Records) -> None:
    """Move those that are now among the group's first two to their own records."""
    while group.later and pool[group.later].number <= group.number + 1:
        windows[2 * slot + (pool[group.later].number & 1)] = pool[group.later].window
        _release_first(group, pool)


@inline
def release(group: Record, pool: Records) -> int:
    """Return how many readings they held."""
    held = 0
    while group.later:
        held += pool[group.later].window.count
        _release_first(group, pool)
    return held


@inline
def clear_bins(group: Record, pool: Records) -> None:
    at = group.later
    while at:
        pool[at].window.bins[:], at = 0, pool[at].next


@inline
def drop_values(group: Record, pool: Records) -> None:
    at = group.later
    while at:
        statistics.drop_values(pool[at].window)
        at = pool[at].next


@inline
def _release_first(group: Record, pool: Records) -> None:
    first = pool[group.later]
    first.slot, first.next, group.later, pool[0].next = (
        UNUSED,
        pool[0].next,
        first.next,
        group.later,
    )
    pool[0].number += 1


class Pool:
    def __init__(self) -> None:
        self.table = Table(LATER)
        self.table.allocate(1)

    def make_room(self) -> None:
        if self.table.records["number"][0] >= FEWEST_UNUSED:
            return
        count = self.table.size // 4 + 2 * FEWEST_UNUSED - len(self._unused())
        added = self.table.allocate(max(count, 0))
        records = self.table.records
        records["slot"][added] = UNUSED
        unused = self._unused()
        records["next"][0], records["number"][0] = self._link(unused), len(unused)

    def places(self, first: int) -> Integers:
        found, following = [], self.table.records["next"]
        while first:
            found.append(first)
            first = following.item(first)
        return np.array(found, np.int64)

    def remove(self, first: int) -> None:
        self.table.records["slot"][self.places(first)] = UNUSED

    def dump(self, first: int) -> bytes:
        return self.table.dump(self.places(first))

    def load(self, slot: int, stored: bytes) -> int:
        """Return the place of the first."""
        self.table.load(places := self.table.allocate(len(stored) // LATER.itemsize), stored)
        self.table.records["slot"][places] = slot
        return self._link(places)

    def _unused(self) -> Integers:
        return np.flatnonzero(self.table.records["slot"] == UNUSED)

    def _link(self, places: Integers) -> int:
        self.table.records["next"][places] = np.append(places[1:], 0)
        return int(places[0])
