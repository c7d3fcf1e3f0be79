"""A series that falls quiet has stopped, or its readings are held up. Only their coming tells.

A short silence is waited out. After that its windows are given, but as provisional: if the readings
then come, the detector takes back what it made of them. See `core.revisions`.
"""

import math

from monitor.core.jit import Record, Records, inline
from monitor.core.revisions import CONFIRMED, PROVISIONAL, REPEATED, REVISED
from monitor.stages.windows import placing
from monitor.stages.windows.records import COUNT, SUM

WAITS, LONGEST = 10, 600.0
"""How long a silence is waited out: in `window_wait`s, and in seconds."""
BUSY_COUNT, EVERY_WINDOW = 4.0, 1.02
WARM_UP = 16
"""No detector that has to learn a count judges it sooner."""


@inline
def longest(spec: Record) -> float:
    return float(min(WAITS * spec.wait, LONGEST))


@inline
def limit(now: float, group: Record, spec: Record) -> float:
    """The latest time by which another clock may close windows, when it says `now`."""
    heard, earliest = group.newest, placing.earliest_waiting(group)
    if earliest < heard + longest(spec):
        heard = max(heard, earliest)
    may_page = group.count >= WARM_UP or group.needs_whole
    if now - heard >= longest(spec) or not (may_page and _is_busy(group, spec)):
        return math.inf
    # A window that ends before the next reading was due lacks nothing.
    return float(heard + spec.width / group.usual_count + placing.wait_of(group, spec))


@inline
def mark(first: int, is_last: bool, group: Record, spec: Record, output: Records) -> None:
    """For the rows from `first` on, of the window being closed. `is_last`: none later has begun."""
    revision = REPEATED if group.end <= group.given_until else 0
    is_same = bool(group.is_provisional and group.end == group.provisional_end)
    is_unfinished = group.is_quiet and (is_last or group.is_kept)
    if group.is_provisional and not is_unfinished:
        # One last reading, long before the next, does not show that the series went on.
        goes_on = not is_last or group.close_before <= group.number + 1
        revision |= REVISED if is_same and goes_on else CONFIRMED
        group.is_provisional = False
    elif is_unfinished and is_last and not is_same and _is_busy(group, spec):
        revision |= PROVISIONAL
        group.is_provisional, group.provisional_end = True, group.end
    group.given_until = max(group.given_until, group.end)
    for at in range(first, output[0].cause + 1):
        is_total = spec.kinds[output[at].statistic] in (COUNT, SUM)
        output[at].revision = revision if is_total else revision & REPEATED


@inline
def _is_busy(group: Record, spec: Record) -> bool:
    """Whether an empty window would be news."""
    is_regular = 0 < group.gap < EVERY_WINDOW * spec.width
    return bool(group.has_output and (is_regular or group.usual_count >= BUSY_COUNT))
