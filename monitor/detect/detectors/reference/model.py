"""Starting a reference, asking it what to expect, and teaching it."""

import math
from typing import NamedTuple

from monitor.core.jit import Record, inline, rarely
from monitor.detect.departure.former import Move, moved
from monitor.detect.departure.recovery import MEAN_SIZE
from monitor.detect.detectors.reference import levels, recurrence, resolution, seasons, trend
from monitor.detect.detectors.reference.record import DAY, DAYS
from monitor.detect.detectors.window import OUTLIER_MADS, WINDOW, median_and_mad

CLIP_STDS = 6.0
NEAR_STDS = 2.5
"""A reading this near to the seasons is spared the search for a recurrence."""
MEAN_DAYS, SCALE_DAYS = 7, 3
"""With the default `memory`, which is also the least number of readings that either remembers."""
DEFAULT_MEMORY = 1000.0
SEASON_ERROR = 0.01
"""As a share of the season's size. It matters only where there is no noise."""
FARTHEST_MOVE = 1e6
"""In σ. Past it, the history would lose the digits that matter."""


class Expectation(NamedTuple):
    """For one reading. `y` is the reading, less the origin like the rest."""

    y: float
    expected: float
    std: float
    seasonal: float
    """What would be expected if no levels were in force."""
    spread: float
    """The seasons' σ at this time, as a share of their usual one."""
    phase: float
    """How far into its slot the reading is, from 0 to 1."""
    correction: float
    """The part of `seasonal` that is due to a `recurrence`."""


@inline
def remember(reference: Record, row: Record) -> float:
    """Put a reading in the window, and return its change from the last."""
    change = abs(row.x - reference.window[reference.newest % WINDOW])
    reference.newest = (reference.newest + 1) % WINDOW
    reference.window[reference.newest] = row.x
    reference.age += 1
    reference.seconds += row.elapsed
    return float(change)


@rarely
def start_from_window(reference: Record) -> None:
    """Forget everything, and start from the last readings, less any wild ones."""
    median, mad = median_and_mad(reference.window)
    n = mean = squares = 0.0
    for x in reference.window:
        if abs(x - median) <= OUTLIER_MADS * mad:
            n, deviation = n + 1, x - median - mean
            mean += deviation / n
            squares += deviation * (x - median - mean)
    start(reference, median, n, math.sqrt(squares / n), 1.4 * mad)
    reference.mean = reference.levels.each[0].mean = mean


@rarely
def start(reference: Record, origin: float, n: float, std: float, change: float) -> None:
    reference.age, reference.seconds, reference.origin = WINDOW, 0.0, origin
    reference.n = reference.scale_n = n
    reference.mean = reference.bias = reference.run = reference.zeros = reference.like_changes = 0.0
    reference.scale, reference.change = std, change
    reference.changes = resolution.TRUSTED_CHANGES if change else 0
    reference.repeats = 0.0 if change else 1.0
    reference.lowest, reference.highest = origin, origin
    reference.nearest_zero = max(abs(origin) - 2 * std, 0.0)
    reference.floor, reference.trend.slope = resolution.floor(reference), 0.0
    levels.clear(reference.levels, 0.0, std**2, n, reference.floor)
    trend.clear(reference.trend)
    seasons.clear(reference)


@inline
def has_started_badly(reference: Record, unscored: bool) -> bool:
    """Whether the first readings, as of a sensor that is starting, were unlike the later ones."""
    median, mad = median_and_mad(reference.window)
    std = max(reference.scale, reference.floor)
    is_astray = abs(median - reference.origin - reference.mean) > OUTLIER_MADS * std
    # Once readings are scored, a change of level is a departure.
    is_blind = 0 < (OUTLIER_MADS if unscored else 1000) * mad < reference.scale
    return bool(is_blind or (is_astray and unscored))


@rarely
def review(reference: Record, gap: float, memory: float) -> None:
    """Follow the rate of readings, and the resolution."""
    if gap > 0:
        reference.gap += (gap - reference.gap) / (8 if reference.age > 4 * WINDOW else 1)
    reference.gap = max(reference.gap or 60.0, 0.01)
    a_day = memory / DEFAULT_MEMORY * DAY / reference.gap
    reference.memory = max(memory, MEAN_DAYS * a_day)
    reference.scale_memory = max(memory, SCALE_DAYS * a_day)
    reference.floor = resolution.floor(reference)
    # Between the two, a series that is near the boundary keeps its history.
    width = reference.seasons.width
    if seasons.slot_width(reference.gap / 1.2) != width != seasons.slot_width(1.2 * reference.gap):
        seasons.clear(reference)


@inline
def keep_time(
    reference: Record, row: Record, value_std: float, learning: bool, departed_for: float
) -> tuple[float, bool]:
    """Move on to a reading's time. Return its phase, and whether a trend has begun or ended."""
    own, is_new = reference.seasons, False
    if math.isnan(row.local):
        return float(own.centre), False
    position = row.local / own.width
    slot = math.floor(position)
    # A reading that is a little late stays with the present slot.
    if slot != own.slot and (slot != own.slot - 1 or row.elapsed > 0):
        if learning:
            seasons.close_slot(reference, value_std)
        seasons.open_slot(reference, slot)
        if learning and math.floor(row.local / DAY) != reference.trend.day:
            is_new = _enter_day(reference, math.floor(row.local / DAY), departed_for > 0)
    # Growth that stopped with a fault must not make the fault look ever worse.
    if reference.trend.slope and learning and departed_for < DAY:
        pause = row.time - reference.time
        reference.mean += reference.trend.slope * (pause if 0 < pause < DAYS * DAY else 0.0)
    reference.time = row.time
    return max(position - own.slot, 0.0), is_new


@inline
def expect(reference: Record, x: float, phase: float) -> Expectation:
    y, seasonal = x - reference.origin, seasons.expected(reference, phase) + reference.bias
    spread, correction = seasons.spread(reference.seasons, phase), 0.0
    if abs(y - seasonal) > NEAR_STDS * reference.scale * spread:
        weekly_part = seasons.weekly_part(reference.seasons, phase)
        correction = recurrence.correction(reference, y - seasonal, weekly_part)
        seasonal += correction
    expected, variance = seasonal, (reference.scale * spread) ** 2
    variance += (SEASON_ERROR * (seasonal - reference.mean)) ** 2
    if reference.levels.in_force:
        level = reference.levels.each[levels.nearest_routine(reference.levels, y)]
        expected, variance = level.mean, level.variance
    return Expectation(
        y, expected, math.sqrt(variance + reference.floor**2), seasonal, spread, phase, correction
    )


@inline
def note(
    reference: Record, x: float, now: Expectation, change: float, departed: bool, held: bool
) -> None:
    """Take in what any reading shows, even one that is `held` from being learned."""
    if x == 0:
        reference.zeros += change > 0 or not departed
    if not held:
        reference.lowest, reference.highest = min(reference.lowest, x), max(reference.highest, x)
        if x != 0:
            faded = (abs(x) - reference.nearest_zero) / (4 * reference.memory)
            reference.nearest_zero = min(reference.nearest_zero + faded, abs(x))
    if resolution.learn(reference, x, change, now.y - now.expected, held):
        if reference.seasons.unit:
            seasons.clear(reference)
        reference.seasons.unit = reference.change
    if reference.changes <= resolution.TRUSTED_CHANGES:
        reference.floor = resolution.floor(reference)


@inline
def learn_mean(reference: Record, now: Expectation, pace: float, push: float) -> None:
    """Welford's method. `push` is how many seconds' growth the series is ahead by."""
    deviation = _clipped_deviation(reference, now)
    reference.n += 1
    step = now.seasonal - now.correction + deviation - reference.bias - reference.mean
    reference.mean += step * (pace / min(reference.n, reference.memory))
    reference.bias += (deviation - reference.bias / 2) * (pace / reference.memory)
    # Growth may stall, or treble, and still be steady.
    push *= 2 * abs(reference.trend.slope)
    push = min(max(push, -abs(deviation)), abs(deviation))
    reference.mean += push
    reference.bias += push * reference.seasons.daily_weight


@inline
def learn_scale(reference: Record, now: Expectation, pace: float, drift: float) -> None:
    """σ is a mean absolute deviation. `drift`, in σ, is a slow change that is no noise."""
    deviation = _clipped_deviation(reference, now)
    reference.trend.sum += now.seasonal + deviation
    reference.trend.count += 1
    size = abs(deviation - drift * now.std) * (1 / MEAN_SIZE)
    if reference.scale > 0 and pace == 1:
        share = size / max(reference.scale, reference.floor)
        reference.seasons.spread_sum += min(share, 8 * now.spread)
        reference.seasons.spread_count += 1
    reference.scale_n += 1
    # Early deviations count for less, since the seasons were not known yet.
    rate = pace / min(reference.scale_n, 64 + reference.scale_n / 3, reference.scale_memory)
    reference.scale += rate * (size / now.spread - reference.scale)


@inline
def _clipped_deviation(reference: Record, now: Expectation) -> float:
    limit = CLIP_STDS * now.std + (reference.levels.span if reference.levels.in_force else 0.0)
    if reference.scale_n < WINDOW:
        limit = max(limit, OUTLIER_MADS * reference.change)
    return float(min(max(now.y - now.seasonal, -limit), limit))


@rarely
def move(reference: Record, by: Move, since: int, is_return: bool) -> bool:
    """Move to a new normal that began in slot `since`. Return False if it is too far to."""
    if reference.levels.in_force:
        level = reference.levels.each[reference.levels.chosen]
        level.mean += by.offset
        level.variance *= by.spread**2
        return True
    std = max(reference.scale * by.spread, reference.floor)
    if by.spread > math.sqrt(FARTHEST_MOVE) or abs(by.offset) > FARTHEST_MOVE * std:
        return False
    by = Move(by.offset, by.gain, by.pivot - reference.origin, by.spread)
    reference.mean, reference.bias = moved(by, reference.mean), by.gain * reference.bias
    reference.scale *= by.spread
    reference.change *= by.spread
    a_day = DAY / reference.gap + WINDOW
    reference.n, reference.scale_n = min(reference.n, a_day), min(reference.scale_n, a_day)
    trend.clear(reference.trend)
    seasons.move(reference, by, since, is_return)
    return True


@rarely
def _enter_day(reference: Record, day: int, departed: bool) -> bool:
    own = reference.trend
    slope, own.day = trend.close_day(own, reference.gap), day
    if slope == own.slope or departed:
        return False
    is_new = slope * own.slope <= 0 and abs(slope - own.slope) * DAY > 0.1 * reference.scale
    before, own.slope = seasons.expected(reference, 0.0), slope
    if is_new:  # The mean has been left behind or has run ahead, and σ has grown with that.
        reference.mean, reference.bias = own.means[0] + slope * DAY / 2, 0.0
        reference.scale_n = 0
        seasons.forget_weights(reference.seasons)
    seasons.refresh(reference)
    if not is_new:
        reference.bias += before - seasons.expected(reference, 0.0)
    return bool(is_new)
