"""Jobs: extremes that an hour reaches on a schedule, and hours that fail to reach theirs."""

import math

from monitor.core.jit import Record, inline, rarely
from monitor.detect.detectors.reference import history
from monitor.detect.detectors.reference.history import sign
from monitor.detect.detectors.reference.record import DAYS, HIGH, HOUR, LOW, SLOTS, UNRELATED, WEEK

DAYS_IN_A_ROW = 3
"""Or four days of seven, or both of two weeks. A young series needs only two days."""
MARGIN = 0.2
MISSED_STDS = 6.0
CHANCE = 3e-4
"""How likely a run of jobs may be without a schedule."""


@inline
def look_back(
    seasons: Record, outlook: Record, slot: int, day: int, weeks: int, growth: float
) -> None:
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
        outlook.routine[side] = max(days[3], weekly[1], in_a_row if count > 1 else -math.inf)
        for rank in range(2):
            outlook.day_extremes[side, rank] = days[rank] / (seasons.unit or 1.0)
            outlook.week_extremes[side, rank] = weekly[rank] / (seasons.unit or 1.0)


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
def is_on_the_hour(seasons: Record, jump: float, gap: float) -> bool:
    """Whether a jump is the step that this hour usually begins with, as a weekend does."""
    is_first = seasons.count == 0 and 3 * gap <= seasons.width
    return bool(is_first and 0.5 < jump / seasons.step < 1.5)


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
            for step in (24, WEEK):
                _compare_with_earlier(seasons, side, step, base, own_range)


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
