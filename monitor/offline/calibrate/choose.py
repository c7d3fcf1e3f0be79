"""Choosing a threshold for a pool of series, and one for each series that can support it."""

from typing import Literal, NamedTuple

import numpy as np

from monitor.core.batch import ANOMALOUS
from monitor.offline.calibrate.curve import Curve
from monitor.offline.calibrate.evidence import (
    Evidence,
    RowEvidence,
    incident_evidence,
    row_evidence,
)
from monitor.offline.calibrate.recording import Recording, Trial
from monitor.offline.calibrate.shrinkage import shrunk_threshold
from monitor.offline.calibrate.truth import Flags

By = Literal["row", "incident"]

GIVEN_SCORES = "score"
"""The one detector that is not on the χ² scale, and so has no default worth staying near."""
SUPPORT = {"row": 20, "incident": 3}
"""The anomalous rows or the incidents that a series needs for an exact best of its own."""
WORTHWHILE_GAIN = 0.02


class Pick(NamedTuple):
    series: list[int]
    threshold: float
    f1: float
    """What the search expects of the real detector."""
    start: float
    """The threshold to fall back on, or 0 if there is none."""
    pool_f1: float
    """The best that the whole pool reaches."""


class Chooser:
    """Searches one part of one trial's scores."""

    def __init__(self, recording: Recording, trial: Trial, by: By, part: Flags) -> None:
        self._by, self._truth, self._defaults = by, recording.truth, recording.first.thresholds
        self._anomalous = self._truth.count(np.flatnonzero(part & (self._truth.label == ANOMALOUS)))
        gather = row_evidence if by == "row" else incident_evidence
        self._evidence: Evidence | RowEvidence = gather(recording, trial).within(part)

    def pooled(self, detector: str, pool: list[int]) -> Pick:
        curve, default = self._curve(pool), float(np.median(self._defaults[pool]))
        threshold, f1 = curve.best()
        if self._shrinks(detector, default):
            threshold = shrunk_threshold(curve, default, f1)
        elif not f1 and detector != GIVEN_SCORES:
            threshold = max(threshold, default)
        start = 0 if detector == GIVEN_SCORES else default
        return Pick(pool, threshold, curve.f1_at(threshold), start, f1)

    def own(self, detector: str, pool: list[int], pooled: float) -> dict[int, Pick]:
        if len(pool) == 1:
            return {}
        picks, f1 = {}, self._curve(pool).best().f1
        for series in pool:
            if self._by == "row" and self._anomalous[series] < SUPPORT["row"]:
                continue
            curve = self._curve([series])
            if (threshold := self._own(detector, curve, pooled, f1)) != pooled:
                picks[series] = Pick([series], threshold, curve.f1_at(threshold), pooled, f1)
        return picks

    def _own(self, detector: str, curve: Curve, pooled: float, f1: float) -> float:
        if self._shrinks(detector, pooled):
            return shrunk_threshold(curve, pooled, f1)
        if curve.targets < SUPPORT[self._by] or not len(curve.false_alarms.highs):
            return pooled
        best = curve.best()
        return best.threshold if best.f1 >= curve.f1_at(pooled) + WORTHWHILE_GAIN else pooled

    def _curve(self, pool: list[int]) -> Curve:
        bounds = self._truth.bounds
        evidence = self._evidence.between(bounds[pool[0]], bounds[pool[-1] + 1])
        return (evidence.within(self._truth.rows_of(pool)) if pool[1:] else evidence).curve()

    def _shrinks(self, detector: str, start: float) -> bool:
        return self._by == "incident" and detector != GIVEN_SCORES and start > 0
