"""Steady growth: the median change from one day's mean to the next, where that is significant.

A median of two weeks does not take a leak for growth until the leak is a week old.
"""

import math

from monitor.core.jit import Record, inline, rarely
from monitor.detect.detectors.reference.record import DAY, DAYS

FEWEST_CHANGES = 3


@inline
def clear(trend: Record) -> None:
    trend.sum = trend.count = 0.0
    for day in range(DAYS + 1):
        trend.means[day] = math.nan


@rarely
def close_day(trend: Record, gap: float) -> float:
    """Return the rise a second that the days so far show."""
    for day in range(DAYS, 0, -1):
        trend.means[day] = trend.means[day - 1]
    is_whole = trend.count * gap >= 0.9 * DAY
    trend.means[0] = trend.sum / trend.count if is_whole else math.nan
    trend.sum = trend.count = 0.0

    count, total = 0, 0.0
    for day in range(DAYS):
        if not math.isnan(_change(trend, day)):
            count, total = count + 1, total + _change(trend, day)
    if count < FEWEST_CHANGES or not is_whole:
        return float(trend.slope)
    median = (_ranked(trend, count // 2) + _ranked(trend, (count - 1) // 2)) / 2
    quartiles = _ranked(trend, count - 1 - count // 4) - _ranked(trend, count // 4)
    error = quartiles / math.sqrt(count) * (1 + 8 / count)
    # A long sawtooth rises on most days, but not overall.
    if abs(median) <= (1.5 if trend.slope else 3.0) * error or total / count / median < 0.5:
        return 0.0
    return median / DAY


@inline
def _change(trend: Record, day: int) -> float:
    return float(trend.means[day] - trend.means[day + 1])


@rarely
def _ranked(trend: Record, rank: int) -> float:
    """The change that has `rank` smaller ones."""
    found = -math.inf
    for day in range(DAYS):
        smaller = 0
        for other in range(DAYS):
            smaller += _change(trend, other) < _change(trend, day)
        if smaller <= rank and _change(trend, day) > found:
            found = _change(trend, day)
    return found
