"""Which window a reading goes in, and what a group's own readings say of the time.

Two windows of a group are open at once, or more if it is in `disorder`. One reading proves nothing
about the time, so those past the wait are set aside, and a window closes once several have come in
a row.
"""

import math

from monitor.core import clocks
from monitor.core.clocks import DAY
from monitor.core.jit import Record, Records, inline, rarely
from monitor.stages.windows import disorder, drift, later, sparse, statistics
from monitor.stages.windows.records import AHEAD, LATE, MOST_WAITING, UNTIMED
from monitor.stages.windows.statistics import emit

FIRST_EMPTIES = 100
FEWEST_IN_A_ROW, SHARE_IN_A_ROW = 2, 1 / 8
WINDOWS_TO_GO_BACK = 3
YOUNG_WINDOWS = 32


@rarely
def take(
    time: float,
    value: float,
    label: int,
    slot: int,
    groups: Records,
    windows: Records,
    pool: Records,
    reference: Record,
    spec: Record,
    stream: Record,
    merged: Record,
    output: Records,
) -> None:
    """For any reading but one in the oldest window of a settled group."""
    group = groups[slot]
    if math.isnan(time):
        emit(output, slot, UNTIMED, time, value)
        return
    clocks.share_source(group, stream)
    group.is_settled = group.is_unclaimed = False
    if not group.has_begun:
        _begin(group, reference, stream)
        later.release(group, pool)
        _start_at(time, slot, group, windows, spec)
    elif time >= group.latest:
        behind = clocks.absence(group, stream, stream.now) - (time - group.latest)
        if behind >= spec.width:  # Its last batch may itself have moved the clock over a part.
            behind = min(behind + clocks.patience(group), stream.now - time)
        group.lag = max(group.lag, behind)
    disorder.note(time, group, spec)

    if time >= group.start:
        group.late = max(group.late - 1, 0)
    elif group.is_kept and time >= group.latest:
        _reopen(time, slot, group, windows, spec, output)
    elif _should_go_back(time, group, windows[2 * slot].count + windows[2 * slot + 1].count, spec):
        _drop_kept(slot, group, windows)
        _leave_out_waiting(slot, group, output, -math.inf)
        for number in range(group.number, group.number + 2):
            held = windows[2 * slot + (number & 1)].count
            if held:
                emit(output, slot, AHEAD, number * spec.width, held)
        if group.later:
            emit(output, slot, AHEAD, group.newest, later.release(group, pool))
        if group.has_output:
            disorder.forget(group.disorder)
        group.was_misled = group.has_output
        _start_at(time, slot, group, windows, spec)
    else:
        emit(output, slot, LATE, time, value)
        return

    closes_at = group.end + wait_of(group, spec)
    if group.waiting and group.disorder.wait:  # The wait may have grown.
        place_waiting(closes_at, slot, groups, windows, pool, reference, spec, stream, merged)
    if time >= closes_at:
        _set_aside(time, value, label, slot, group, spec, stream, output)
        return
    if group.waiting:
        reach = group.end + spec.width + disorder.reach(group.disorder)
        # Between the batches of several producers, only the oldest window's readings break a row.
        if time < group.end + spec.wait:
            place_waiting(reach, slot, groups, windows, pool, reference, spec, stream, merged)
        _leave_out_waiting(slot, group, output, reach)
    _place(time, value, label, slot, group, windows, pool, reference, spec, stream, merged)
    group.is_settled = time < group.end and not (group.late or group.disorder.run or group.waiting)


@inline
def wait_of(group: Record, spec: Record) -> float:
    return float(spec.wait + group.disorder.wait)


@inline
def move_to(number: int, group: Record, spec: Record) -> None:
    group.number, group.is_settled = number, False
    group.start, group.end = number * spec.width, (number + 1) * spec.width


@inline
def oldest_open(time: float, group: Record, spec: Record) -> int:
    """The number of the first window whose wait is not over at this time."""
    return _number_at(time, wait_of(group, spec), spec.width)


@inline
def _number_at(time: float, wait: float, width: float) -> int:
    number = math.floor((time - wait) / width)
    # The division may round either way.
    number += time >= (number + 1) * width + wait
    return int(number - (time < number * width + wait))


@inline
def earliest_waiting(group: Record) -> float:
    earliest = math.inf
    for at in range(group.waiting):
        earliest = min(earliest, group.times[at])
    return earliest


@rarely
def place_waiting(
    before: float,
    slot: int,
    groups: Records,
    windows: Records,
    pool: Records,
    reference: Record,
    spec: Record,
    stream: Record,
    merged: Record,
) -> None:
    group, kept = groups[slot], 0
    for at in range(group.waiting):
        time, value, label = group.times[at], group.values[at], group.labels[at]
        if time < before:
            _place(time, value, label, slot, group, windows, pool, reference, spec, stream, merged)
        else:
            _move_waiting(at, kept, group)
            kept += 1
    if kept < group.waiting:
        group.waiting = group.run = kept


@rarely
def _place(
    time: float,
    value: float,
    label: int,
    slot: int,
    group: Record,
    windows: Records,
    pool: Records,
    reference: Record,
    spec: Record,
    stream: Record,
    merged: Record,
) -> None:
    number = group.number + (time >= group.end)
    _drop_kept(slot, group, windows)
    window = windows[2 * slot + (number & 1)]
    if time >= (group.number + 2) * spec.width:
        number = _number_at(time, 0.0, spec.width)
        window = pool[later.find(number, slot, group, pool)].window
    statistics.add(window, value, label, reference, spec, merged)
    group.newest, group.first = max(group.newest, time), min(group.first, time)
    if not number * spec.width <= group.latest:
        group.count += 1
        group.lag = max(group.lag - spec.width / 4, 0.0)
        disorder.fade(group.disorder, spec)
        seen = group.seen
        clocks.advance_series(group, stream, number * spec.width)
        _note_burst(group, spec, stream, stream.clock > seen)
        stream.due = min(stream.due, stream.clock + spec.width)
        if stream.clock >= stream.due and not group.unconfirmed:
            stream.cursor, stream.due = 0, math.inf


@inline
def _note_burst(group: Record, spec: Record, stream: Record, has_clock_moved: bool) -> None:
    """A first batch shows how long the next may take. One that opens a feed moves the clock."""
    is_alone = stream.device == group.device
    if group.count > 1 and (not has_clock_moved or (is_alone and group.count <= YOUNG_WINDOWS)):
        group.burst = min(group.burst + spec.width, DAY)
    else:
        group.burst = max(group.burst - spec.width / 2, 0.0) if is_alone else group.burst / 2
    stream.device = group.device


@inline
def _reopen(
    time: float, slot: int, group: Record, windows: Records, spec: Record, output: Records
) -> None:
    """It was taken to have stopped, but its readings were only held up."""
    _leave_out_waiting(slot, group, output, -math.inf)
    kept, number = round(group.latest / spec.width), oldest_open(time, group, spec)
    if number > kept:
        _drop_kept(slot, group, windows)
    group.is_kept, group.late = False, 0
    move_to(max(number, kept), group, spec)
    group.empty_until = min(group.empty_until, group.start)


@inline
def _drop_kept(slot: int, group: Record, windows: Records) -> None:
    if group.is_kept:
        statistics.clear(windows[2 * slot])
        statistics.clear(windows[2 * slot + 1])
        group.is_kept = False


@inline
def _set_aside(
    time: float,
    value: float,
    label: int,
    slot: int,
    group: Record,
    spec: Record,
    stream: Record,
    output: Records,
) -> None:
    at = group.waiting
    if at < MOST_WAITING:
        group.times[at], group.values[at], group.labels[at] = time, value, label
        group.waiting += 1
    else:
        emit(output, slot, AHEAD, time, 1.0)
    group.run += 1
    needed = min(max(SHARE_IN_A_ROW * group.usual_count, FEWEST_IN_A_ROW), MOST_WAITING)
    oldest = oldest_open(earliest_waiting(group), group, spec)
    if group.was_misled and oldest > group.number + 1:
        needed = max(needed, group.usual_count)
    if group.run >= needed:
        group.close_before, group.is_quiet, stream.closing = oldest, False, slot


@inline
def _leave_out_waiting(slot: int, group: Record, output: Records, since: float) -> None:
    kept = 0
    for at in range(group.waiting):
        if group.times[at] >= since:
            emit(output, slot, AHEAD, group.times[at], 1.0)
        else:
            _move_waiting(at, kept, group)
            kept += 1
    group.waiting = group.run = kept


@inline
def _move_waiting(source: int, target: int, group: Record) -> None:
    group.times[target], group.values[target] = group.times[source], group.values[source]
    group.labels[target] = group.labels[source]


@inline
def _should_go_back(time: float, group: Record, held: int, spec: Record) -> bool:
    """Whether it is the windows that are wrong about the time, rather than this late reading.

    Windows that had readings are not given again, unless they are so old that a clock was set back.
    """
    if not group.late or time < group.late_from:
        group.late_from = time
    group.late += 1
    if not group.has_output:
        return bool(group.late > held + 1)
    is_unjudged = group.empty_from <= group.late_from < group.empty_until
    has_lasted = time - group.late_from >= WINDOWS_TO_GO_BACK * spec.width
    is_steady = group.late >= WINDOWS_TO_GO_BACK * max(group.usual_count / 4, 1.0)
    return bool(has_lasted and is_steady and (is_unjudged or time < group.start - DAY))


@inline
def _begin(group: Record, reference: Record, stream: Record) -> None:
    """The record may be that of a group which expired earlier in this batch."""
    stream.known += 1
    group.has_begun, group.was_misled, group.is_paused = True, False, False
    group.empties, group.source = FIRST_EMPTIES, stream.source
    group.run = group.waiting = group.count = group.unconfirmed = group.steady = 0
    group.usual_count = group.gap = group.longest_gap = group.slack = 0.0
    group.lag = group.burst = 0.0
    disorder.forget(group.disorder)
    drift.forget(reference)
    sparse.forget(reference.sparse)


@inline
def _start_at(time: float, slot: int, group: Record, windows: Records, spec: Record) -> None:
    statistics.clear(windows[2 * slot])
    statistics.clear(windows[2 * slot + 1])
    move_to(oldest_open(time, group, spec), group, spec)
    group.first = group.newest = time
    group.latest = group.empty_from = group.empty_until = math.nan
    group.has_output, group.is_kept, group.late = False, False, 0
    group.given_until = -math.inf
