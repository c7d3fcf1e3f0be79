"""How finely a series is read, which puts a floor under every σ.

Half the usual change keeps rounded values and sparse counts quiet. On a series that has been
constant, changes count as its resolution only once they are frequent and alike, or form a
staircase, or there have been dozens. Until then each is a fault.
"""

import math

from monitor.core.jit import Record, inline
from monitor.detect.detectors.reference.record import DAY

ROUNDING = 1e-15
TRUSTED_CHANGES = 48
"""A blip makes two."""
FREEZE = 16
WILD = 1e15


@inline
def learn(reference: Record, x: float, change: float, deviation: float, held: bool) -> bool:
    """Return whether the changes so far turn out to have been wild values."""
    is_repeat, was_wild = change <= ROUNDING * abs(x), False
    # A change that was expected, as when a job starts, says nothing of the resolution.
    surprise = min(change, abs(deviation - reference.last_deviation))
    reference.last_deviation = deviation
    reference.run = reference.run + 1 if is_repeat else 0.0
    if not held and (reference.run < FREEZE or not may_be_frozen(reference, x)):
        reference.repeats += (is_repeat - reference.repeats) / min(reference.age, 1000)
    is_young = reference.changes < TRUSTED_CHANGES
    if is_repeat or (held and not is_young):
        return False
    if reference.changes == 0 or (is_young and change < reference.change / 1000):
        reference.change, reference.changes, reference.like_changes = change, 0.0, 0.0
        was_wild = True
    reference.changes += 1
    if is_young and 0.45 < change / reference.change < 2.2:
        # An outage is no step of a sensor, and a staircase is nothing else.
        is_outage = reference.origin != 0 and (x == 0 or abs(x) == change == abs(reference.origin))
        reference.like_changes += not (is_outage or change > WILD * max(abs(reference.origin), 1))
        is_step = abs(change / reference.change - 1) < 0.01 and not is_outage
        if is_step and abs(x - reference.origin) > 1.5 * change:
            reference.changes = TRUSTED_CHANGES
    # A running median. It is as likely to rise as to fall, so a branch would often be mispredicted.
    pace, median = 1 / min(reference.changes, 256), reference.change
    rises, falls = surprise > 1.001 * median, surprise < 0.999 * median
    reference.change = median * (1 + pace * rises) / (1 + pace * falls)
    return was_wild


@inline
def may_be_frozen(reference: Record, x: float) -> bool:
    """A repeat, on a series that seldom repeats, says nothing new. Zero is a resting place."""
    return bool(reference.repeats < 0.2 and x != 0)


@inline
def floor(reference: Record) -> float:
    changes = reference.like_changes
    # A count that rests at zero is sparse at any rate of readings.
    is_daily = changes > 4 * reference.seconds / DAY or reference.origin == 0
    is_frequent = changes >= 6 and changes > reference.age / 150 and is_daily
    share = 0.05 + 0.45 * math.sqrt(reference.repeats)
    own = share * reference.change if is_frequent or reference.changes >= TRUSTED_CHANGES else 0.0
    own = max(own, abs(reference.trend.slope) * reference.gap / 2)
    return float(max(own, ROUNDING * (abs(reference.origin) + abs(reference.mean)), 1e-150))
