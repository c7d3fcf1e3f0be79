"""The kernel that follows the states, and passes on, holds back or drops each reading.

Some feeds send a device's state after its other readings of the same moment. Once a state has been
seen to trail so, those readings queue until it has come, or time has moved on.
"""

import math

import numpy as np
from numpy.typing import NDArray

from monitor.core.batch import Floats, Integers
from monitor.core.jit import Record, Records, inline, kernel, rarely
from monitor.core.pauses import NOTICE, PAUSED, SETTLING

PLAIN, IGNORED = 0, 1
"""The places that all series share which are no state and have no condition."""
UNSEEN, UNKNOWN, STOPPED, STARTING, RUNNING = range(5)
LONGEST_WAIT = 5.0
"""Seconds of event time."""

STORED = np.dtype(
    [
        # As a state.
        *((name, "f8") for name in ("value", "heard", "changed")),
        ("asked", "f8"),  # the time of the last reading that depended on it
        ("trails", "?"),
        # As a series with a condition.
        ("phase", "u1"),
        *((name, "f8") for name in ("since", "latest")),
        *((name, "i8") for name in ("readings", "unknown", "settled")),
    ]
)

LINKS = np.dtype(
    [
        ("settle", "f8"),
        *((name, "i8") for name in ("first_clause", "last_clause")),
        ("dependent", "i8"),  # one more than a clause that tests it, or 0
        ("queued", "i8"),  # the queue's length after the last reading that is, or waits for, it
        ("present", "i8"),  # one more than the start of the last record that had it
        ("is_state", "?"),
        ("is_ignored", "?"),
    ],
    align=True,
)

CLAUSE = np.dtype([(name, "i8") for name in ("series", "state", "next", "first", "last")])
"""One channel of a `when`, with its ranges. `state` is 0 until that channel has come."""

GIVEN = np.dtype([("reading", "i8"), ("place", "i4"), ("kind", "u1")], align=True)
"""For a notice, `reading` is the first of the record that caused it."""

PROGRESS = np.dtype(
    [*((name, "i8") for name in ("read", "given", "head", "tail")), ("expire_after", "f8")]
)


@kernel
def gate(
    places: NDArray[np.int32],
    times: Floats,
    values: Floats,
    record: Integers,
    stored: Records,
    links: Records,
    clauses: Records,
    ranges: Floats,
    queue: Integers,
    given: Records,
    progresses: Records,
    carried: int,
    flush: bool,
) -> None:
    """Go on until the input is read or `given` may be full. The first `carried` had queued."""
    at, tables = progresses[0], (stored, links, clauses, ranges)
    while at.read < carried:
        _enqueue(at.read, places[at.read], links, clauses, queue, at)
        at.read += 1
    while at.read < len(places):
        start, stop = at.read, at.read + 1
        while stop < len(places) and record[stop] == record[start]:
            stop += 1
        if at.given + stop - start + at.tail - at.head + len(stored) > len(given):
            return
        if at.head < at.tail:
            due = _due(start, stop, places, times, stored, links)
            _release(due, times[start], places, times, tables, queue, given, at)

        has_news = False
        for index in range(start, stop):
            place = places[index]
            links[place].present = start + 1
            if links[place].is_state and not math.isnan(values[index]):
                has_news |= _hear(place, times[index], values[index], stored, links, clauses)
        if at.head < at.tail:
            _release(0, times[start], places, times, tables, queue, given, at)
        for index in range(start, stop if has_news else start):
            _notify(start, places[index], times[index], tables, given, at)

        for index in range(start, stop):
            place, link = places[index], links[places[index]]
            if link.first_clause == link.last_clause:
                if not link.is_ignored:
                    _give(index, place, 0, given, at)
            elif _must_wait(place, times[index], stored, links, clauses):
                _enqueue(index, place, links, clauses, queue, at)
            else:
                _give(index, place, _judge(place, times[index], tables), given, at)
        at.read = stop
    if flush:
        _release(at.tail, math.nan, places, times, tables, queue, given, at)


Tables = tuple[Records, Records, Records, Floats]


@inline
def _give(index: int, place: int, kind: int, given: Records, at: Record) -> None:
    one = given[at.given]
    one.reading, one.place, one.kind = index, place, kind
    at.given += 1


@inline
def _hear(
    place: int, time: float, value: float, stored: Records, links: Records, clauses: Records
) -> bool:
    """Return whether the state changed."""
    state = stored[place]
    if math.isnan(state.value):
        state.asked, number = math.nan, links[place].dependent
        while number:
            latest = stored[clauses[number - 1].series].latest
            state.asked, number = np.fmax(state.asked, latest), clauses[number - 1].next
    state.trails |= state.asked >= time and time != state.heard
    has_changed = value != state.value
    state.value, state.heard = value, time
    state.changed = time if has_changed else state.changed
    return bool(has_changed)


@rarely
def _notify(
    start: int, place: int, time: float, tables: Tables, given: Records, at: Record
) -> None:
    """Tell of a stop or a start for the series that have no reading here to carry the news."""
    stored, links, clauses, _ = tables
    number = links[place].dependent
    while number:
        own, number = clauses[number - 1].series, clauses[number - 1].next
        series = stored[own]
        if series.phase == UNSEEN or links[own].present == start + 1:
            continue
        was_paused = series.phase < STARTING
        is_gone = time - series.latest > at.expire_after  # Notices would keep it from expiring.
        _advance(own, time, tables)
        if was_paused != (series.phase < STARTING) and not is_gone:
            _give(start, own, NOTICE | (SETTLING if was_paused else PAUSED), given, at)


@inline
def _advance(place: int, time: float, tables: Tables) -> None:
    stored, links, clauses, ranges = tables
    series, phase, since = stored[place], RUNNING, math.nan
    for number in range(links[place].first_clause, links[place].last_clause):
        clause = clauses[number]
        state, fits = stored[clause.state], False
        for each in range(clause.first, clause.last):
            fits |= ranges[each, 0] <= state.value <= ranges[each, 1]
        if not fits:
            phase = min(phase, UNKNOWN if math.isnan(state.value) else STOPPED)
        since = np.fmax(since, state.changed)
    if phase != RUNNING:
        series.phase = phase
    elif series.phase < STARTING:
        series.phase, series.settled = STARTING, 0
        series.since = time if math.isnan(since) else since


@inline
def _judge(place: int, time: float, tables: Tables) -> int:
    series = tables[0][place]
    _advance(place, time, tables)
    series.readings += 1
    series.unknown += series.phase == UNKNOWN
    if series.phase == STARTING:
        # A wrong stamp must not hold it for ever. Without times, a reading counts as a second.
        lasted = abs(time - series.since)
        if (series.settled if math.isnan(lasted) else lasted) >= tables[1][place].settle:
            series.phase = RUNNING
        series.settled += 1
    return 0 if series.phase == RUNNING else SETTLING if series.phase == STARTING else PAUSED


@inline
def _must_wait(place: int, time: float, stored: Records, links: Records, clauses: Records) -> bool:
    stored[place].latest = time
    for number in range(links[place].first_clause, links[place].last_clause):
        stored[clauses[number].state].asked = time
    return _is_awaited(place, time, stored, links, clauses)


@inline
def _is_awaited(place: int, time: float, stored: Records, links: Records, clauses: Records) -> bool:
    for number in range(links[place].first_clause, links[place].last_clause):
        state = stored[clauses[number].state]
        if state.trails and state.heard < time:
            return True
    return False


@rarely
def _enqueue(
    index: int, place: int, links: Records, clauses: Records, queue: Integers, at: Record
) -> None:
    queue[at.tail] = index
    at.tail += 1
    links[place].queued = at.tail
    for number in range(links[place].first_clause, links[place].last_clause):
        if clauses[number].state:
            links[clauses[number].state].queued = at.tail


@rarely
def _due(
    start: int, stop: int, places: NDArray[np.int32], times: Floats, stored: Records, links: Records
) -> int:
    """How far the queue must be released, lest this record overtake or alter what is in it."""
    due = 0
    for index in range(start, stop):
        link = links[places[index]]
        if not (link.is_state and stored[places[index]].asked == times[index]):
            due = max(due, link.queued)
    return due


@rarely
def _release(
    due: int,
    now: float,
    places: NDArray[np.int32],
    times: Floats,
    tables: Tables,
    queue: Integers,
    given: Records,
    at: Record,
) -> None:
    stored, links, clauses, _ = tables
    while at.head < at.tail:
        index = queue[at.head]
        place, time = places[index], times[index]
        is_early = at.head >= due and abs(now - time) <= LONGEST_WAIT
        if is_early and _is_awaited(place, time, stored, links, clauses):
            return
        _give(index, place, _judge(place, time, tables), given, at)
        at.head += 1
