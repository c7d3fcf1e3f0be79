"""How far a window's distribution is from the reference.

As in Kolmogorov and Smirnov's test, the two are compared at the cut where they differ most. The
difference is a likelihood ratio (Berk and Jones, 1979), so that a rare tail counts as much as the
middle. Divided by the number of readings, it is about the PSI of that one split.
"""

import math

import numpy as np

from monitor.core.clocks import DAY
from monitor.core.jit import Record, inline, rarely
from monitor.core.model import CUTS
from monitor.stages.windows import digest, former, gtest
from monitor.stages.windows.records import BINS, CUT_SHARES

SMOOTHING = 0.15
_SMOOTHED_VARIANCE = SMOOTHING / (2 - SMOOTHING)
SMOOTHED_UP_TO, EVIDENT = 3.0, 6.0
"""In σ. An evident change is not smoothed, so that the drift ends when the change does."""

BY_CHANCE, ROLLING_BACK = 5.0, 4.0

MEMORY, FEWEST_REMEMBERED = 7 * DAY, 200
ALWAYS_LEARNED, LEARNED_UP_TO, USUAL_MARGIN = 16, 0.08, 4.0
ACCEPT_MARGIN = 1.25
"""The reference moves after the detector has had time to accept the change, and to say so."""

ENOUGH_TO_CUT, GROWTH_TO_CUT = 1500, 6
RECENT_READINGS, RECENT_WINDOWS = 5000, 12


@inline
def count_bins(window: Record, ordered: Record, reference: Record) -> None:
    """Count the buffer, which `ordered` holds."""
    place = 0
    for at in range(window.buffered if reference.cut_at else 0):
        while place < CUTS and ordered.means[at] >= reference.cuts[place]:
            place += 1
        window.bins[place] += 1


@rarely
def measure(window: Record, merged: Record, reference: Record, spec: Record) -> float:
    """NaN until there is a reference."""
    own = expected = 0.0
    for at in range(BINS):
        own, expected = own + window.bins[at], expected + reference.counts[at]
    if not (own and expected):
        reference.evidence = math.nan
        return math.nan
    weight = former.fit_mixture(window, merged, reference) if reference.former_for > 0 else 0.0
    below = expected_below = largest = smoothed = unmixed = 0.0
    for cut in range(BINS - 1):
        below, expected_below = below + window.bins[cut], expected_below + reference.counts[cut]
        z = gtest.deviation(below, own, expected_below, expected)
        if weight:
            unmixed = max(unmixed, abs(z))
            z = former.deviation(merged.splits[cut], weight, own, expected)
        largest = max(largest, abs(z))
        kept = min(max(z, -SMOOTHED_UP_TO), SMOOTHED_UP_TO) if abs(z) < EVIDENT else 0.0
        reference.smoothed[cut] += SMOOTHING * (kept - reference.smoothed[cut])
        smoothed = max(smoothed, reference.smoothed[cut] ** 2 / _SMOOTHED_VARIANCE)
    for cut in range(BINS - 1, len(merged.splits) if weight else 0):
        largest = max(largest, abs(former.deviation(merged.splits[cut], weight, own, expected)))
    reference.evidence = max(largest, math.sqrt(smoothed))
    if reference.evidence < BY_CHANCE and unmixed**2 - largest**2 > ROLLING_BACK**2:
        _settle(reference, spec)
    return max(largest**2, smoothed) / max(own, gtest.FULL_WINDOW)


@inline
def is_by_chance(value: float, reference: Record) -> bool:
    """For the mean or a percentile of the window just measured."""
    return bool(_is_in_range(value, reference) and reference.evidence < BY_CHANCE)


@inline
def is_far(value: float, reference: Record) -> bool:
    return bool(reference.evidence >= BY_CHANCE and not _is_in_range(value, reference))


@inline
def _is_in_range(value: float, reference: Record) -> bool:
    low, high = reference.cuts[0], reference.cuts[CUTS - 1]
    if reference.former_for > 0:
        low, high = min(low, reference.former_cuts[0]), max(high, reference.former_cuts[CUTS - 1])
    if reference.settling > 0:
        low, high = low - (high - low), high + (high - low)
    return bool(low <= value <= high)


@inline
def is_rolling_back(reference: Record) -> bool:
    return bool(reference.settling > 0 and reference.evidence < BY_CHANCE)


@inline
def is_share_returning(share: float, level: float, merged: Record, reference: Record) -> bool:
    """A share can show a rollback before the whole distribution does."""
    may_return = reference.former_for > 0 and reference.evidence < BY_CHANCE
    return bool(may_return and former.is_towards(share, level, merged, reference))


@inline
def _settle(reference: Record, spec: Record) -> None:
    """A detector that has seen a level between the two takes the former one for a new change."""
    reference.settling = 2 * ACCEPT_MARGIN * min(spec.accept_after, MEMORY)


@rarely
def learn(window: Record, merged: Record, reference: Record, spec: Record, drift: float) -> bool:
    """Take in a closed window, whose values are in `merged`. Return whether the cuts moved."""
    if reference.is_fitted or 2 * window.anomalous > window.labelled:
        return False
    reference.readings += merged.total
    is_young = reference.learned < ALWAYS_LEARNED
    is_away = drift > max(LEARNED_UP_TO, USUAL_MARGIN * reference.usual) and not is_young
    reference.former_for = max(reference.former_for - spec.width, 0.0)
    reference.settling = max(reference.settling - spec.width, 0.0)
    is_comparable = reference.former_for > 0 and not (is_away or math.isnan(drift))
    if is_comparable and former.has_returned(window, merged, reference):
        former.restore(reference)
        reference.away, reference.learned = 0, FEWEST_REMEMBERED
        _settle(reference, spec)
        return True
    if is_away or reference.cut_at < ENOUGH_TO_CUT:
        fading = min(merged.total / RECENT_READINGS, 1 / RECENT_WINDOWS)
        digest.merge(merged, reference.recent, 1 - fading)
        digest.compress(merged, reference.recent)
    elif not reference.away:
        reference.recent.size = 0

    if is_away:
        reference.away += 1
        if reference.away < max(ACCEPT_MARGIN * spec.accept_after / spec.width, ALWAYS_LEARNED):
            return False
        # One that was left as soon as it was learned was only a stage of a longer change.
        was_held = reference.age > max(2 * ALWAYS_LEARNED * spec.width, spec.accept_after / 4)
        if was_held or not reference.former_for:
            former.remember(reference)
        reference.away = reference.learned = 0
        reference.age = 0.0
        return _place_cuts(reference, merged)
    reference.away, reference.age = max(reference.away - 1, 0), reference.age + spec.width
    reference.learned = min(reference.learned + 1, FEWEST_REMEMBERED)
    if not math.isnan(drift):
        reference.usual += (drift - reference.usual) / reference.learned
    kept = 1 - min(spec.width / MEMORY, 1 / FEWEST_REMEMBERED)
    for at in range(BINS):
        reference.counts[at] = kept * reference.counts[at] + window.bins[at]
    if GROWTH_TO_CUT * reference.cut_at < reference.readings and reference.cut_at < ENOUGH_TO_CUT:
        return _place_cuts(reference, merged)
    return False


@inline
def forget(reference: Record) -> None:
    reference.smoothed[:], reference.moves = 0.0, 0
    if not reference.is_fitted:
        reference.counts[:] = 0.0
        reference.readings = reference.cut_at = reference.usual = 0.0
        reference.age = reference.former_for = reference.settling = 0.0
        reference.recent.size = reference.learned = reference.away = 0


@rarely
def _place_cuts(reference: Record, recent: Record) -> bool:
    if not recent.size:
        return False
    lowest, highest = recent.means[0], recent.means[recent.size - 1]
    for cut in range(CUTS):
        value = digest.quantile(recent, CUT_SHARES[cut], lowest, highest)
        # Where many readings are equal, there is then a cut on each side of them.
        reference.cuts[cut] = np.nextafter(value, math.inf) if CUT_SHARES[cut] > 0.5 else value
    reference.counts[:], reference.smoothed[:] = 0.0, 0.0
    reference.cut_at = reference.readings
    return True
