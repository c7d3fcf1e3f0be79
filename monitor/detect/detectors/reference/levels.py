"""The few levels that a machine switches between, as a mixture of normal models.

Each reading is learned by the likeliest level that it fits, or else starts a new one in place of
the weakest. A level is routine after some visits: three if the series spends half of its time
there, and two dozen if it seldom does. Routine levels are in force if they beat the seasons by far.
"""

import math

from monitor.core.jit import Record, inline, rarely
from monitor.detect.detectors.reference.record import DAY, LEVEL_COUNT

CLOSE = 2.0**2
FITS = 4.0**2
HANDICAP = 2.5
YOUNG = 64
FEWEST_VISITS, MOST_VISITS = 2.5, 22.0
BIMODAL = 1.7
"""Kurtosis less squared skewness. It is 1 for two points, 1.8 for a uniform law, 3 for a normal."""


@rarely
def clear(levels: Record, mean: float, variance: float, n: float, floor: float) -> None:
    levels.current = levels.chosen = levels.stay = 0
    levels.in_force, levels.seasonal_error, levels.span = False, 0.0, 0.0
    for index in range(LEVEL_COUNT):
        _start(levels.each[index], mean, variance, n if index == 0 else 0.0, floor)


@inline
def nearest_routine(levels: Record, y: float) -> int:
    """A reading that is near none of them is set against the last one."""
    chosen = int(levels.chosen)
    best, away = _distance(levels.each[chosen], y), abs(y - levels.each[chosen].mean)
    for index in range(LEVEL_COUNT if best > CLOSE else 0):
        level = levels.each[index]
        distance = _distance(level, y)
        is_far_nearer = best > FITS and 8 * abs(y - level.mean) < away
        if level.routine and (distance < min(best, FITS) or is_far_nearer):
            chosen, best, away = index, distance, abs(y - level.mean)
    return chosen


@inline
def is_between(levels: Record, y: float) -> bool:
    above = below = False
    for index in range(LEVEL_COUNT):
        level = levels.each[index]
        above |= level.routine and y > level.mean
        below |= level.routine and y < level.mean
    return bool(above and below)


@inline
def learn(reference: Record, y: float, departed: bool, pace: float) -> None:
    """Routine levels learn at `pace`. A departure counts as one visit at most."""
    levels = reference.levels
    if not _distance(levels.each[levels.current], y) <= CLOSE:
        _assign(levels, y, 1.5 * reference.change, reference.floor)
    level = levels.each[levels.current]
    levels.stay = min(levels.stay + 1, 255)
    if levels.stay == (8 if reference.gap < 1800 else 3) and not level.counted:
        level.visits += 1
        level.counted = departed
    level.weight += 1
    level.n += 1
    rate = (pace if level.routine else 1.0) / min(level.n, reference.memory)
    deviation = y - level.mean
    level.mean += rate * deviation
    level.variance = (1 - rate) * (level.variance + rate * deviation**2)
    if level.n < YOUNG or int(level.n) % 16 == 0:
        _set_std(level, reference.floor)
    z = min(max(deviation * level.inverse_std, -5.0), 5.0)
    level.skewness += rate * (z**3 - level.skewness)
    level.kurtosis += rate * (z**4 - level.kurtosis)


@inline
def note_seasonal_error(reference: Record, deviation: float) -> None:
    levels = reference.levels
    week = max(7 * DAY / reference.gap, 64)
    error = min(abs(deviation), max(levels.span, 6 * reference.scale))
    levels.seasonal_error += (error - levels.seasonal_error) / min(reference.age / 2, week)


@rarely
def review(levels: Record, fade: float, floor: float) -> bool:
    """Merge, split and weigh the levels. Return whether they came into force or left it."""
    total = 0.0
    for index in range(LEVEL_COUNT):
        level = levels.each[index]
        level.weight *= fade
        level.visits *= fade
        level.counted, total = False, total + level.weight
        for other in range(index):
            _merge_if_close(levels, index, other, floor)
    for index in range(LEVEL_COUNT):
        _split_if_bimodal(levels, index, total, floor)

    count, error, low, high = 0, 0.0, math.inf, -math.inf
    for index in range(LEVEL_COUNT):
        level = levels.each[index]
        needed = min(max(0.8 * (total / level.weight) ** 1.3, FEWEST_VISITS), MOST_VISITS)
        level.routine = level.n > 0 and level.visits >= (needed / 2 if level.routine else needed)
        if level.visits > 0.5:
            low, high = min(low, level.mean), max(high, level.mean)
        if level.routine:
            count += 1
            error += level.weight * 0.8 * math.sqrt(level.variance)
            if not levels.each[levels.chosen].routine:
                levels.chosen = index
    for index in range(LEVEL_COUNT):
        level = levels.each[index]
        if level.n and not level.routine:
            nearest = high - low
            for other in range(LEVEL_COUNT):
                if levels.each[other].routine:
                    nearest = min(nearest, abs(level.mean - levels.each[other].mean))
            error += level.weight * nearest
    was_in_force, levels.span = levels.in_force, max(high - low, 0.0)
    handicap = HANDICAP * (0.7 if was_in_force else 1.0)
    is_better = handicap * error < total * levels.seasonal_error
    levels.in_force = count > 1 and is_better
    return bool(levels.in_force != was_in_force)


@inline
def _distance(level: Record, y: float) -> float:
    return float(((y - level.mean) * level.inverse_std) ** 2) if level.n else math.inf


@inline
def _set_std(level: Record, floor: float) -> None:
    level.inverse_std = 1 / math.sqrt(level.variance + floor**2)


@rarely
def _start(level: Record, mean: float, variance: float, n: float, floor: float) -> None:
    level.mean, level.variance = mean, variance
    _set_std(level, floor)
    level.n, level.weight, level.visits, level.skewness, level.kurtosis = n, n, 0.0, 0.0, 3.0
    level.routine = level.counted = False


@rarely
def _assign(levels: Record, y: float, noise: float, floor: float) -> None:
    best, chosen, weakest = 0.0, -1, 0
    for index in range(LEVEL_COUNT):
        level, weak = levels.each[index], levels.each[weakest]
        if _distance(level, y) < FITS:
            density = level.inverse_std * math.exp(-_distance(level, y) / 2)
            if (level.weight + 1) * density > best:
                best, chosen = (level.weight + 1) * density, index
        if (level.routine, level.weight) < (weak.routine, weak.weight):
            weakest = index
    if chosen != levels.current:
        levels.stay = 0
    if chosen < 0:
        chosen = weakest
        _start(levels.each[chosen], y, noise**2, 2.0, floor)
    levels.current = chosen


@inline
def _merge_if_close(levels: Record, index: int, into: int, floor: float) -> None:
    one, other = levels.each[index], levels.each[into]
    apart = one.mean - other.mean
    reach = 2 * (math.sqrt(one.variance) + math.sqrt(other.variance) + floor)
    if not (one.n and other.n and abs(apart) < reach):
        return
    share = one.weight / (one.weight + other.weight)
    other.variance = (1 - share) * (other.variance + share * apart**2) + share * one.variance
    _set_std(other, floor)
    other.mean += share * apart
    other.skewness, other.kurtosis = (1 - share) * other.skewness, max(other.kurtosis, 2.0)
    other.n, other.weight = other.n + one.n, other.weight + one.weight
    other.visits, other.routine = max(other.visits, one.visits), other.routine or one.routine
    _start(one, one.mean, one.variance, 0.0, floor)
    levels.current = into if levels.current == index else levels.current
    levels.chosen = into if levels.chosen == index else levels.chosen


@inline
def _split_if_bimodal(levels: Record, index: int, total: float, floor: float) -> None:
    """Into the two points that have its mean, variance and skewness."""
    level = levels.each[index]
    skewness, std = level.skewness, math.sqrt(level.variance)
    if level.n < 200 or std <= floor or level.kurtosis - skewness**2 >= BIMODAL:
        return
    for spare in range(LEVEL_COUNT):
        other = levels.each[spare]
        if spare != index and other.weight < 0.02 * total and not other.routine:
            mean, weight, root = level.mean, level.weight / 2, math.sqrt(skewness**2 + 4)
            _start(level, mean + std * (skewness - root) / 2, (std / 3) ** 2, 50.0, floor)
            _start(other, mean + std * (skewness + root) / 2, (std / 3) ** 2, 50.0, floor)
            level.weight = other.weight = weight
            level.visits = other.visits = 1.0
            return
