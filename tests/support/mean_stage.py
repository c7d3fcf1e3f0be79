"""A stage with state: the mean of every few readings of a series, as `NAME.mean`."""

import msgspec
import numpy as np
import pytest

from monitor.core.batch import Batch
from monitor.stages import STAGES, Stage

PATH = f"{__name__}:Mean"
READINGS, SERIES_PER_PAGE = 3, 2


class Pending(msgspec.Struct):
    name: str
    time: float = 0.0
    values: list[float] = []


class Mean(Stage):
    page = list[Pending]
    quiet_after = float("inf")

    def __init__(self, policy):
        super().__init__(policy)
        self.series, self._places = [], {}

    @classmethod
    def is_wanted(cls, policy):
        return True

    def process(self, batch):
        done, labels = [], []
        for at, name in enumerate(batch.series):
            own = self._pending(name)
            own.time = batch.time.item(at)
            own.values.append(batch.value.item(at))
            if len(own.values) == READINGS:
                done.append(self._take(own))
                labels.append(at)
        means = _batch(done)
        means.label = None if batch.label is None else batch.label[labels]
        return means

    def idle(self, seconds):
        begun = [own.name for own in self.series if own.values and seconds > self.quiet_after]
        return _batch([self._take(self._pending(name)) for name in begun]) if begun else None

    def dump(self, number):
        return self.series[number * SERIES_PER_PAGE :][:SERIES_PER_PAGE]

    def load(self, number, page):
        for own in page:
            self._places[own.name] = len(self.series)
            self.series.append(own)

    def absorb(self, other, only=None):
        for theirs in other.series:
            own = self._pending(theirs.name)
            own.time, own.values = theirs.time, theirs.values

    def _pending(self, name):
        if name not in self._places:
            self.load(None, [Pending(name)])
        self.changed.add(self._places[name] // SERIES_PER_PAGE)
        return self.series[self._places[name]]

    def _take(self, own):
        values, own.values = own.values, []
        return f"{own.name}.mean", own.time, sum(values) / len(values)


def _batch(means):
    names, times, values = zip(*means, strict=True) if means else ((), (), ())
    return Batch.of(list(names), np.array(times, float), np.array(values, float))


@pytest.fixture
def mean_stage(monkeypatch):
    monkeypatch.setitem(STAGES, "mean", PATH)
    return Mean
