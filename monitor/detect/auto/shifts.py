"""Lasting shifts: held at a distance from the old level until they end or are accepted."""

import math

from monitor.detect.auto.bands import READINGS_TO_SPEAK, spread_to_std
from monitor.detect.auto.model import LEVEL
from monitor.detect.jit import Record, inline, rarely

HOLD_STDS = 4.5
RELEASE_SHARE = 0.6
READINGS_TO_HOLD = 3
SHIFT_MEMORY = 16


@inline
def is_held(model: Record) -> bool:
    return bool(model.away >= READINGS_TO_HOLD)


@rarely
def follow_shift(model: Record, y: float, daily: float) -> tuple[float, float]:
    """Count a reading within an incident as away or back. Return the anchor and its band.

    The anchor is the most precise of the baselines that a shift does not drag along.
    """
    level, anchor, variance = model.views[LEVEL], model.recent, model.around_recent.variance
    if level.variance < variance:
        anchor, variance = level.mean, level.variance
    seasonal = model.around_day.n >= READINGS_TO_SPEAK and not math.isnan(daily)
    if seasonal and model.around_day.variance < variance:
        anchor, variance = daily, model.around_day.variance
    band = HOLD_STDS * spread_to_std(model, variance, 1.0)

    if abs(y - anchor) > band * (RELEASE_SHARE if is_held(model) else 1.0):
        model.away = min(model.away + 1, SHIFT_MEMORY)
        model.shift += (y - anchor - model.shift) / model.away
    else:
        model.away = 0
    if is_held(model):
        model.recent = anchor
    return anchor, band


@inline
def learn_anchors(model: Record, clipped: float, daily: float, memory: float) -> None:
    _learn_spread(model.around_recent, clipped - model.recent, memory)
    if not math.isnan(daily):
        _learn_spread(model.around_day, clipped - daily, memory)


@inline
def _learn_spread(spread: Record, deviation: float, memory: float) -> None:
    spread.n += 1
    spread.variance += (deviation**2 - spread.variance) / min(spread.n, memory)
