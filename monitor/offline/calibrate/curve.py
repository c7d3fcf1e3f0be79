"""Hits and false alarms at every threshold, and the exact best F1 among them."""

import math
from typing import NamedTuple

import numpy as np

from monitor.core.batch import Floats, Integers

_NONE: Floats = np.empty(0)


class Steps(NamedTuple):
    """A count of things, each of which exists at the thresholds in `low <= threshold < high`.

    Both arrays are sorted, each by itself. Lows of minus infinity are left out.
    """

    lows: Floats
    highs: Floats

    @classmethod
    def of(cls, highs: Floats, lows: Floats = _NONE) -> "Steps":
        return cls(np.sort(lows[lows > -math.inf]), np.sort(highs))

    def at(self, thresholds: Floats) -> Integers:
        started = np.searchsorted(self.lows, thresholds, "right") - len(self.lows)
        return started + len(self.highs) - np.searchsorted(self.highs, thresholds, "right")


class Best(NamedTuple):
    threshold: float
    f1: float


class Curve(NamedTuple):
    hits: Steps
    false_alarms: Steps
    targets: int
    """How many anomalous rows or incidents there are to hit."""

    def f1(self, thresholds: Floats) -> Floats:
        hits = self.hits.at(thresholds)
        total = hits + self.targets + self.false_alarms.at(thresholds)
        f1: Floats = 2 * hits / np.maximum(total, 1)
        return f1

    def f1_at(self, threshold: float) -> float:
        return float(self.f1(np.array([threshold]))[0])

    def best(self) -> Best:
        """The highest threshold with the best F1, placed between two neighbouring scores.

        As a threshold falls, F1 rises only where a hit starts or a false alarm ends, so those
        are the only places to try.

        >>> row_curve(np.array([9.0, 16.0]), np.array([1.0, 4.0])).best()
        Best(threshold=6.0, f1=1.0)
        """
        edges = np.concatenate([self.hits.highs, self.false_alarms.lows, [math.inf]])
        f1 = self.f1(np.nextafter(edges, -math.inf))
        upper = float(edges[f1 == f1.max()].max())
        lower = max(_below(edges, upper) for edges in (*self.hits, *self.false_alarms))
        return Best(_between(lower, upper), float(f1.max()))


def row_curve(anomalous: Floats, normal: Floats) -> Curve:
    return Curve(Steps.of(anomalous), Steps.of(normal), len(anomalous))


def auc(rows: Curve) -> float | None:
    """The chance that an anomalous row outscores a normal one, with a tie counting as half."""
    anomalous, normal = rows.hits.highs, rows.false_alarms.highs
    if not (len(anomalous) and len(normal)):
        return None
    beaten = np.searchsorted(normal, anomalous, "left") + np.searchsorted(
        normal, anomalous, "right"
    )
    return int(beaten.sum()) / (2 * len(anomalous) * len(normal))


def _below(ordered: Floats, limit: float) -> float:
    count = np.searchsorted(ordered, limit)
    return float(ordered[count - 1]) if count else -math.inf


def _between(lower: float, upper: float) -> float:
    """A finite threshold that `upper` exceeds and `lower` does not."""
    if upper == math.inf:
        return lower if lower > -math.inf else 0.0
    if lower == -math.inf:
        return math.nextafter(upper, -math.inf)
    # Scores span many powers of ten, where the arithmetic mean would hug the larger one.
    middle = math.sqrt(lower) * math.sqrt(upper) if lower > 0 else lower / 2 + upper / 2
    return middle if lower <= middle < upper else lower
