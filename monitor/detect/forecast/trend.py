"""When a rising envelope will reach the limit.

The history is cut into blocks, at each of several sizes. The blocks' peaks hide any cycle or
sawtooth that is shorter than a block. If the last few rise steadily, their line is extended, unless
the series routinely rises like this and then falls again.
"""

import math

from monitor.core.batch import Floats
from monitor.core.jit import Record, inline, rarely
from monitor.detect.series.peaks import peak

HOUR, DAY, WEEK = 3600.0, 86400.0, 604800.0
STEPS, FEWEST_STEPS = 7, 4
"""From one block's peak to the next."""
REACH = 4.0
"""A trend is extended by at most this many times its length."""
NEW_HIGH = 0.15
"""The share of the room above the usual peaks that a level must take to be above them."""
SIGNIFICANT, SIGNIFICANT_FOR_DAYS = 6.0, 2.5
"""Standard errors of the mean step. Long blocks give chance fewer tries."""


@rarely
def wait_by_trend(
    history: Record, size: int, slow: Record, is_warning: bool, blocks: Floats, steps: Floats
) -> tuple[float, float]:
    """Seconds to the limit, or infinity, and the rise a second. `size` is in buckets."""
    count, seconds = min(history.count // size - 1, STEPS), size * history.width
    if count < (FEWEST_STEPS if seconds >= DAY else STEPS):
        return math.inf, 0.0
    _fill(history, size, count + 1, blocks)
    step, error = _mean_step(blocks, count, steps)
    slack = 2.0 if is_warning else 1.0
    needed = SIGNIFICANT if seconds < DAY / 2 else SIGNIFICANT_FOR_DAYS
    if not step > needed / slack * error or blocks[0] - blocks[2] < 0.5 * step:
        return math.inf, 0.0
    if blocks[0] - blocks[count] < 0.7 * count * step:  # What was left out was a fall.
        return math.inf, 0.0
    # A burst does not count as the level, but a step that has held for a whole block does.
    level = max(min(blocks[0], blocks[1] + 1.5 * step), _lowest(history, 0, size))
    wait, slope = max(-level / step, 0.125) * seconds, step / seconds
    has_dropped = peak(history, 0) < _lowest(history, size, 3 * size) - step
    if has_dropped or wait > REACH * slack * count * seconds:
        return math.inf, 0.0
    if has_stalled(history, size * count, slope):
        return math.inf, 0.0
    if will_turn(history, size, count, step, blocks):
        return math.inf, 0.0
    if seconds < slow.width and _is_within_routine(slow, level, count * seconds, slope, blocks):
        return math.inf, 0.0
    return wait, slope


@rarely
def will_turn(history: Record, size: int, count: int, step: float, blocks: Floats) -> bool:
    """Whether a rise of `count` steps is like earlier ones that turned short of the limit."""
    length, seconds = history.count // size, size * history.width
    _fill(history, size, length, blocks)
    fall = 0.4 * count * step
    newest = _turn_before(blocks, 0, length, fall)
    second = _turn_before(blocks, newest, length, fall)
    third = _turn_before(blocks, second, length, fall)
    if not _is_routine(newest, second, third, length, seconds):
        return False
    one = blocks[newest]
    two = blocks[second] if second < length else one
    three = blocks[third] if third < length else two
    top, scatter = max(one, two, three), max(abs(one - two), abs(two - three))
    is_higher = blocks[0] > top + 1.5 * min(scatter, fall) + max(step, NEW_HIGH * -top)
    if is_higher or one + max(min(one - two, two - three), 0.0) > 0:
        return False
    lag = max(count // 3, 1)
    fastest = -math.inf if newest < length - lag else math.inf
    for age in range(newest, length - lag):
        fastest = max(fastest, blocks[age] - blocks[age + lag])
    return fastest > 0.5 * lag * step


@inline
def _turn_before(blocks: Floats, start: int, length: int, fall: float) -> int:
    """The age of the last peak before `start` from which it fell so far, or else `length`."""
    low, top = math.inf, length
    for age in range(start, length):
        low = min(low, blocks[age])
        if top == length:
            top = age if blocks[age] > low + fall else top
        elif blocks[age] > blocks[top]:
            top = age
        elif blocks[age] < blocks[top] - fall:
            break
    return top


@inline
def _is_routine(newest: int, second: int, third: int, length: int, seconds: float) -> bool:
    """By the turns' ages in blocks. Clean-ups by hand, now and then, are not to be counted on."""
    if newest < length and newest * seconds <= 1.25 * DAY:
        return True
    period = second - newest
    weekend = 2 * DAY / seconds if period * seconds <= 1.25 * DAY else 0.0
    if second == length or newest > 1.25 * period + 1 + weekend:
        return False
    is_regular = third < length and abs(third - second - period) <= 0.1 * period + 1
    return is_regular or abs(period * seconds - WEEK) <= 3 * HOUR + seconds


@rarely
def _is_within_routine(
    slow: Record, level: float, seconds: float, slope: float, blocks: Floats
) -> bool:
    """The same question for a short rise, asked of the long history."""
    count = math.ceil(seconds / slow.width)
    if count == 1 and slow.count >= 4:
        as_high = 0
        for age in range(1, 4):
            as_high += level <= peak(slow, age) < 0
        if as_high >= 2:
            return True
    return slow.count > count and will_turn(slow, 1, count, slope * seconds / count, blocks)


@rarely
def has_stalled(history: Record, length: int, slope: float) -> bool:
    """Whether it has stood still for a span over which, lately, it nearly always rose."""
    lag = 2
    while 4 * lag <= length:
        usual = slope * lag * history.width
        if peak(history, 0) - peak(history, lag) < 0.15 * usual:
            rises = spans = 0
            for age in range(lag, history.count - lag):
                rises += peak(history, age) - peak(history, age + lag) > 0.5 * usual
                spans += rises > 0  # The standstill may be longer than `lag`.
                if spans == length - 2 * lag:
                    break
            if rises >= 0.9 * max(spans, 2 * lag):
                return True
        lag *= 2
    return False


@inline
def _mean_step(blocks: Floats, count: int, steps: Floats) -> tuple[float, float]:
    """With its standard error. The largest and the smallest, such as a one-off, are left out."""
    for age in range(count):
        insert(steps, age, blocks[age] - blocks[age + 1])
    kept, mean, square = count - 2, 0.0, 0.0
    for at in range(1, count - 1):
        mean += steps[at] / kept
    for at in range(count):
        square += (min(max(steps[at], steps[1]), steps[count - 2]) - mean) ** 2
    return mean, math.sqrt(square / (kept * (kept - 1)))


@inline
def insert(ordered: Floats, count: int, value: float) -> None:
    """Add a value to the `count` that are in rising order."""
    while count and ordered[count - 1] > value:
        ordered[count] = ordered[count - 1]
        count -= 1
    ordered[count] = value


@inline
def _fill(history: Record, size: int, count: int, blocks: Floats) -> None:
    for block in range(count):
        blocks[block] = highest(history, block * size, (block + 1) * size)


@inline
def highest(history: Record, start: int, stop: int) -> float:
    found = -math.inf
    for age in range(start, stop):
        found = max(found, peak(history, age))
    return found


@inline
def _lowest(history: Record, start: int, stop: int) -> float:
    lowest = math.inf
    for age in range(start, stop):
        lowest = min(lowest, peak(history, age))
    return lowest
