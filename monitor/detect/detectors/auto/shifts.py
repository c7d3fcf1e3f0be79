"""Lasting shifts: held at a distance from the old level until they end or are accepted.

A series is *steady* if its noise is Gaussian, and its level or its daily curve predicts it about as
well as its last readings do. The noise then averages out, so a shift that is too small to show in
each reading can still be held.
"""

import math

from monitor.core.jit import Record, inline, rarely
from monitor.detect.detectors.auto.bands import PLAIN_HEAVINESS, READINGS_TO_SPEAK, spread_to_std
from monitor.detect.detectors.auto.model import LEVEL, STEP
from monitor.detect.detectors.auto.views import count_repeats, reading_before
from monitor.detect.detectors.window import WINDOW, median_and_mad

HOLD_STDS = 4.5
RELEASE_STDS = 2.7
PLAIN_RELEASE_STDS = 1.5
READINGS_TO_HOLD = 3
SHIFT_MEMORY = 16

STEADY_VARIANCE = 1.5
"""The most by which a steady series' variance exceeds the step view's."""
STEADY_HEAVINESS = 0.3
STEADY_DOUBT = 150.0
READINGS_TO_WEIGH = 600
"""Before it alerts, a shift has already raised a young model's variance and heaviness."""
STEADY_REPEATS = 4
"""A window with more is sparse or frozen, and has no noise to average."""

STEADY_HOLD_STDS = 3.0
CURVE_HOLD_STDS = 2.0
"""Lower where the daily curve moves too fast for the window's median to show a shift."""
MEDIAN_HOLD_STDS = 0.9
STRAY_STDS = 4.0
MODEST_STDS = 1000.0
"""A larger jump alerts whatever is learned, and a bursty series must learn its spread from them."""
FADED_STDS = 0.4
RETURN_ERRORS = 5.0
"""Standard errors by which the last readings must fall short of a shift to end it."""
SEASON_STANDS_STILL = 900.0
"""Seconds for which readings can be set against one point of the daily curve."""


@inline
def is_held(model: Record) -> bool:
    return bool(model.away >= READINGS_TO_HOLD)


@inline
def is_leaving(model: Record) -> bool:
    """Whether a modest shift may be starting. If it recurs, such readings would pass for noise."""
    level = model.views[LEVEL]
    modest = abs(level.deviation) < MODEST_STDS * level.std
    return bool(model.away and modest and model.heaviness < PLAIN_HEAVINESS)


@inline
def _is_steady(model: Record, variance: float) -> bool:
    learned = model.around_recent.n + WINDOW  # Unlike `age`, this stands still in a held shift.
    light = model.heaviness < STEADY_HEAVINESS or learned < READINGS_TO_WEIGH
    limit = STEADY_VARIANCE * (1 + STEADY_DOUBT / learned) * model.views[STEP].variance
    return bool(light and variance < limit)


@rarely
def follow_shift(model: Record, y: float, daily: float) -> tuple[float, float, bool]:
    """Count a reading within an incident as away or back.

    Return the anchor, which is the most precise of the baselines that a shift does not drag along,
    its band, and whether the series is steady.
    """
    anchor, variance, span = _slow_anchor(model, daily)
    most_repeats = 2 * STEADY_REPEATS if is_held(model) else STEADY_REPEATS
    steady = _is_steady(model, variance) and count_repeats(model) <= most_repeats
    if not steady and model.around_recent.variance < variance:
        anchor, variance = model.recent, model.around_recent.variance
    std, distance = spread_to_std(model, variance, 1.0), y - anchor

    if not steady:
        release = PLAIN_RELEASE_STDS if model.heaviness < PLAIN_HEAVINESS else RELEASE_STDS
        away = abs(distance) > (release if is_held(model) else HOLD_STDS) * std
    elif is_held(model):
        away = abs(distance) > RELEASE_STDS * std or not _has_returned(model, anchor, std, span)
    else:
        away = abs(distance) > (STEADY_HOLD_STDS if span == WINDOW else CURVE_HOLD_STDS) * std
        shift = _window_shift(model, anchor, std) if span == WINDOW else 0.0
        if abs(shift) > MEDIAN_HOLD_STDS * std:
            away, model.away, model.shift = True, WINDOW // 2, shift

    model.away = min(model.away + 1, SHIFT_MEMORY) if away else 0
    if away:
        model.shift += (distance - model.shift) / model.away
    if is_held(model):
        model.recent = anchor
        if steady:  # The hour's mean may hold the readings from before the alert.
            model.hour_sum = model.hour_count = 0.0
    return anchor, HOLD_STDS * std, steady


@inline
def _slow_anchor(model: Record, daily: float) -> tuple[float, float, int]:
    """The level or the daily curve, its variance, and for how many past readings it holds."""
    level, around_day = model.views[LEVEL], model.around_day
    seasonal = around_day.n >= READINGS_TO_SPEAK and not math.isnan(daily)
    if not seasonal or level.variance <= around_day.variance:
        return level.mean, level.variance, WINDOW
    span = int(min(1 + SEASON_STANDS_STILL / max(model.gap, 1.0), WINDOW))
    return daily, around_day.variance, WINDOW if _is_steady(model, level.variance) else span


@inline
def _window_shift(model: Record, anchor: float, std: float) -> float:
    """The median's distance, or 0 if a spike or the end of a shift may have moved it."""
    median = median_and_mad(model.window)[0]
    for index in range(WINDOW):
        if abs(model.window[index] - median) >= STRAY_STDS * std:
            return 0.0
    return float(median - model.origin - anchor)


@inline
def _has_returned(model: Record, anchor: float, std: float, span: int) -> bool:
    """Whether the shift has faded, or the last few readings are too near the anchor to be of it."""
    size, side, total = abs(model.shift), math.copysign(1.0, model.shift), 0.0
    for count in range(1, min(span, model.away) + 1):
        distance = side * (reading_before(model, count - 1) - model.origin - anchor)
        total += distance
        if count > 1:  # The shift as it stood before these readings wore it down.
            size += (size - distance) / (SHIFT_MEMORY - 1)
        if count * size - total > max(RETURN_ERRORS * std * math.sqrt(count), total):
            return True
    return bool(abs(model.shift) < FADED_STDS * std)


@inline
def learn_anchors(model: Record, clipped: float, daily: float, memory: float) -> None:
    _learn_spread(model.around_recent, clipped - model.recent, memory)
    if not math.isnan(daily):
        _learn_spread(model.around_day, clipped - daily, memory)


@inline
def _learn_spread(spread: Record, deviation: float, memory: float) -> None:
    spread.n += 1
    spread.variance += (deviation**2 - spread.variance) / min(spread.n, memory)
