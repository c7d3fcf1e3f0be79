"""Daily and weekly cycles, from the same hour of earlier days and weeks.

The daily value is a winsorised mean of 14 days, and the weekly one a mean of two weeks. Hours that
were part of a departure count only where they are the majority, so one outage teaches nothing and a
repeated one does. The weekly value waits for a third, and is that of like days until then.
Each value's weight is its regression coefficient on the hours that followed, outside departures, so
that no fault draws the expected value onto itself while it lasts.
At one reading a day, a slot is a day and the "daily" cycle is the week.
"""

import math

from monitor.core.jit import Record, inline, rarely
from monitor.detect.departure.former import Move, moved
from monitor.detect.detectors.reference import history, recurrence, schedule
from monitor.detect.detectors.reference.record import (
    CLEAN,
    DAY,
    DAYS,
    HELD,
    HELD_LONG,
    HIGH,
    HOUR,
    LOW,
    SLOTS,
    VOID,
    WEEK,
)

SPREAD_PRIOR = 32.0
"""Readings that an hour needs before its own σ counts for half."""
LEAST_SPREAD = 0.05
LONGEST_STAY = 6 * DAY
"""A level that is left again within this time may be a part of the week, such as its workdays."""


@inline
def period(seasons: Record) -> int:
    return 24 if seasons.width == HOUR else 7


@inline
def slot_width(gap: float) -> float:
    return HOUR if gap < 0.75 * DAY else DAY


@inline
def how_held(seconds: float) -> int:
    """For a slot that is so far into a departure. Enough is kept to learn a weekend from."""
    return HELD if seconds <= 23 * HOUR else HELD_LONG if seconds <= 60 * HOUR else VOID


@rarely
def clear(reference: Record) -> None:
    seasons = reference.seasons
    seasons.width, seasons.unit = slot_width(reference.gap), reference.change
    for slot in range(SLOTS):
        history.forget(seasons, slot)
    for hour in range(24):
        seasons.spread[hour] = 1.0
    seasons.visits = seasons.missed = seasons.centre = 0.0
    forget_weights(seasons)
    open_slot(reference, seasons.slot)


@inline
def forget_weights(seasons: Record) -> None:
    seasons.daily_product = seasons.daily_square = seasons.daily_weight = 0.0
    seasons.weekly_product = seasons.weekly_square = seasons.weekly_weight = 0.0
    seasons.daily_offset = 0.0


@inline
def daily_strength(seasons: Record) -> float:
    """The daily cycle's own weight. `daily_weight` is raised to the weekly one."""
    return _weight(seasons.daily_product, seasons.daily_square)


@inline
def expected(reference: Record, phase: float) -> float:
    """The expected value at a point of the present slot, from 0 to 1, but for the bias."""
    seasons = reference.seasons
    if math.isnan(seasons.curve[1]):
        return float(reference.mean)
    flat = (1 - seasons.daily_weight) * reference.mean
    return float(flat + _interpolate(seasons.curve, phase - seasons.centre))


@inline
def weekly_part(seasons: Record, phase: float) -> float:
    """What the weekly cycle adds to `expected`."""
    lean = phase - seasons.centre
    now, other = seasons.outlooks[1].daily, seasons.outlooks[2 if lean > 0 else 0].daily
    daily = now if math.isnan(other) else now + abs(lean) * (other - now)
    return float(_interpolate(seasons.curve, lean) - seasons.daily_weight * daily)


@inline
def spread(seasons: Record, phase: float) -> float:
    return _interpolate(seasons.spreads, phase - seasons.centre)


@inline
def note(seasons: Record, y: float, phase: float, is_blip: bool, held: int) -> None:
    """Add a reading to the present slot. A blip counts among its extremes alone."""
    seasons.count += 1
    seasons.phase_sum += phase
    seasons.low, seasons.high = min(seasons.low, y), max(seasons.high, y)
    seasons.held = max(seasons.held, held)
    if not is_blip:
        seasons.level_count += 1
        seasons.level_sum += y


@rarely
def open_slot(reference: Record, slot: int) -> None:
    seasons = reference.seasons
    if slot == seasons.slot + 1:
        seasons.outlooks[0] = seasons.outlooks[1]
        seasons.outlooks[1] = seasons.outlooks[2]
        seasons.slot = slot
        _look_back(reference, 2)
        _draw_curve(reference)
    else:
        seasons.slot = slot
        refresh(reference)
    seasons.count = seasons.phase_sum = seasons.level_count = seasons.level_sum = 0.0
    seasons.spread_count = seasons.spread_sum = 0.0
    seasons.low, seasons.high, seasons.held = math.inf, -math.inf, CLEAN


@rarely
def refresh(reference: Record) -> None:
    for index in range(3):
        _look_back(reference, index)
    _draw_curve(reference)


@rarely
def close_slot(reference: Record, value_std: float) -> None:
    """Learn the present slot. A sliver of one, as from a stray timestamp, is left out."""
    seasons = reference.seasons
    if seasons.count * reference.gap <= 0.4 * seasons.width or seasons.held == VOID:
        return
    seasons.visits += 1
    seasons.centre += (seasons.phase_sum / seasons.count - seasons.centre) / min(seasons.visits, 24)
    schedule.find_missed_job(reference)
    mean = (seasons.low + seasons.high) / 2
    if seasons.level_count:
        mean = seasons.level_sum / seasons.level_count
    _learn_weights(reference, mean, 4 * value_std)
    held = max(seasons.held, HELD if seasons.missed else CLEAN)
    if schedule.lacks_weekly_job(reference):
        schedule.keep_weekly_job(reference)
    else:
        history.store(seasons, seasons.slot, mean, seasons.low, seasons.high, held)
    if seasons.spread_count:
        hour, weight = seasons.slot % period(seasons), min(seasons.spread_count, 8.0)
        rate = weight / (SPREAD_PRIOR + weight * min(seasons.visits / period(seasons) + 1, 10))
        step = seasons.spread_sum / seasons.spread_count - seasons.spread[hour]
        seasons.spread[hour] = max(seasons.spread[hour] + rate * step, LEAST_SPREAD)


@rarely
def move(reference: Record, by: Move, since: int, is_return: bool) -> None:
    """Move the slots before `since`. Later ones are the new normal, or were a departure."""
    seasons = reference.seasons
    for slot in range(seasons.slot - SLOTS, seasons.slot):
        mean = history.mean(seasons, slot)
        if slot < since and not math.isnan(mean):
            low, high = -history.extreme(seasons, slot, LOW), history.extreme(seasons, slot, HIGH)
            held = history.held(seasons, slot)
            history.store(seasons, slot, moved(by, mean), moved(by, low), moved(by, high), held)
            continue
        held = how_held((slot - since + 1) * seasons.width) if is_return else CLEAN
        if (seasons.slot - since) * seasons.width <= LONGEST_STAY:
            held = min(held, HELD_LONG)
        history.hold(seasons, slot, held)
        if slot == since or held == VOID:
            history.forget(seasons, slot)
    seasons.held = VOID
    refresh(reference)


@rarely
def has_weekly_job(reference: Record, slot: int, side: float) -> bool:
    """Whether, a week before, an hour was far above (1) or below (-1) its level on like days."""
    seasons = reference.seasons
    growth = reference.trend.slope * seasons.width
    job = history.mean(seasons, slot - WEEK) + growth * WEEK - _on_like_days(seasons, slot, growth)
    return bool(seasons.width == HOUR and side * job > schedule.least_job(reference))


@inline
def _interpolate(points: Record, lean: float) -> float:
    return float(points[1] + abs(lean) * (points[2 if lean > 0 else 0] - points[1]))


@rarely
def _look_back(reference: Record, index: int) -> None:
    seasons = reference.seasons
    outlook, slot = seasons.outlooks[index], seasons.slot + index - 1
    growth, weeks = reference.trend.slope * seasons.width, SLOTS // WEEK * (seasons.width == HOUR)
    outlook.daily = _typical(seasons, slot, period(seasons), DAYS, growth)
    outlook.weekly = _typical(seasons, slot, WEEK, weeks, growth)
    has_weeks = weeks and (seasons.visits > SLOTS or not math.isnan(outlook.weekly))
    rest = _on_like_days(seasons, slot, growth) if has_weeks else math.nan
    if not (math.isnan(rest) or history.is_confirmed(seasons, slot)):
        outlook.weekly = rest
    schedule.look_back(seasons, outlook, slot, period(seasons), weeks, growth, rest)


@rarely
def _on_like_days(seasons: Record, slot: int, growth: float) -> float:
    """An hour's mean on the other workdays, or days of the weekend, outside departures."""
    count, total = 0, 0.0
    for earlier in range(slot - 24, slot - SLOTS, -24):
        is_like = schedule.is_weekend(earlier) == schedule.is_weekend(slot)
        if is_like and earlier != slot - WEEK and history.is_clean(seasons, earlier):
            count += 1
            total += history.mean(seasons, earlier) + growth * (slot - earlier)
    return total / count if count else math.nan


@inline
def _typical(seasons: Record, slot: int, step: int, visits: int, growth: float) -> float:
    mean, held_majority = _winsorised_mean(seasons, slot, step, visits, growth, False)
    return _winsorised_mean(seasons, slot, step, visits, growth, True)[0] if held_majority else mean


@rarely
def _winsorised_mean(
    seasons: Record, slot: int, step: int, visits: int, growth: float, with_held: bool
) -> tuple[float, bool]:
    """With a quarter at each end drawn in. Also, whether those left out are the rule."""
    count = left_out = 0
    total, highest, lowest = 0.0, history.NONE, history.NONE
    for visit in range(1, visits + 1):
        mean, is_held = _earlier(seasons, slot, visit * step, step, growth)
        if is_held and not with_held:
            left_out += 1
        elif not math.isnan(mean):
            count += 1
            highest = history.keep_largest(highest, mean)
            lowest = history.keep_largest(lowest, -mean)
    low, high = -lowest[(count + 1) // 4], highest[(count + 1) // 4]
    for visit in range(1, visits + 1):
        mean, is_held = _earlier(seasons, slot, visit * step, step, growth)
        if not math.isnan(mean) and (with_held or not is_held):
            total += min(max(mean, low), high)
    # One departure is no rule, unless it was the first weekend of a series with a weekly cycle.
    one_is_enough = step == WEEK and schedule.has_weekends(seasons) and schedule.is_weekend(slot)
    return total / count, left_out > max(count, not one_is_enough)


@inline
def _earlier(seasons: Record, slot: int, back: int, step: int, growth: float) -> tuple[float, bool]:
    """An earlier slot's mean, or NaN if it is of no use, and whether it was in a departure."""
    mean = history.mean(seasons, slot - back) + growth * back
    if math.isnan(mean) or history.is_own_echo(seasons, slot - back, step):
        return math.nan, False
    return mean, history.held(seasons, slot - back) > 0


@rarely
def _draw_curve(reference: Record) -> None:
    seasons = reference.seasons
    curve = seasons.curve
    for index in range(3):
        outlook = seasons.outlooks[index]
        curve[index] = seasons.daily_weight * outlook.daily
        if not math.isnan(outlook.weekly):
            curve[index] += seasons.weekly_weight * (outlook.weekly - outlook.daily)
        seasons.spreads[index] = seasons.spread[(seasons.slot + index - 1) % period(seasons)]
    for index in (0, 2):
        if math.isnan(curve[index]):
            curve[index], seasons.spreads[index] = curve[1], seasons.spreads[1]
    now, last = seasons.outlooks[1], seasons.outlooks[0]
    seasons.step = now.daily - last.daily
    if abs(now.weekly - last.weekly) > abs(seasons.step):
        seasons.step = now.weekly - last.weekly
    # A step between two hours, as when a shift starts, is not smeared across them.
    before, after = curve[0] - curve[1], curve[2] - curve[1]
    if abs(before) > max(5 * abs(after), 6 * reference.scale):
        curve[0] = curve[1] - after
    if abs(after) > max(5 * abs(before), 6 * reference.scale):
        curve[2] = curve[1] - before


@inline
def _learn_weights(reference: Record, mean: float, limit: float) -> None:
    seasons = reference.seasons
    outlook = seasons.outlooks[1]
    if seasons.held or math.isnan(outlook.daily):
        return
    keep = 1 - 1 / (DAYS * period(seasons))
    daily, seen = outlook.daily - reference.mean, mean - reference.mean
    # On skewed data the winsorised means are all off to one side, which is no cycle.
    product, square = _terms(daily - seasons.daily_offset, seen - seasons.daily_offset, limit)
    if seasons.visits > 2 * period(seasons):
        step = min(max(daily - seasons.daily_offset, -limit), limit)
        seasons.daily_offset += step / (2 * period(seasons))
    before = daily_strength(seasons)
    seasons.daily_product = keep * seasons.daily_product + product
    seasons.daily_square = keep * seasons.daily_square + square
    weight = daily_strength(seasons)
    reference.bias -= (weight - before) * seasons.daily_offset
    left = seen - max(weight, seasons.weekly_weight) * daily
    recurrence.settle(reference, left)
    if not math.isnan(outlook.weekly):
        product, square = _terms(outlook.weekly - outlook.daily, left, limit)
        seasons.weekly_product = keep * seasons.weekly_product + product
        seasons.weekly_square = keep * seasons.weekly_square + square
        seasons.weekly_weight = _weight(seasons.weekly_product, seasons.weekly_square)
    # Weekends pull the daily value aside, so it must not be taken off by more than it is added.
    seasons.daily_weight = max(weight, seasons.weekly_weight)


@inline
def _terms(predicted: float, seen: float, limit: float) -> tuple[float, float]:
    """A regression's terms, bounded so that no one hour outweighs the rest."""
    square = min(abs(predicted), limit) ** 2
    return (square * min(max(seen / predicted, -2.0), 2.0) if square else 0.0), square


@inline
def _weight(product: float, square: float) -> float:
    """A tenth more makes up for the bounds."""
    return min(max(1.1 * product / square, 0.0), 1.0) if square > 0 else 0.0
