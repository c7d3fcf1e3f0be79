"""What the network is told of a view that is far out. Nothing here depends on units or sign.

Each input is bounded and near zero for an ordinary series. Sizes are in doublings.
"""

from typing import Any

import numpy as np

from monitor.core.jit import Record, inline, rarely
from monitor.detect.detectors.auto import peaks
from monitor.detect.detectors.auto.model import (
    LONG,
    RANKS,
    RESIDUAL,
    STEP,
    UNREST,
    VALUE,
    VIEW_COUNT,
)
from monitor.detect.detectors.auto.views import samples
from monitor.detect.detectors.reference.history import sign
from monitor.detect.detectors.reference.model import Expectation
from monitor.detect.detectors.reference.record import DAY, HIGH, LOW
from monitor.detect.detectors.reference.schedule import nearer_outlook

_PEAK_RANKS = (0, 1, 3, 9, RANKS - 1)
_VALUE_RANKS = (1, 5, 15)

_INPUTS = {
    "is_view": VIEW_COUNT,
    "other_views": VIEW_COUNT,  # their z, as a share of this one's
    "peaks": len(_PEAK_RANKS),  # this view's, on this side
    "peaks_over_z": 4,  # the recent, the earlier, the largest and the third largest
    "like_peaks": 1,  # how many were of about this size
    "value_peaks": len(_VALUE_RANKS),  # over the value's own z
    "extremes": 4,  # of this hour on earlier days and weeks, over the reading
    "other_side": 1,  # this view's peaks there
    "samples": 1,
    "days": 1,
    "gap": 1,
    "volatility": 1,  # of the last readings
    "hour_spread": 1,
    "seasonality": 1,  # the value's σ over the residual's
    "roughness": 1,  # the step's σ over the value's
    "heaviness": 1,  # σ over the mean absolute deviation
    "persistence": 1,  # the σ of the long average
    "repeats": 1,
    "has_levels": 1,
    "is_rare_zero": 1,
    "size": 1,  # the deviation over the value's σ
}
CONTEXT = np.dtype([(name, "f4", (count,) * (count > 1)) for name, count in _INPUTS.items()])
INPUTS = sum(_INPUTS.values())
EXCUSING = ("peaks", "peaks_over_z", "like_peaks", "value_peaks", "extremes")
"""More of these can only raise a tolerance."""


@rarely
def describe(context: Record, model: Record, now: Expectation, view: int, z: float) -> None:
    reference, views = model.reference, model.views
    side, precision = HIGH if z > 0 else LOW, views.precision
    for other in range(VIEW_COUNT):
        context.is_view[other] = other == view
        share = views.z[other] / (abs(z) if other == UNREST else z)
        context.other_views[other] = _within(share, -0.5, 2)
    _describe_peaks(context, model.peaks, view, side, log2(abs(z)), sign(side) * views.z[VALUE])
    _describe_extremes(context, reference.seasons, now, side)
    context.samples = _within(log2(samples(views, view)), 0, 13) / 3 - 2.5
    context.days = _within(log2(reference.seconds / DAY + 0.25), -2, 5) / 2 - 1
    context.gap = _within(log2(reference.gap / 300), -2.3, 3.6) / 3
    context.volatility = _within(log2(views.volatility), -2, 3)
    context.has_levels = reference.levels.in_force
    context.hour_spread = 0 if reference.levels.in_force else _within(log2(now.spread), -2, 2)
    scale = max(reference.scale, reference.floor)
    context.seasonality = _within(-log2(precision[VALUE] * scale), -1, 4) / 2
    context.roughness = _within(log2(precision[VALUE] / precision[STEP]), -5, 1) / 2
    context.heaviness = 2 * _within(-log2(precision[RESIDUAL]), 0, 2)
    context.persistence = _within(log2(precision[RESIDUAL] / precision[LONG]), -4, 0) / 2 + 1
    context.repeats = 2 * reference.repeats
    context.is_rare_zero = now.y == -reference.origin and reference.zeros < 16
    deviation = abs(z) / precision[view] * (1.0 if view < RESIDUAL else now.std)
    context.size = _within(log2(deviation * precision[VALUE]), -1, 4) / 2


@inline
def log2(value: Any) -> float:
    """To within 0.01, from the bits of a float. The exact one would be most of the work here."""
    bits = np.float32(min(max(value, 1e-30), 1e30)).view(np.int32)
    fraction = (bits & 0x7FFFFF) * (1 / 0x800000)
    return float((bits >> 23) - 127 + fraction + 0.346 * fraction * (1 - fraction))


@inline
def _within(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@inline
def _describe_peaks(
    context: Record, own: Record, view: int, side: int, size: float, value_z: float
) -> None:
    for index, rank in enumerate(_PEAK_RANKS):
        context.peaks[index] = _within(peaks.ranked(own, side, view, rank), 1, 8) - 2.5
    context.other_side = _within(peaks.ranked(own, 1 - side, view, 3), 1, 8) - 2.5
    context.peaks_over_z[0] = _within(own.recent[side, view] - size, -2, 1)
    context.peaks_over_z[1] = _within(own.earlier[side, view] - size, -2, 1)
    context.peaks_over_z[2] = _within(peaks.ranked(own, side, view, 0) - size, -2, 1)
    context.peaks_over_z[3] = _within(peaks.ranked(own, side, view, 2) - size, -2, 1)
    alike, least, most = 0, int(peaks.STEPS * (size - 0.4)), int(peaks.STEPS * (size + 1.2))
    for rank in range(RANKS):
        alike += (own.ranked[side, view, rank] > least) & (own.ranked[side, view, rank] < most)
    context.like_peaks = log2(1 + alike) / 2
    value_size = log2(max(value_z, 1.0))
    for index, rank in enumerate(_VALUE_RANKS):
        over = peaks.ranked(own, side, VALUE, rank) - value_size
        context.value_peaks[index] = _within(over, -2, 1)


@inline
def _describe_extremes(context: Record, seasons: Record, now: Expectation, side: int) -> None:
    own, nearer = seasons.outlooks[1], nearer_outlook(seasons, now.phase)
    deviation, unit = max(sign(side) * (now.y - now.expected), now.std), seasons.unit or 1.0
    for rank in range(2):
        day = max(own.day_extremes[side, rank], nearer.day_extremes[side, rank])
        week = max(own.week_extremes[side, rank], nearer.week_extremes[side, rank])
        for index, extreme in ((rank, day), (2 + rank, week)):
            beyond = (unit * extreme - sign(side) * now.y) / deviation
            context.extremes[index] = _within(beyond, -1, 0.3) + 0.5
