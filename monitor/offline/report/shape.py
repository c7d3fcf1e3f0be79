"""How far each fitted series is from the normal law."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor.config.policy import chi2_threshold
from monitor.core.batch import Floats, Integers
from monitor.core.jit import Records
from monitor.offline.spool import Spool

ALPHAS = np.array([0.1, 0.05, 0.01, 1e-3, 1e-4, 1e-5, 1e-6])
JUDGED_AT = 3
"""The index of the α by which tails are judged."""
FINE_BINS = 1 << 14
FEWEST_TO_JUDGE = 30
SKEW_LIMIT, KURTOSIS_LIMIT = 0.3, 0.6


class Shapes(NamedTuple):
    """An entry for each slot."""

    n: Integers
    skew: Floats
    kurtosis: Floats
    """Less the normal law's 3."""
    exceeding: Integers
    """A row for each slot, of the readings past the threshold of each of `ALPHAS`."""

    def misfits(self) -> tuple[Floats, Floats]:
        """Skew and kurtosis, in units of what is too large both for chance and to ignore."""
        n = np.maximum(self.n, 1)
        judged = self.n >= FEWEST_TO_JUDGE
        return (
            judged * self.skew / np.maximum(SKEW_LIMIT, 4 * np.sqrt(6 / n)),
            judged * self.kurtosis / np.maximum(KURTOSIS_LIMIT, 4 * np.sqrt(24 / n)),
        )

    def badness(self) -> Floats:
        """Over 1 where a series is not normal."""
        badness: Floats = np.abs(self.misfits()).max(axis=0)
        return badness

    def words(self, slots: Integers, std: Floats) -> list[str]:
        skew, kurtosis = self.misfits()
        return [_word(self.n[at], std[at], skew[at], kurtosis[at]) for at in slots.tolist()]


def _word(n: int, std: float, skew: float, kurtosis: float) -> str:
    if n < FEWEST_TO_JUDGE:
        return "Too few readings to judge"
    if std == 0:
        return "Constant"
    faults = [
        fault
        for fault, found in {
            "skewed to high values": skew > 1,
            "skewed to low values": skew < -1,
            "heavy tails": kurtosis > 1,
            "flat, or at several levels": kurtosis < -1,
        }.items()
        if found
    ]
    return f"Not normal: {', '.join(faults)}" if faults else "Close to normal"


def measure_shapes(readings: Spool, moments: Records) -> Shapes:
    slots, thresholds = len(moments), [chi2_threshold(alpha) for alpha in ALPHAS]
    cubes, fourths = np.zeros(slots), np.zeros(slots)
    exceeding = np.zeros((slots, len(ALPHAS)), np.int64)
    for slot, z in _standardised(readings, moments):
        score = z * z
        cubes += np.bincount(slot, score * z, slots)
        fourths += np.bincount(slot, score * score, slots)
        for index, threshold in enumerate(thresholds):
            slot, score = slot[score > threshold], score[score > threshold]
            exceeding[:, index] += np.bincount(slot, minlength=slots)
    n = np.maximum(moments["n"], 1)
    return Shapes(moments["n"], cubes / n, np.where(fourths, fourths / n - 3, 0), exceeding)


def fine_histograms(readings: Spool, moments: Records, slots: Integers) -> Integers:
    """For each of `slots`, counts in `FINE_BINS` equal bins between its extreme values."""
    place = np.full(len(moments), -1)
    place[slots] = np.arange(len(slots))
    low, width = moments["min"][slots], moments["max"][slots] - moments["min"][slots]
    counts = np.zeros(len(slots) * FINE_BINS, np.int64)
    for chunk in readings:
        own = chunk[place[chunk["slot"]] >= 0]
        at = place[own["slot"]]
        offset = own["x"] - low[at]
        kept = (offset >= 0) & (offset <= width[at])
        bins = np.minimum(offset[kept] / width[at[kept]] * FINE_BINS, FINE_BINS - 1).astype(int)
        counts += np.bincount(at[kept] * FINE_BINS + bins, minlength=len(counts))
    return counts.reshape(len(slots), FINE_BINS)


def _standardised(readings: Spool, moments: Records) -> Iterator[tuple[Integers, Floats]]:
    low, high, mean = (moments[field].copy() for field in ("min", "max", "mean"))
    std = np.where(moments["std"] > 0, moments["std"], math.inf)
    for chunk in readings:
        slot, x = chunk["slot"].astype(np.int64), chunk["x"]
        kept = (x >= low[slot]) & (x <= high[slot])
        slot = slot[kept]
        yield slot, (x[kept] - mean[slot]) / std[slot]
