"""The kernels: readings in, and the statistics of the windows that close out."""

import math

import numpy as np
from numpy.typing import NDArray

from monitor.config.windows import MOST_STATS
from monitor.core import clocks, pauses
from monitor.core.batch import UNKNOWN, Floats, Labels
from monitor.core.jit import Record, Records, inline, kernel, rarely
from monitor.stages.windows import (
    digest,
    drift,
    growth,
    holdups,
    later,
    placing,
    rates,
    sparse,
    statistics,
    traffic,
)
from monitor.stages.windows.records import MOST_WAITING, PAGE_BITS

EMPTIES_PER_READING, MOST_EMPTIES = 32, 10_000
"""So that neither a clock that is set nor a window far too short can flood the detector."""
LAG_MARGIN = 2
_PAUSED = pauses.value(pauses.PAUSED)
ROOM = 3 * (MOST_STATS + MOST_WAITING)
IS_COUNTER = 1 << 30
"""Added to a counter's place, which then stands for its group's slot."""


@kernel
def scan(
    slots: NDArray[np.int32],
    times: Floats,
    values: Floats,
    labels: Labels,
    index: int,
    file: int,
    idle: float,
    groups: Records,
    windows: Records,
    pool: Records,
    references: Records,
    specs: Records,
    counters: Records,
    streams: Records,
    scratch: Records,
    output: Records,
    changed: NDArray[np.bool_],
) -> int:
    """Go on from the reading at `index`. Return -1 at the end.

    If `output` is full or `pool` is low, return where to go on.
    """
    stream, merged, given = streams[0], scratch[0], 0
    if len(slots):
        clocks.enter_file(stream, file)
    while True:
        is_due = stream.closing >= 0 or stream.cursor >= 0 or output[0].cause > given
        if is_due or not later.has_room(pool):
            _close_due(
                idle, groups, windows, pool, references, specs, stream, merged, output, changed
            )
            while given < output[0].cause:
                given += 1
                output[given].cause = index - 1
            if given + ROOM >= len(output) or not later.has_room(pool):
                return index
        if stream.total:
            slot, stream.total = stream.total - 1, 0
        elif index == len(slots):
            return -1
        else:
            slot, index = slots[index], index + 1
        if slot < 0:
            continue
        time, value = times[index - 1], values[index - 1]
        label = labels[index - 1] if len(labels) else UNKNOWN
        place = slot - IS_COUNTER
        if place >= 0:
            slot = counters[place].slot
        group, reference = groups[slot], references[slot]
        spec, changed[slot >> PAGE_BITS] = specs[group.spec], True
        if place >= 0:
            counter = counters[place]
            value = rates.take(time, value, counter, group, windows, pool, reference, spec, output)
        if group.total and traffic.is_request(time, group, groups[group.total - 1]):
            stream.total = group.total
        is_in_order = max(group.start, group.newest - spec.wait) <= time < group.end
        if group.is_settled and is_in_order and group.source == stream.source:
            window = windows[2 * slot + (group.number & 1)]
            statistics.add(window, value, label, reference, spec, merged)
            group.newest = max(group.newest, time)
        else:
            placing.take(
                time,
                value,
                label,
                slot,
                groups,
                windows,
                pool,
                reference,
                spec,
                stream,
                merged,
                output,
            )


@rarely
def _close_due(
    idle: float,
    groups: Records,
    windows: Records,
    pool: Records,
    references: Records,
    specs: Records,
    stream: Record,
    merged: Record,
    output: Records,
    changed: NDArray[np.bool_],
) -> None:
    """One small step at a time, so that it can stop when `output` is full."""
    while output[0].cause + ROOM < len(output) and later.has_room(pool):
        if stream.closing >= 0:
            slot = stream.closing
            group, reference = groups[slot], references[slot]
            spec = specs[group.spec]
            if group.number >= group.close_before:
                stream.closing = -1
                continue
            _close(slot, group, windows, pool, reference, spec, merged, output)
            stream.closed, changed[slot >> PAGE_BITS] = stream.closed + 1, True
            before = group.end + placing.wait_of(group, spec)
            placing.place_waiting(
                before, slot, groups, windows, pool, reference, spec, stream, merged
            )
        elif 0 <= stream.cursor < len(groups):
            slot = stream.cursor
            stream.cursor += 1
            if groups[slot].has_begun:
                _check_quiet(slot, groups[slot], specs[groups[slot].spec], stream, idle)
        else:
            stream.cursor = -1
            return


@inline
def _check_quiet(slot: int, group: Record, spec: Record, stream: Record, idle: float) -> None:
    """Close a group's windows by the time that others have seen pass, or the wall clock has."""
    away, margin = clocks.absence(group, stream, stream.now), LAG_MARGIN * group.lag
    to_close = 4 * spec.width + holdups.longest(spec)
    if away + idle > max(spec.expire_after, to_close) + margin + group.disorder.wait:
        _expire(group, stream)
        return
    if group.burst > spec.width:
        away = max(away - max(LAG_MARGIN * (group.burst + spec.width) - margin, 0.0), 0.0)
    reached = max(group.newest, group.latest + away) + idle
    limit = holdups.limit(reached, group, spec)
    if not idle:
        stream.due = min(stream.due, stream.clock + spec.width)
        if group.source != stream.source:
            return
        # The clock moves a window at a time, so it may be nearly one ahead of this group's.
        reached = group.latest + away - spec.width + spec.wait
    group.close_before = placing.oldest_open(min(reached - margin, limit), group, spec)
    group.is_quiet, stream.closing = True, slot


@inline
def _expire(group: Record, stream: Record) -> None:
    """It is removed only between batches. Until then it must act as a new one would."""
    group.has_begun = group.is_settled = group.has_output = False
    group.votes = group.gaps = group.uneven = 0
    group.last_gap, group.newest = 0.0, math.inf  # So its counters have expired too.
    stream.known, stream.expired = stream.known - 1, stream.expired + 1


@inline
def _close(
    slot: int,
    group: Record,
    windows: Records,
    pool: Records,
    reference: Record,
    spec: Record,
    merged: Record,
    output: Records,
) -> None:
    own, other = group.number & 1, ~group.number & 1
    if group.is_kept:  # Both open windows are empty, and one record is still in use.
        own = other = ~round(group.latest / spec.width) & 1
    window, following = windows[2 * slot + own], windows[2 * slot + other]
    # Closed by another's clock, so the rest of its readings may yet come.
    is_kept = bool(group.start == group.latest)
    number, is_given = group.number + 1, not group.is_unclaimed
    # A window that was paused for a part of its time has too low a count, but for merged series.
    is_paused = (window.held or group.is_paused) and not (group.is_merged and window.count)
    if window.count or window.held:
        group.is_paused = window.ends_paused
        group.empties = min(group.empties + EMPTIES_PER_READING * window.count, MOST_EMPTIES)
    elif (
        is_given
        and group.has_output
        and group.empties
        and group.close_before - number < MOST_EMPTIES
    ):
        group.empties -= 1
    else:
        is_given = False
        if not (following.count or following.held):
            number = group.close_before
            if group.waiting:
                earliest = placing.earliest_waiting(group)
                number = min(
                    number, max(placing.oldest_open(earliest, group, spec), group.number + 1)
                )
            if group.later:
                number = min(number, pool[group.later].number)

    first = output[0].cause + 1
    if is_paused:
        for statistic in range(spec.size if is_given else 0):
            statistics.emit(output, slot, statistic, group.end, _PAUSED).label = UNKNOWN
    elif window.count:
        statistics.flush(window, reference, spec, merged)
        if is_kept:
            digest.compress(merged, window.digest)
        distance = (
            drift.measure(window, merged, reference, spec) if spec.has_reference else math.nan
        )
        rise = sparse.measure(window, reference.sparse, group.end, spec) if group.votes > 0 else 0.0
        is_whole = group.has_output or not group.needs_whole or _began_in_time(group, window, spec)
        if is_given:
            statistics.report(
                window, merged, reference, spec, distance, rise, is_whole, slot, group, output
            )
        if spec.has_reference and drift.learn(window, merged, reference, spec, distance):
            following.bins[:], window.bins[:] = 0, 0
            later.clear_bins(group, pool)
        growth.note(window, reference)
        group.usual_count += (window.count - group.usual_count) / (8 if group.has_output else 1)
        group.has_output = True
    elif is_given:
        statistics.report(window, merged, reference, spec, math.nan, 0.0, True, slot, group, output)

    if is_given:
        holdups.mark(first, is_kept, group, spec, output)
    if not window.count:
        if group.empty_until != group.start:
            group.empty_from = group.start - spec.width
        group.empty_until = number * spec.width
    if is_kept:
        group.is_kept, window.held = True, max(window.held, is_paused)
    else:
        statistics.clear(window)
    placing.move_to(number, group, spec)
    later.bring_forward(slot, group, windows, pool)


@inline
def _began_in_time(group: Record, window: Record, spec: Record) -> bool:
    """Whether a group's first window lacks no more than chance would leave out at its start."""
    return bool(group.first - group.start <= spec.width / window.count)
