"""Fitting each series' offsets to `auto`'s tolerances, by logistic regression with a ridge penalty.

With m the highest margin in an incident or a healthy stretch, less its view's offset,

    P(an alert there is right) = σ(SLOPE · m)

Each offset is a sum of parts. A series with an error has one for all its views, and one for each
view and side. The pool has one for each side, and one for each view and side, so a series with no
error yet learns from the others. The penalty lets one label move them a little, and many a lot. A
share of the labels is taken to be wrong, so that one which is far out of reach pulls on nothing.
"""

import math

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit

from monitor.core.batch import Floats, Integers
from monitor.core.model import Offsets
from monitor.detect.detectors.auto.model import VIEW_COUNT, VIEW_NAMES
from monitor.detect.detectors.auto.offsets import SIDE_NAMES
from monitor.offline.calibrate.peaks import NO_VIEW, Peaks
from monitor.offline.calibrate.truth import Flags

SLOPE = 2.5
OWN_STD = 1.1
"""Of each of a series' two parts, in doublings."""
POOLED_SIDE_STD = 0.5
POOLED_VIEW_STD = 0.3
LEAST_SERIES = 4
"""So many must have errors before they say anything of the others."""
FALSE_ALERT_COST = 0.7
"""Against a miss."""
WRONG_LABELS = 0.05
SOFTNESS = 0.2
"""Views whose margins are within about this of the highest share in it."""
LARGEST = 2.0
LARGEST_POOLED = 1.0
LARGEST_BY_VERDICTS = 1.0
"""Verdicts are on alerts, so they speak for silence far more often than against it."""
SMALLEST = 0.05


def fit_offsets(
    peaks: Peaks, series: Integers, pool: list[int], is_feedback: bool
) -> dict[int, Offsets]:
    """`series` gives each peak's series, which is one of the sorted `pool`."""
    firsts, group = _grouping(peaks)
    place = np.searchsorted(pool, series)

    def has(which: Flags) -> Flags:
        return np.bincount(place[which], minlength=len(pool)) > 0

    alerts = (np.maximum.reduceat(peaks.margin, firsts) > 0)[group]
    usable = ~np.logical_or.reduceat(peaks.view == NO_VIEW, firsts)[group]
    has_error = has(usable & (alerts != peaks.is_fault))
    if not has_error.any():
        return {}
    # With no word of a real fault, only the views that raised the false alarms give way.
    is_one_sided = ~has(peaks.is_fault) & is_feedback
    usable &= ~is_one_sided[place] | (peaks.margin > 0)
    is_pooled = not is_feedback and np.count_nonzero(has_error) >= LEAST_SERIES
    own = OWN_STD * has_error[:, None, None]
    priors = [
        own * ~is_one_sided[:, None, None],
        own * np.ones((1, 2, VIEW_COUNT)),
        np.full((1, 2, 1), POOLED_SIDE_STD * is_pooled),
        np.full((1, 2, VIEW_COUNT), POOLED_VIEW_STD * is_pooled),
    ]
    offsets = _fit(peaks.take(usable), place[usable], priors)
    offsets = np.clip(offsets, -LARGEST, LARGEST_BY_VERDICTS if is_feedback else LARGEST)
    return {n: named for n, each in zip(pool, offsets, strict=True) if (named := _named(each))}


def _fit(peaks: Peaks, place: Integers, priors: list[Floats]) -> Floats:
    """Each prior is a part's standard deviation by series, side and view, and is broadcast."""
    firsts, group = _grouping(peaks)
    sign = np.where(peaks.is_fault[firsts], 1.0, -1.0)
    weight = np.where(sign > 0, 1.0, FALSE_ALERT_COST)
    shape = np.broadcast_shapes(*(prior.shape for prior in priors))
    cell, ends = place * NO_VIEW + peaks.view, np.cumsum([prior.size for prior in priors])

    def offsets(parts: Floats) -> Floats:
        each = zip(priors, np.split(parts, ends[:-1]), strict=True)
        return sum((prior * part.reshape(prior.shape) for prior, part in each), np.zeros(shape))

    def loss(parts: Floats) -> tuple[float, Floats]:
        margin = peaks.margin - offsets(parts).ravel()[cell]
        share = np.exp((margin - np.maximum.reduceat(margin, firsts)[group]) / SOFTNESS)
        share /= np.add.reduceat(share, firsts)[group]
        highest = np.add.reduceat(share * margin, firsts)
        right = expit(SLOPE * sign * highest)
        likelihood = WRONG_LABELS + (1 - WRONG_LABELS) * right
        pull = weight * SLOPE * sign * (1 - WRONG_LABELS) * right * (1 - right) / likelihood
        by_peak = pull[group] * share * (1 + (margin - highest[group]) / SOFTNESS)
        by_cell = np.bincount(cell, by_peak, math.prod(shape)).astype(float).reshape(shape)
        gradient = np.concatenate([(prior * _summed(by_cell, prior)).ravel() for prior in priors])
        return float(parts @ parts / 2 - weight @ np.log(likelihood)), parts + gradient

    # The pool's two parts, which are the last, together reach no further than this.
    reach = np.full(ends[-1], np.inf)
    reach[ends[-3] :] = LARGEST_POOLED / (POOLED_SIDE_STD + POOLED_VIEW_STD)
    best = minimize(loss, np.zeros(ends[-1]), jac=True, bounds=Bounds(-reach, reach), tol=1e-8)
    return offsets(best.x)


def _summed(cells: Floats, like: Floats) -> Floats:
    axes = tuple(axis for axis, size in enumerate(like.shape) if size == 1)
    total: Floats = cells.sum(axis=axes, keepdims=True)
    return total


def _grouping(peaks: Peaks) -> tuple[Integers, Integers]:
    """Where each group begins, and each peak's group."""
    begins = np.diff(peaks.group, prepend=-1) != 0
    return np.flatnonzero(begins), np.cumsum(begins) - 1


def _named(offsets: Floats) -> Offsets:
    named: Offsets = {}
    for index in np.flatnonzero(np.abs(offsets) >= SMALLEST).tolist():
        side, view = divmod(index, VIEW_COUNT)
        named.setdefault(SIDE_NAMES[side], {})[VIEW_NAMES[view]] = round(offsets.item(index), 2)
    return named
