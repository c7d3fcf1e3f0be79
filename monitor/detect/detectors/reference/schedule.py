"""Jobs: extremes that an hour reaches on a schedule, and hours that fail to reach theirs."""

import math

from monitor.core.jit import Record, inline, rarely
from monitor.detect.detectors.reference import history
from monitor.detect.detectors.reference.history import sign
from monitor.detect.detectors.reference.record import (
    DAYS,
    HELD,
    HIGH,
    HOUR,
    LOW,
    SLOTS,
    UNRELATED,
    WEEK,
)

DAYS_IN_A_ROW = 3
"""Or four days of seven, or both of two weeks. A young series needs only two days."""
MARGIN = 0.2
MISSED_STDS = 6.0
CHANCE = 3e-4
"""How likely a run of jobs may be without a schedule."""


@inline
def look_back(
    seasons: Record, outlook: Record, slot: int, day: int, weeks: int, growth: float, rest: float
) -> None:
    """`rest` is the hour's level on the other days of its kind."""
    for side in (LOW, HIGH):
        days, count, in_a_row = history.NONE, 0, math.inf
        for visit in range(1, 8):
            back = visit * day
            if has_weekends(seasons) and is_weekend(slot - back) != is_weekend(slot):
                continue
            extreme = history.extreme(seasons, slot - back, side) + sign(side) * growth * back
            if not (math.isnan(extreme) or history.is_own_echo(seasons, slot - back, day)):
                days, count = history.keep_largest(days, extreme), count + 1
                in_a_row = min(in_a_row, extreme) if count <= DAYS_IN_A_ROW else in_a_row
        weekly = history.NONE
        for visit in range(1, weeks + 1):
            back = visit * WEEK
            extreme = history.extreme(seasons, slot - back, side) + sign(side) * growth * back
            if not math.isnan(extreme):
                weekly = history.keep_largest(weekly, extreme)
        daily = max(days[3], in_a_row if count > 1 else -math.inf)
        # That the other days are without a weekly job does not excuse this one.
        job = sign(side) * (rest - outlook.weekly)
        is_rest = 2 * max(daily - sign(side) * rest, 0.0) < job and weekly[0] < daily - job / 2
        outlook.routine[side] = weekly[1] if is_rest else max(daily, weekly[1])
        for rank in range(2):
            outlook.day_extremes[side, rank] = days[rank] / (seasons.unit or 1.0)
            outlook.week_extremes[side, rank] = weekly[rank] / (seasons.unit or 1.0)


@inline
def outlook_std(reference: Record, index: int) -> float:
    return float(max(reference.scale * reference.seasons.spreads[index], reference.floor))


@inline
def least_job(reference: Record) -> float:
    return MISSED_STDS * outlook_std(reference, 1)


@inline
def nearer_outlook(seasons: Record, phase: float) -> Record:
    """Jobs are not punctual, so the nearer of the hours on either side counts too."""
    return seasons.outlooks[2 if phase > 0.5 else 0]


@rarely
def is_routine(seasons: Record, y: float, usual: float, phase: float) -> bool:
    """Whether a reading is no farther from `usual` than this hour goes on a schedule."""
    side = HIGH if y > usual else LOW
    reach = max(seasons.outlooks[1].routine[side], nearer_outlook(seasons, phase).routine[side])
    base = sign(side) * usual
    for index in range(3):
        if sign(side) * seasons.outlooks[index].daily < base:
            base = sign(side) * seasons.outlooks[index].daily
    return bool(1 / UNRELATED < (sign(side) * y - base) / max(reach - base, 0.0) <= 1 + MARGIN)


@inline
def is_on_the_hour(reference: Record, jump: float) -> bool:
    """Whether a jump is the step that this hour usually begins with, as a weekend does."""
    seasons = reference.seasons
    if seasons.count or not 0.5 < jump / seasons.step < 1.5:
        return False
    # Slow readings all begin an hour, so only a step of the weekly cycle counts.
    weekly_step = seasons.step - (seasons.outlooks[1].daily - seasons.outlooks[0].daily)
    is_weekly = abs(weekly_step) > least_job(reference)
    return bool(3 * reference.gap <= seasons.width or is_weekly)


@inline
def find_missed_job(reference: Record) -> None:
    """At an hour's end, set `missed` to the size of any failure, signed by the job's side."""
    seasons = reference.seasons
    seasons.missed = 0.0
    has_range = seasons.count >= 3 or reference.levels.in_force or 3 * reference.gap > HOUR
    if seasons.width != HOUR or reference.trend.slope != 0 or not has_range:
        return
    own_range = max(seasons.high - seasons.low, 3 * reference.change, reference.floor)
    for side in (LOW, HIGH):
        base = seasons.low if side == HIGH else -seasons.high
        if seasons.outlooks[1].routine[side] - base > 3 * own_range:
            _compare_with_earlier(seasons, side, 24, base, own_range)
            if history.is_confirmed(seasons, seasons.slot):
                _compare_with_earlier(seasons, side, WEEK, base, own_range)


@rarely
def lacks_weekly_job(reference: Record) -> bool:
    """Whether the present hour fell far short of both weeks' extreme, to that of the other days."""
    seasons = reference.seasons
    if seasons.width != HOUR or not history.is_confirmed(seasons, seasons.slot):
        return False
    for side in (LOW, HIGH):
        own = seasons.high if side == HIGH else -seasons.low
        lack = seasons.unit * seasons.outlooks[1].week_extremes[side, 1] - own
        if lack > max(least_job(reference), seasons.high - seasons.low):
            days = alike = 0
            for slot in range(seasons.slot - 24, seasons.slot - WEEK, -24):
                if is_weekend(slot) == is_weekend(seasons.slot):
                    days += 1
                    alike += abs(history.extreme(seasons, slot, side) - own) < lack / 2
            # The first hour of a long job is not reported, since the job may be late.
            goes_on = seasons.unit * seasons.outlooks[2].week_extremes[side, 1] - own > lack / 2
            is_job = seasons.held or seasons.missed or goes_on or _is_rare(seasons, side, lack / 2)
            if is_job and 2 * alike >= days:
                return True
    return False


@inline
def _is_rare(seasons: Record, side: int, size: float) -> bool:
    """Whether so few hours rise by `size` that two of them were not a week apart by chance."""
    rises = 0
    for slot in range(SLOTS):
        before = history.extreme(seasons, slot - 1, side)
        rises += history.extreme(seasons, slot, side) - before > size
    return (rises / SLOTS) ** 2 < CHANCE


@rarely
def keep_weekly_job(reference: Record) -> None:
    """Keep the run of two weeks ago in the present slot. It is held, so two misses end the job."""
    seasons, growth = reference.seasons, reference.trend.slope * SLOTS * HOUR
    slot = seasons.slot
    low, high = -history.extreme(seasons, slot, LOW), history.extreme(seasons, slot, HIGH)
    mean = history.mean(seasons, slot)
    history.store(seasons, slot, mean + growth, low + growth, high + growth, HELD)


@rarely
def _compare_with_earlier(
    seasons: Record, side: int, step: int, base: float, own_range: float
) -> None:
    """A normal model of the log of this hour's range, on earlier days of the same kind."""
    count = excused = 0
    total = squares = 0.0
    for slot in range(seasons.slot - step, seasons.slot - 24 * DAYS - 1, -step):
        reach = history.extreme(seasons, slot, side) - base
        if math.isnan(reach) or is_weekend(slot) != is_weekend(seasons.slot):
            continue
        if reach > 2 * own_range:
            size = math.log(reach / own_range)
            count, total, squares = count + 1, total + size, squares + size**2
        elif history.held(seasons, slot) and not excused:
            excused = 1  # One miss that was reported does not end a schedule.
        else:
            return
    if count < (4 if step == 24 else 2):
        return
    mean = total / count
    variance = max(squares - count * mean**2, 0.0) / (count - 1) * (1 + 4 / count) + 0.25 / count
    ratio, reach = mean / math.sqrt(variance) / MISSED_STDS, own_range * math.exp(mean)
    if ratio > max(abs(seasons.missed), 1.0) and _is_schedule(seasons, side, base, reach, count):
        seasons.missed, seasons.missed_level = sign(side) * ratio, sign(side) * (base + reach)
        seasons.missed_base = sign(side) * base


@inline
def _is_schedule(seasons: Record, side: int, base: float, reach: float, runs: int) -> bool:
    """Either every hour has the job, or so few do that these runs were no chance."""
    known = reached = rested = 0
    for slot in range(SLOTS):
        if not math.isnan(history.mean(seasons, slot)):
            known += 1
            reached += history.extreme(seasons, slot, side) - base > reach / 2
            rested += abs(history.extreme(seasons, slot, 1 - side) + base) < reach / 4
    is_hourly = min(reached, rested) >= 0.98 * known
    return is_hourly or (rested > 0.2 * known and (reached / known) ** runs < CHANCE)


@inline
def has_weekends(seasons: Record) -> bool:
    return bool(seasons.width == HOUR and seasons.weekly_weight > 0.5)


@inline
def is_weekend(slot: int) -> bool:
    return (slot // 24 + 3) % 7 >= 5
