"""When a series whose days are alike will reach the limit.

From where it is now, it is taken to move as it did from this hour on each of the last few days. The
median of those paths ignores a day with a step or a burst in it.
"""

import math

from monitor.core.batch import Floats
from monitor.core.jit import Record, inline, rarely
from monitor.detect.forecast import trend
from monitor.detect.forecast.trend import DAY, insert
from monitor.detect.series.peaks import peak

MOST_DAYS = 5
ANCHOR = 5
"""Buckets that say where it is now. A clean-up that comes a little late is in only a few."""
ALIKE = 0.35
"""The most by which changes may differ from yesterday's, as a share of their size."""


@rarely
def days_alike(slow: Record, until_lately: bool) -> int:
    """How many days to go by, or 0 if yesterday's changes say little about today's.

    `until_lately` leaves out the last day and a half, in which a new trend may have begun.
    """
    day = round(DAY / slow.width)
    days, lag = min((slow.count - ANCHOR) // day, MOST_DAYS), max(day // 8, 1)
    start = 3 * day // 2 if until_lately else 0
    if days < 2 or day < 4 or slow.count < start + 2 * day:
        return 0
    change = surprise = 0.0
    for age in range(start, min(slow.count - day - lag, start + 3 * day)):
        today = peak(slow, age) - peak(slow, age + lag)
        change += abs(today)
        surprise += abs(today - peak(slow, age + day) + peak(slow, age + day + lag))
    return days if surprise < ALIKE * change else 0


@rarely
def wait_by_days(slow: Record, days: int, longest: float, blocks: Floats, spare: Floats) -> float:
    """Seconds to the limit, or infinity if that is more than `longest`."""
    day, shifts = round(DAY / slow.width), blocks
    for back in range(1, days + 1):
        shifts[back] = _shift(slow, 0, back * day, spare)
    for back in range(days):
        insert(spare, back, shifts[back + 1] - (shifts[back] if back else 0.0))
    growth = _median(spare, days)
    if growth <= 0:
        return math.inf
    before, (ceiling, rise) = peak(slow, 0), _envelope(slow, days, spare)
    for ahead in range(1, math.ceil(longest / slow.width) + 1):
        whole, part = (ahead - 1) // day, (ahead - 1) % day + 1
        for back in range(1, days + 1):
            insert(spare, back - 1, peak(slow, back * day - part) + shifts[back])
        level = _median(spare, days) + whole * growth
        level = min(level, ceiling + 1.5 * (whole + 1) * rise)
        if level > 0:
            if trend.has_stalled(slow, 2 * day, growth / DAY):
                return math.inf
            if trend.will_turn(slow, day, 3, growth, blocks):
                return math.inf
            return float(ahead - level / (level - min(before, 0.0))) * float(slow.width)
        before = level
    return math.inf


@rarely
def new_slope(slow: Record, days: int, spare: Floats) -> float:
    """By how much a second it has steadily been drawing away from the two oldest days, or 0."""
    day, slowest = round(DAY / slow.width), math.inf
    for lag in ((days - 1) * day, days * day):
        if lag + 3 * ANCHOR > slow.count:
            continue
        middle = _shift(slow, ANCHOR, lag, spare)
        newer = _shift(slow, 0, lag, spare) - middle
        older = middle - _shift(slow, 2 * ANCHOR, lag, spare)
        noise = 0.0
        for age in range(3 * ANCHOR - 1):
            today = peak(slow, age) - peak(slow, age + 1)
            then = peak(slow, age + lag) - peak(slow, age + lag + 1)
            noise += abs(today - then - (newer + older) / (2 * ANCHOR)) / (3 * ANCHOR)
        if not min(newer, older) > max(4 * noise, 0.6 * max(newer, older)):
            return 0.0
        slowest = min(slowest, (newer + older) / 2)
    for back in range(1, days + 1):  # A weekend differs from a weekday, but not from every day.
        if _shift(slow, 0, back * day, spare) < slowest:
            return 0.0
    return float(slowest / (ANCHOR * slow.width))


@rarely
def wait_by_new_slope(
    slow: Record, days: int, slope: float, longest: float, spare: Floats
) -> float:
    """It goes on drawing away from the oldest day."""
    day = round(DAY / slow.width)
    shift = _shift(slow, 0, days * day, spare)
    for ahead in range(1, math.ceil(longest / slow.width) + 1):
        usual = peak(slow, days * day - (ahead - 1) % day - 1)
        if usual + shift + slope * (ahead + ANCHOR // 2) * slow.width > 0:
            return float((ahead - 0.5) * slow.width)
    return math.inf


@inline
def _shift(slow: Record, start: int, lag: int, spare: Floats) -> float:
    """How much higher it was than `lag` buckets before, over `ANCHOR` buckets."""
    for at in range(ANCHOR):
        insert(spare, at, peak(slow, start + at) - peak(slow, start + at + lag))
    return _median(spare, ANCHOR)


@inline
def _envelope(slow: Record, days: int, spare: Floats) -> tuple[float, float]:
    """The last day's peak and its daily rise. They bound the paths, unless it is at a new high.

    A sawtooth whose period nearly divides a day seems to grow daily, but its peaks do not.
    """
    day = round(DAY / slow.width)
    for back in range(days - 1):
        newer = trend.highest(slow, back * day, (back + 1) * day)
        insert(spare, back, newer - trend.highest(slow, (back + 1) * day, (back + 2) * day))
    rise, before = max(spare[(days - 1) // 2], 0.0), trend.highest(slow, ANCHOR, day + ANCHOR)
    if peak(slow, 0) > before + max(1.5 * rise, trend.NEW_HIGH * -before):
        return math.inf, 0.0
    return trend.highest(slow, 0, day), rise


@rarely
def is_usual_rise(slow: Record, days: int, seconds: float, slope: float) -> bool:
    """Whether it rose about as fast at these hours on earlier days, as `wait_by_days` expects."""
    day, length = round(DAY / slow.width), math.ceil(seconds / slow.width)
    as_fast = 0
    for back in range(1, days + 1):
        fastest = 0.0
        for age in range(back * day - 1, min(back * day + 2, slow.count - length)):
            fastest = max(fastest, peak(slow, age) - peak(slow, age + length))
        as_fast += 1.5 * fastest >= slope * seconds
    return 2 * as_fast >= days


@inline
def _median(ordered: Floats, count: int) -> float:
    """The lower one, of an even count."""
    return float(ordered[(count - 1) // 2])
