"""Choosing a pooled threshold for each detector, and one for each series that can support it."""

from typing import Literal, NamedTuple

import numpy as np

from monitor.offline.calibrate.cautious import cautious_threshold
from monitor.offline.calibrate.curve import Curve
from monitor.offline.calibrate.evidence import Evidence, incident_evidence, row_evidence
from monitor.offline.calibrate.recording import Recording, Trial
from monitor.offline.calibrate.truth import Flags

By = Literal["row", "incident"]

CHI2_DETECTORS = ("auto", "normal", "hotelling")
"""Their default threshold means something, so it is worth staying near."""
SUPPORT = {"row": 20, "incident": 3}
"""The anomalous rows or the incidents that a series needs for a threshold of its own."""
WORTHWHILE_GAIN = 0.02


class Plan(NamedTuple):
    pooled: dict[str, float]
    """By detector."""
    own: dict[int, float] = {}  # noqa: RUF012
    """By the number of the series, as is `switched`."""
    switched: dict[int, str] = {}  # noqa: RUF012


class Chooser:
    """Searches the scores of one trial. Series that share a detector form a pool."""

    def __init__(
        self, recording: Recording, trial: Trial, by: By, detectors: dict[int, str]
    ) -> None:
        self.by = by
        self._truth, self._defaults = recording.truth, recording.first.thresholds
        self._evidence = (row_evidence if by == "row" else incident_evidence)(recording, trial)
        self.pools: dict[str, list[int]] = {}
        for series, detector in detectors.items():
            self.pools.setdefault(detector, []).append(series)

    def pooled(self, part: Flags) -> dict[str, float]:
        return {detector: self._pool(detector, part)[1] for detector in self.pools}

    def plan(self, part: Flags) -> Plan:
        plan, bounds = Plan({}, {}), self._truth.bounds
        for detector, members in self.pools.items():
            evidence, pooled, f1 = self._pool(detector, part)
            plan.pooled[detector] = pooled
            for series in members if len(members) > 1 else []:
                curve = evidence.between(bounds[series], bounds[series + 1]).curve()
                if (own := self._own(detector, curve, pooled, f1)) is not None:
                    plan.own[series] = own
        return plan

    def _pool(self, detector: str, part: Flags) -> tuple[Evidence, float, float]:
        """A pool's evidence, its threshold and its best F1."""
        members = self.pools[detector]
        evidence = self._evidence.within(part & self._truth.rows_of(members))
        curve, default = evidence.curve(), float(np.median(self._defaults[members]))
        threshold, f1 = curve.best()
        if self._is_cautious(detector) and default > 0:
            threshold = cautious_threshold(curve, default, f1)
        elif not f1 and detector in CHI2_DETECTORS:
            threshold = max(threshold, default)
        return evidence, threshold, f1

    def _own(self, detector: str, curve: Curve, pooled: float, f1: float) -> float | None:
        needed, at_pooled = SUPPORT[self.by], np.array([pooled])
        if self._is_cautious(detector) and pooled > 0:
            # A page that the labels call false says as much as one that they call for.
            supported = max(curve.targets, curve.false_alarms.at(at_pooled)[0]) >= needed
            return cautious_threshold(curve, pooled, f1) if supported else None
        if curve.targets < needed or not len(curve.false_alarms.highs):
            return None
        best = curve.best()
        return best.threshold if best.f1 >= curve.f1(at_pooled)[0] + WORTHWHILE_GAIN else None

    def _is_cautious(self, detector: str) -> bool:
        return self.by == "incident" and detector in CHI2_DETECTORS
