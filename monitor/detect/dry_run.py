"""Running one record through an engine in a way that can be taken back."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from monitor.core.batch import Batch
from monitor.core.errors import InputError
from monitor.detect.engine import Engine
from monitor.detect.series.catalog import find_slots


class DryRun:
    """For records of the same series as `sample`."""

    def __init__(self, engine: Engine, sample: Batch) -> None:
        self._engine, catalog = engine, engine._catalog
        self._slots, _, rejects = find_slots(catalog, sample)
        if rejects:
            raise InputError(f"{rejects[0].record!r} is {rejects[0].detail}")
        self._times, self._record = np.empty(len(sample)), sample.record
        blank = engine.scan(self._slots, sample.time, np.full(len(sample), np.nan), self._record)
        self._touched = np.union1d(self._slots, blank["subject"][blank["subject"] >= 0])
        self._by_scorer = list(catalog.by_scorer(self._touched))
        self._limited = catalog.with_limits(self._touched)
        self._series = self._limits = b""
        self._models: list[bytes] = []

    def run(self, time: float, values: Sequence[Any]) -> list[float]:
        catalog = self._engine._catalog
        finite = [math.nan if each is None or math.isinf(each) else each for each in values]
        self._series = catalog.table.dump(self._touched)
        if len(self._limited):
            self._limits = catalog.limits.dump(self._limited)
        places = catalog.series["model"]
        self._models = [scorer.dump(places[own]) for scorer, own in self._by_scorer]
        self._times.fill(time)
        rows = self._engine.scan(self._slots, self._times, np.array(finite, float), self._record)
        return list(rows["score"].tolist())

    def undo(self) -> None:
        catalog = self._engine._catalog
        catalog.table.load(self._touched, self._series)
        catalog.limits.load(self._limited, self._limits)
        for (scorer, own), models in zip(self._by_scorer, self._models, strict=True):
            scorer.release(catalog.series["model"][own].astype(np.int64))
            catalog.series["model"][own] = scorer.load(len(own), models)
