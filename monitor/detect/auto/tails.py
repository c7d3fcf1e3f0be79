"""The tail correction: what a series often does is less surprising.

Each side of a view remembers its largest recent peaks, with weights w that fade. They widen the
band within which a deviation d is tolerated:

    tolerance(d)^p = band^p + cost · Σ w · min(peak, κ·d)^p

A *record* view has p = 8, so one earlier peak is enough to excuse its like. A *rate* view has
p = 2 and κ = 1, so it counts how often d was reached.
"""

import math

from monitor.detect.auto.model import PEAKS
from monitor.detect.jit import Record, inline, rarely

PEAK_STDS = 2.7
RECORD_KAPPA = 2.5
UNRELATED = 100.0
"""A peak this many times a deviation says little about it. So a wild value blinds nothing."""
REVIEWS_TO_REST = 2


@rarely
def tolerance(view: Record, tail: Record, size: float, record: bool) -> float:
    """The deviation that would score the default threshold, by the peaks that bear on `size`."""
    kappa = RECORD_KAPPA if record else 1.0
    total = 0.0
    for index in range(PEAKS):
        share = tail.sizes[index] / size
        weight = tail.weights[index] * ((UNRELATED / share) ** 2 if share > UNRELATED else 1.0)
        total += weight * _power(min(share, kappa), record)
    root = math.sqrt(_power(view.band / size, record) + view.cost * total)
    return float(max(view.band, size * (math.sqrt(math.sqrt(root)) if record else root)))


@inline
def reach_towards(view: Record, high: bool, record: bool) -> float:
    """The tolerance on one side, for the present reading."""
    tail, size = view.tails[int(high)], view.size if high else -view.size
    return tolerance(view, tail, size, record) if size > tail.reach else float(tail.reach)


@inline
def note_peak(view: Record) -> None:
    tail, size = view.tails[int(view.size > 0)], abs(view.size)
    if size > PEAK_STDS * view.std and size > tail.rising:
        tail.rising, tail.rested = size, 0


@inline
def review_tail(view: Record, tail: Record, fade: float, record: bool) -> None:
    """Store a peak that is over, fade the others, and move `reach` to where it equals tolerance."""
    if tail.rising > 0 and fade < 1:
        tail.rested += 1
        if tail.rested > REVIEWS_TO_REST:
            _store(tail, record)
    for index in range(PEAKS):
        weight = tail.weights[index] * fade
        tail.weights[index] = weight if weight > 0.01 else 0.0
    tail.reach = tolerance(view, tail, max(tail.reach, view.band), record)


@rarely
def _store(tail: Record, record: bool) -> None:
    weakest, least = -1, 1.0
    for index in range(PEAKS):
        strength = tail.weights[index] * _power(min(tail.sizes[index] / tail.rising, 1e9), record)
        if strength < least:
            weakest, least = index, strength
    if weakest >= 0:
        tail.sizes[weakest], tail.weights[weakest] = tail.rising, 1.0
    tail.rising = 0.0


@inline
def _power(share: float, record: bool) -> float:
    square = share * share
    return (square * square) ** 2 if record else square
