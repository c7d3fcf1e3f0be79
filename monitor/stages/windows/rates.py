"""The kernel's step for counters, which are windowed by their rates.

Each counter has its own record, also where `by` merges them. The group holds rates while more of
them have shown themselves to be counters than gauges, so a new pod's readings are rates at once.
"""

import math

from monitor.core import counters, pauses
from monitor.core.batch import UNKNOWN
from monitor.core.jit import Record, Records, inline, rarely
from monitor.stages.windows import drift, later, sparse, statistics
from monitor.stages.windows.records import COUNT
from monitor.stages.windows.statistics import NO_RATE

_RESTART = pauses.value(pauses.RESTART)


@inline
def take(
    time: float,
    raw: float,
    counter: Record,
    group: Record,
    windows: Records,
    pool: Records,
    reference: Record,
    spec: Record,
    output: Records,
) -> float:
    """Return what goes into the window."""
    if math.isnan(raw) or math.isnan(time):
        if pauses.kind_of(raw):
            counter.raw = math.nan  # There is no rate across a pause.
        return raw
    if is_expired(counter.seen, group.newest, spec.expire_after):
        counter.raw = counter.latest = math.nan
        counter.counting, counter.rested = counter.fitted, False
        counter.rises = counter.count = counter.vote = 0
    is_in_doubt = counter.named_as_counter and counter.counting != counters.GAUGE
    if is_in_doubt and not time <= counter.latest:
        counters.classify(counter, counter, counter, raw)
    is_gauge = counter.counting != counters.UNDECIDED or not counter.named_as_counter
    vote = 1 if counters.is_rate(counter, counter) else -1 if is_gauge else 0
    was_rate = group.votes > 0
    group.votes, counter.vote = group.votes + vote - counter.vote, vote
    if was_rate != (group.votes > 0):
        _start_again(counter.slot, group, windows, pool, reference, spec, output)
    rate = counters.rate(counter, raw, time)
    if time != counter.latest:
        counter.raw, counter.latest = raw, time
    counter.count, counter.seen = counter.count + 1, group.newest if group.has_begun else time
    return raw if group.votes <= 0 else NO_RATE if math.isnan(rate) else rate


@inline
def is_expired(seen: Records, newest: Records, expire_after: Records) -> Records:
    return newest - seen > expire_after


@rarely
def _start_again(
    slot: int,
    group: Record,
    windows: Records,
    pool: Records,
    reference: Record,
    spec: Record,
    output: Records,
) -> None:
    """The values now mean something else. The counts do not."""
    statistics.drop_values(windows[2 * slot])
    statistics.drop_values(windows[2 * slot + 1])
    later.drop_values(group, pool)
    for at in range(group.waiting):
        if not math.isnan(group.values[at]):
            group.values[at] = NO_RATE
    drift.forget(reference)
    sparse.forget(reference.sparse)
    for statistic in range(spec.size if group.has_output else 0):
        if spec.kinds[statistic] != COUNT:
            statistics.emit(output, slot, statistic, group.start, _RESTART).label = UNKNOWN
