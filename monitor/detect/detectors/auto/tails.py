"""The tail correction: what a series often does is less surprising.

Each side of a view remembers its largest recent peaks, with weights w that fade. They widen the
band within which a deviation d is tolerated:

    tolerance(d)^p = band^p + cost · Σ w · min(peak, κ·d)^p

A *record* view has p = 8, so one earlier peak is enough to excuse its like. A *rate* view has
p = 2 and κ = 1, so it counts how often d was reached, and its cost is 0 where noise is Gaussian.
"""

import math

from monitor.core.jit import Record, inline, rarely
from monitor.detect.detectors.auto.kinds import KINDS
from monitor.detect.detectors.auto.model import PEAKS, VIEW_COUNT

PEAK_SHARE = 0.3
"""Of the band: smaller deviations are no peaks."""
RECORD_KAPPA = 2.5
UNRELATED = 100.0
"""A peak this many times a deviation says little about it, so a wild value blinds nothing."""
REVIEWS_TO_REST = 2
LEAST_WEIGHT = 0.01


@rarely
def tolerance(model: Record, index: int, side: int, size: float) -> float:
    """The deviation that would score the default threshold, by the peaks that bear on `size`."""
    band, tail, kind = model.views[index].band, model.tails[index, side], KINDS[index]
    total = 0.0
    for peak in range(PEAKS):
        share = tail.sizes[peak] / size
        weight = tail.weights[peak] * ((UNRELATED / share) ** 2 if share > UNRELATED else 1.0)
        total += weight * _power(min(share, RECORD_KAPPA if kind.record else 1.0), kind.record)
    cost = kind.cost * (1.0 if kind.record else model.heaviness)
    root = math.sqrt(_power(band / size, kind.record) + cost * total)
    return float(max(band, size * (math.sqrt(math.sqrt(root)) if kind.record else root)))


@inline
def reach_towards(model: Record, index: int, high: bool) -> float:
    """The tolerance on one side of a view, for the present reading."""
    view, side = model.views[index], int(high)
    size = view.deviation if high else -view.deviation
    reach: float = view.reach[side]
    return tolerance(model, index, side, size) if size > reach else reach


@inline
def note_peaks(model: Record) -> None:
    for index in range(VIEW_COUNT):
        view = model.views[index]
        size = abs(view.deviation)
        if size > PEAK_SHARE * view.band > 0:
            tail = model.tails[index, int(view.deviation > 0)]
            if size > tail.rising:
                tail.rising, tail.rested = size, 0


@inline
def age_tail(tail: Record, fade: float, record: bool) -> None:
    """Store the peak of an excursion that is over, and fade the others."""
    if tail.rising > 0:
        tail.rested += 1
        if tail.rested > REVIEWS_TO_REST:
            _store(tail, record)
    for peak in range(PEAKS):
        weight = tail.weights[peak] * fade
        tail.weights[peak] = weight if weight > LEAST_WEIGHT else 0.0


@inline
def _store(tail: Record, record: bool) -> None:
    weakest, least = -1, 1.0
    for peak in range(PEAKS):
        strength = tail.weights[peak] * _power(min(tail.sizes[peak] / tail.rising, 1e9), record)
        if strength < least:
            weakest, least = peak, strength
    if weakest >= 0:
        tail.sizes[weakest], tail.weights[weakest] = tail.rising, 1.0
    tail.rising = 0.0


@inline
def _power(share: float, record: bool) -> float:
    square = share * share
    return (square * square) ** 2 if record else square
