"""Departures for a detector of many small models, few of which have one at any time."""

import numpy as np

from monitor.core.batch import Integers
from monitor.core.jit import Record, Records, inline
from monitor.core.table import Table
from monitor.detect.departure.record import DEPARTURE, NORMAL


class Pool:
    """A model's `departure` is a place in `table`, or 0: the record of all that have none."""

    def __init__(self) -> None:
        self.table = Table(DEPARTURE)
        self.table.allocate(1)
        self.free = np.zeros(1, np.int32)
        """A stack of places. The first item is its height."""

    def reserve(self, count: int) -> None:
        """Make sure that a kernel can take `count` more."""
        if (missing := count - int(self.free[0])) > 0:
            places = self.table.allocate(max(missing, self.table.size // 8))
            self.free.resize(self.table.size, refcheck=False)
            self.release(places)

    def allocate(self, count: int) -> Integers:
        self.reserve(count)
        self.free[0] -= count
        return self.free[self.free[0] + 1 :][:count].astype(np.int64)

    def release(self, places: Integers) -> None:
        self.table.records[places] = 0
        self.free[self.free[0] + 1 :][: len(places)] = places
        self.free[0] += len(places)


@inline
def is_empty(free: Records) -> bool:
    return bool(free[0] == 0)


@inline
def take(model: Record, free: Records) -> None:
    if not model.departure:
        model.departure = free[free[0]]
        free[0] -= 1


@inline
def give_back_if_unused(model: Record, departures: Records, free: Records) -> None:
    departure = departures[model.departure]
    if model.departure and departure.phase == NORMAL and departure.former_for <= 0:
        departures[model.departure] = departures[0]
        free[0] += 1
        free[free[0]], model.departure = model.departure, 0
