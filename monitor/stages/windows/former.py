"""The reference from before the last lasting change, to which a series may go back unannounced.

A rollback takes time, so a window is compared with the mixture of the two references that fits it
best. Each reference's share is exact at its own cuts, and has only bounds at those of the other.
"""

import math

import numpy as np

from monitor.core.former_levels import LEAST_MEMORY, MEMORY_PER_AGE
from monitor.core.jit import Record, inline, rarely
from monitor.core.model import CUTS
from monitor.stages.windows import digest, gtest
from monitor.stages.windows.records import BINS

ITERATIONS = 4
AGREES, EVIDENCE_TO_RETURN = 4.0, 24.0
"""On the scale of G. A window adds at most the first towards the second."""


@inline
def remember(reference: Record) -> None:
    # A series that began at zero had not started yet, and zero is how its outages will look.
    if reference.cuts[0] == 0 and reference.cuts[CUTS - 1] <= 5e-324:
        return
    for at in range(BINS):
        reference.former_counts[at] = reference.counts[at]
    for at in range(CUTS):
        reference.former_cuts[at] = reference.cuts[at]
    reference.former_for = max(LEAST_MEMORY, MEMORY_PER_AGE * reference.age)
    reference.returning = 0.0


@inline
def restore(reference: Record) -> None:
    """The change is then forgotten, so that it pages if it comes again."""
    for at in range(BINS):
        reference.counts[at] = reference.former_counts[at]
    for at in range(CUTS):
        reference.cuts[at] = reference.former_cuts[at]
    reference.smoothed[:] = 0.0
    reference.former_for = reference.returning = 0.0


@rarely
def fit_mixture(window: Record, merged: Record, reference: Record) -> float:
    """Fill `merged.splits`, and return the former reference's weight in the mixture."""
    own, below = _total(window.bins), 0.0
    for at in range(len(merged.splits)):
        split = merged.splits[at]
        if at < BINS - 1:
            cut = reference.cuts[at] if at < CUTS else math.inf
            below += window.bins[at]
            split.share, split.error = below / own, 0.0
        else:
            cut = reference.former_cuts[at - BINS + 1]
            rank, error = digest.rank(merged, cut)
            split.share, split.error = rank / own, error / own
        _estimate(split.present, reference.cuts, reference.counts, cut)
        _estimate(split.former, reference.former_cuts, reference.former_counts, cut)
    weight = 0.5
    for _ in range(ITERATIONS):
        weight = _least_squares(merged, weight, own)
    return weight


@inline
def _least_squares(merged: Record, weight: float, own: float) -> float:
    """Each cut counts by its variance under the last weight."""
    products = squares = 0.0
    for split in merged.splits:
        present, former = split.present, split.former
        difference = former.share - present.share
        slack = (1 - weight) * (present.high - present.low) + weight * (former.high - former.low)
        mixed = present.share + weight * difference
        variance = _variance(mixed, mixed) / own + slack**2 / 12
        products += difference * (split.share - present.share) / variance
        squares += difference**2 / variance
    return min(max(products / squares, 0.0), 1.0) if squares else 0.0


@inline
def deviation(split: Record, weight: float, own: float, expected: float) -> float:
    """In σ, from the nearest share that the mixture may have."""
    low = split.present.low + weight * (split.former.low - split.present.low) - split.error
    high = split.present.high + weight * (split.former.high - split.present.high) + split.error
    nearest = min(max(split.share, low), high)
    return gtest.deviation(split.share * own, own, nearest * expected, expected)


@rarely
def has_returned(window: Record, merged: Record, reference: Record) -> bool:
    """A CUSUM of the likelihood ratio, at the cut where the references surely differ most."""
    largest = share = present = former = 0.0
    for split in merged.splits:
        # Of each one's bounds, that which is nearer to the other.
        near_present = min(max(split.former.share, split.present.low), split.present.high)
        near_former = min(max(split.present.share, split.former.low), split.former.high)
        size = (near_former - near_present) ** 2 / _variance(near_former, near_present)
        if size > largest:
            largest, share, present, former = size, split.share, near_present, near_former
    if not largest:
        return False
    share = min(share, former) if former > present else max(share, former)
    own, expected = float(window.count), _total(reference.former_counts)
    to_present = gtest.deviation(share * own, own, present * expected, expected) ** 2
    to_former = gtest.deviation(share * own, own, former * expected, expected) ** 2
    agreement = AGREES - to_former * min(gtest.FULL_WINDOW / own, 1.0)
    reference.returning = max(reference.returning + min(to_present - to_former, agreement), 0.0)
    return bool(reference.returning >= EVIDENCE_TO_RETURN)


@rarely
def is_towards(share_above: float, level: float, merged: Record, reference: Record) -> bool:
    """Whether the share above a level has moved to the side on which it used to be."""
    present, former = merged.level.present, merged.level.former
    cut = np.nextafter(level, math.inf)
    _estimate(present, reference.cuts, reference.counts, cut)
    _estimate(former, reference.former_cuts, reference.former_counts, cut)
    difference = former.share - present.share
    differs = gtest.FULL_WINDOW * difference**2 > _variance(former.share, present.share)
    return bool(differs and (1 - share_above - present.share) * difference > 0)


@rarely
def _estimate(result: Record, cuts: Record, counts: Record, value: float) -> None:
    """The share of a reference that is below a value."""
    place, below, total = 0, 0.0, _total(counts)
    while place < CUTS and cuts[place] < value:
        place, below = place + 1, below + counts[place]
    low, high, part = below / total, min((below + counts[place]) / total, 1.0), 0.5
    if value == math.inf or (place < CUTS and cuts[place] == value):
        low = high
    elif 0 < place < CUTS:
        part = (value - cuts[place - 1]) / (cuts[place] - cuts[place - 1])
    result.low, result.share, result.high = low, low + part * (high - low), high


@inline
def _variance(share: float, other: float) -> float:
    pooled = (share + other) / 2
    return pooled * (1 - pooled) + 1e-4


@inline
def _total(counts: Record) -> float:
    total = 0.0
    for count in counts:
        total += count
    return total
