"""The pass over a batch that keeps the histories, and raises and ends forecasts."""

import math

import numpy as np
from numpy.typing import NDArray

from monitor.core.batch import Floats
from monitor.core.jit import Record, Records, inline, kernel, rarely
from monitor.detect.forecast import daily, trend
from monitor.detect.forecast.trend import DAY, HOUR
from monitor.detect.incidents.events import log_event
from monitor.detect.records import FIRED, FORECAST, INTERRUPTED, RECOVERED, SUPERSEDED
from monitor.detect.series import peaks
from monitor.detect.series.peaks import HANDED_OVER, QUIET, WARNING

FAST_BUCKETS = 96
"""In the horizon, which is `warn_before`."""
SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 48)
"""Of blocks, in buckets."""
STRAYS_TO_BELIEVE = 3
FARTHEST = 1e30


def scratch() -> tuple[Floats, Floats]:
    return np.empty(peaks.BUCKETS), np.empty(peaks.BUCKETS)


@kernel
def forecast(
    rows: Records,
    places: NDArray[np.int32],
    forecasts: Records,
    events: Records,
    blocks: Floats,
    spare: Floats,
) -> None:
    """`places[slot]` is one more than the place of a series' first forecast, or 0."""
    for index in range(len(rows)):
        row = rows[index]
        first = places[row.slot] - 1 if row.slot < len(places) else -1
        if first < 0:
            continue
        last = first + (first + 1 < len(forecasts) and forecasts[first + 1].slot == row.slot)
        for place in range(first, last + 1):
            own = forecasts[place]
            if row.pauses or row.beyond_limit:
                _give_way(index, row, own, events)
            if not math.isnan(row.value + row.time) and _remember(own, row, blocks, spare):
                may_fire = forecasts[first + last - place].phase != WARNING and own.levels[0] <= 0
                may_fire &= not (row.muted or row.beyond_limit)
                _follow(index, row, own, _wait(own, row.gap, blocks, spare), may_fire, events)


@rarely
def _give_way(index: int, row: Record, own: Record, events: Records) -> None:
    """After the limit's own alert, the same approach is not announced again."""
    if own.phase == WARNING:
        _log_end(index, own, INTERRUPTED if row.pauses else SUPERSEDED, events)
    if row.pauses:
        own.phase = own.votes = QUIET
    elif own.phase != QUIET or own.side * (row.value - own.limit) > 0 < own.levels[0]:
        own.phase, own.votes = HANDED_OVER, 0


@inline
def _remember(own: Record, row: Record, blocks: Floats, spare: Floats) -> bool:
    """Return whether it is time for a new estimate."""
    level = min(max(own.side * (row.value - own.limit), -FARTHEST), FARTHEST)
    step = row.time - own.latest
    if not abs(step) <= max(10 * row.gap, own.slow.width):
        own.strays += 1
        if own.strays < STRAYS_TO_BELIEVE and own.fast.width:
            return False
        if not 0 < step < peaks.BUCKETS * own.slow.width / 2:
            _begin(own, row.time, level)
    elif step < 0:
        return False
    own.strays, own.latest = 0, row.time
    newer, older = own.levels[0], own.levels[1]
    own.levels[0], own.levels[1] = level, newer
    own.nearest = max(own.nearest, level)
    if 2 * row.gap < own.fast.width:
        level = max(min(level, newer), min(max(level, newer), older))  # The median drops spikes.
    if peaks.add(own.slow, row.time, level):
        own.wait = _slow_wait(own, row.gap, blocks, spare)
    return peaks.add(own.fast, row.time, level)


@rarely
def _begin(own: Record, time: float, level: float) -> None:
    hours = 1
    while hours < 24 and (24 % hours or 48 * hours * HOUR < own.horizon):
        hours += 1
    peaks.begin(own.slow, hours * HOUR, time, level)
    peaks.begin(own.fast, own.horizon / FAST_BUCKETS, time, level)
    own.levels[0] = own.levels[1] = level
    own.wait, own.new_slope = math.inf, 0.0


@rarely
def _slow_wait(own: Record, gap: float, blocks: Floats, spare: Floats) -> float:
    slow = own.slow
    days = daily.days_alike(slow, True)
    own.new_slope = daily.new_slope(slow, days, spare) if days else 0.0
    if own.new_slope:
        wait = daily.wait_by_new_slope(slow, days, own.new_slope, 2 * own.horizon, spare)
        return min(wait, _soonest(own, slow, gap, DAY / 7, days, blocks, spare))
    days = daily.days_alike(slow, False)
    if not days:
        return _soonest(own, slow, gap, max(2 * DAY, own.horizon), 0, blocks, spare)
    wait = daily.wait_by_days(slow, days, 2 * own.horizon, blocks, spare)
    return min(wait, _soonest(own, slow, gap, DAY / 7, days, blocks, spare))


@rarely
def _wait(own: Record, gap: float, blocks: Floats, spare: Floats) -> float:
    """Seconds to the limit, or infinity."""
    fast, slow = own.fast, own.slow
    wait = max(own.wait - (own.latest - slow.bucket * slow.width), fast.width)
    wait = min(wait, _soonest(own, fast, gap, 0.99 * slow.width, -1, blocks, spare))
    # Until it has shown a whole day, a long rise may be the first half of a cycle.
    age = max(fast.count * fast.width, slow.count * slow.width)
    is_young = age < min(1.1 * DAY, 2.2 * own.horizon)
    return math.inf if is_young and wait > age / 8 else wait


@rarely
def _soonest(
    own: Record,
    history: Record,
    gap: float,
    largest: float,
    days: int,
    blocks: Floats,
    spare: Floats,
) -> float:
    """By trends in blocks of up to `largest` seconds. `days` is -1 if it is not yet known."""
    soonest = math.inf
    for size in SIZES:
        seconds = size * history.width
        if seconds > largest:
            break
        if seconds < 0.9 * gap:
            continue
        is_warning = own.phase != QUIET
        wait, slope = trend.wait_by_trend(history, size, own.slow, is_warning, blocks, spare)
        if wait < soonest:
            days = daily.days_alike(own.slow, own.new_slope > 0) if days < 0 else days
            # Hourly peaks cannot time a crossing that is less than an hour away.
            is_daily = days > 0 and own.horizon > 2 * own.slow.width
            span, rest = trend.STEPS * seconds, slope - 1.3 * own.new_slope
            if not (is_daily and daily.is_usual_rise(own.slow, days, span, rest)):
                soonest = wait
    return soonest


@rarely
def _follow(
    index: int, row: Record, own: Record, wait: float, may_fire: bool, events: Records
) -> None:
    """It fires within the horizon and ends beyond twice that, each after several estimates."""
    is_near = wait <= 2 * own.horizon
    if own.phase == HANDED_OVER:
        is_near |= row.beyond_limit or _has_just_passed(own)
    if is_near == (own.phase != QUIET):
        own.votes = 0
        return
    own.voted = own.voted if own.votes else row.time
    own.votes, lasted = min(own.votes + 1, 255), row.time - own.voted
    if own.phase != QUIET:
        if own.votes >= 3 and lasted >= own.horizon / 4:
            if own.phase == WARNING:
                _log_end(index, own, RECOVERED, events)
            own.phase = own.votes = QUIET
    elif may_fire and own.votes >= 2 and lasted >= wait / 12 and wait <= own.horizon:
        own.phase, own.votes = WARNING, 0
        own.began, own.nearest, row.alert = row.time, own.levels[0], True
        event = log_event(events, index, own.slot, FORECAST, FIRED, row.time)
        event.peak, event.peak_score = own.limit, wait


@inline
def _has_just_passed(own: Record) -> bool:
    """A cycle whose peaks are over the limit is not announced before each of them."""
    slow = own.slow
    span = min(math.ceil(min(1.1 * DAY, 2.2 * own.horizon) / slow.width), slow.count)
    return trend.highest(slow, 0, span) > 0


@inline
def _log_end(index: int, own: Record, change: int, events: Records) -> None:
    event = log_event(events, index, own.slot, FORECAST, change, own.began)
    event.peak = own.limit + own.side * own.nearest
