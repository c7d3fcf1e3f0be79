"""Running one record through an engine in a way that can be taken back."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from monitor.batch import Batch
from monitor.detect.admission import find_slots
from monitor.detect.engine import Engine
from monitor.errors import InputError


class Trial:
    """For records of the same series as `sample`."""

    def __init__(self, engine: Engine, sample: Batch) -> None:
        self._engine, roster = engine, engine.roster
        self._slots, _, rejects = find_slots(roster, sample)
        if rejects:
            raise InputError(f"{rejects[0].record!r} is {rejects[0].detail}")
        self._times, self._record = np.empty(len(sample)), sample.record
        blank = engine.scan(self._slots, sample.time, np.full(len(sample), np.nan), self._record)
        self._touched = np.union1d(self._slots, blank["subject"][blank["subject"] >= 0])
        self._by_scorer = list(roster.by_scorer(self._touched))
        self._limited = roster.with_limits(self._touched)
        self._series = self._limits = b""
        self._models: list[bytes] = []

    def run(self, time: float, values: Sequence[Any]) -> list[float]:
        roster = self._engine.roster
        finite = [math.nan if each is None or math.isinf(each) else each for each in values]
        self._series = roster.table.dump(self._touched)
        if len(self._limited):
            self._limits = roster.limits.dump(self._limited)
        places = roster.series["model"]
        self._models = [scorer.dump(places[own]) for scorer, own in self._by_scorer]
        self._times.fill(time)
        rows = self._engine.scan(self._slots, self._times, np.array(finite, float), self._record)
        return list(rows["score"].tolist())

    def undo(self) -> None:
        roster = self._engine.roster
        roster.table.load(self._touched, self._series)
        roster.limits.load(self._limited, self._limits)
        for (scorer, own), models in zip(self._by_scorer, self._models, strict=True):
            scorer.release(roster.series["model"][own].astype(np.int64))
            roster.series["model"][own] = scorer.load(len(own), models)
