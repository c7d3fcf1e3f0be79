"""Fitting a series' offsets to `auto`'s tolerances, by logistic regression with a ridge penalty.

With m the highest margin in an incident or a healthy stretch, less its view's offset,

    P(an alert there is right) = σ(SLOPE · m)

Each offset is the sum of one for the series and one for the view and side. The penalty lets one
label move them a little, and many a lot. A share of the labels is taken to be wrong, so that one
which is far out of reach pulls on nothing.
"""

from itertools import pairwise

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from monitor.core.batch import Floats, Integers
from monitor.core.model import Offsets
from monitor.detect.detectors.auto.model import VIEW_COUNT, VIEW_NAMES
from monitor.detect.detectors.auto.offsets import SIDE_NAMES
from monitor.offline.calibrate.peaks import NO_VIEW, Peaks

SLOPE = 2.5
PRIOR_STD = 1.1
"""Of each of the two parts, in doublings."""
FALSE_ALERT_COST = 0.7
"""Against a miss."""
WRONG_LABELS = 0.05
SOFTNESS = 0.2
"""Views whose margins are within about this of the highest share in it."""
LARGEST = 2.0
LARGEST_BY_VERDICTS = 1.0
"""Verdicts are on alerts, so they speak for silence far more often than against it."""
SMALLEST = 0.05


def fit_offsets(peaks: Peaks, series: Integers, is_feedback: bool) -> dict[int, Offsets]:
    """For the series, given for each peak, that have an error which an offset could put right."""
    edges = np.flatnonzero(np.diff(series, prepend=-1, append=-1))
    fitted = {
        int(series[first]): _named(_fit(peaks.take(slice(first, end)), is_feedback))
        for first, end in pairwise(edges.tolist())
    }
    return {number: offsets for number, offsets in fitted.items() if offsets}


def _fit(peaks: Peaks, is_feedback: bool) -> Floats:
    firsts, group = _grouping(peaks)
    alerts = (np.maximum.reduceat(peaks.margin, firsts) > 0)[group]
    usable = ~np.logical_or.reduceat(peaks.view == NO_VIEW, firsts)[group]
    if not (usable & (alerts != peaks.is_fault)).any():
        return np.zeros(NO_VIEW)
    # With no word of a real fault, only the views that raised the false alarms give way.
    is_one_sided = is_feedback and not peaks.is_fault.any()
    peaks = peaks.take(usable & (peaks.margin > 0) if is_one_sided else usable)
    shared = 0.0 if is_one_sided else 1.0

    firsts, group = _grouping(peaks)
    sign = np.where(peaks.is_fault[firsts], 1.0, -1.0)
    weight = np.where(sign > 0, 1.0, FALSE_ALERT_COST)

    def offsets(parts: Floats) -> Floats:
        both: Floats = PRIOR_STD * (parts[1:] + shared * parts[0])
        return both

    def loss(parts: Floats) -> tuple[float, Floats]:
        margin = peaks.margin - offsets(parts)[peaks.view]
        share = np.exp((margin - np.maximum.reduceat(margin, firsts)[group]) / SOFTNESS)
        share /= np.add.reduceat(share, firsts)[group]
        highest = np.add.reduceat(share * margin, firsts)
        right = expit(SLOPE * sign * highest)
        likelihood = WRONG_LABELS + (1 - WRONG_LABELS) * right
        pull = weight * SLOPE * sign * (1 - WRONG_LABELS) * right * (1 - right) / likelihood
        by_peak = pull[group] * share * (1 + (margin - highest[group]) / SOFTNESS)
        by_view = PRIOR_STD * np.bincount(peaks.view, by_peak, NO_VIEW)
        gradient = parts + np.append(shared * by_view.sum(), by_view)
        return float(parts @ parts / 2 - weight @ np.log(likelihood)), gradient

    best = minimize(loss, np.zeros(NO_VIEW + 1), jac=True, method="L-BFGS-B", tol=1e-6).x
    return np.clip(offsets(best), -LARGEST, LARGEST_BY_VERDICTS if is_feedback else LARGEST)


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
