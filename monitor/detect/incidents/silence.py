"""Series that reported regularly and have stopped."""

import math

from monitor.core.batch import Integers
from monitor.core.clocks import (
    GAPS_TO_JUDGE,
    HAS_STOPS,
    JUST_BACK,
    NO_STOPS,
    OFF_RATE,
    STOPPED,
    absence,
    abstain,
    patience,
)
from monitor.core.group_names import DEPLOYED
from monitor.core.jit import Record, Records, inline, kernel, rarely
from monitor.detect.incidents import stops
from monitor.detect.incidents.events import log_event
from monitor.detect.records import (
    ENDED,
    FIRED,
    RECOVERED,
    REPLACED,
    REPORTING,
    RETIRED,
    SILENT,
    UNCHANGED,
)
from monitor.detect.series import turnover
from monitor.detect.series.calendar import in_maintenance

REGULAR_JITTER = 0.35
"""Readings at random times have about 0.65."""


@inline
def check_next(
    index: int,
    row: Record,
    table: Records,
    profiles: Records,
    stream: Record,
    windows: Records,
    family_table: Records,
    stop_table: Records,
    events: Records,
    is_shard: bool,
) -> None:
    """Each reading checks one series in turn, which costs the same at any number of series."""
    stream.cursor += 1
    if stream.cursor >= stream.known:
        # Laps of varying length keep a series from always being checked by the same device.
        stream.laps = (stream.laps + 1) % 3
        stream.cursor = -stream.laps
    if stream.cursor < 0:
        return
    other = table[stream.cursor]
    # Only a reading from the same source shows that the other's were not just left unread.
    away = absence(other, stream, stream.now)
    if _is_overdue(other, away) and other.source == stream.source:
        slot, profile, now = stream.cursor, profiles[other.profile], stream.now
        own, offset = stop_table[slot], row.local - now
        if _is_news(index, slot, other, own, family_table, events, away, offset, is_shard):
            _fall_silent(index, slot, other, own, profile, windows, events, away, now, row.local)


@kernel
def sweep(
    table: Records,
    profiles: Records,
    streams: Records,
    windows: Records,
    family_table: Records,
    stop_table: Records,
    events: Records,
    idle: float,
    local: float,
    is_shard: bool,
) -> bool:
    """Check every series, after `idle` seconds with nothing sent. Return whether any changed."""
    stream, absent = streams[0], 0
    for slot in range(stream.known):
        series = table[slot]
        away = idle + absence(series, stream, stream.now)
        if _is_overdue(series, away) and events[0].row < len(events) - 3:
            profile, now, own = profiles[series.profile], stream.now + idle, stop_table[slot]
            if _is_news(-1, slot, series, own, family_table, events, away, local - now, is_shard):
                _fall_silent(-1, slot, series, own, profile, windows, events, away, now, local)
        # One that may yet page keeps its say, or a wrong clock could end its routine stop.
        absent += series.silent or series.ending != REPORTING or not series.in_use
    return (idle > 0 and abstain(stream, absent)) or bool(events[0].row)


@kernel
def mark_without_alert(table: Records, profiles: Records, slots: Integers, now: float) -> None:
    """Those of these series that are overdue become silent, so that no later check fires."""
    for index in range(len(slots)):
        series = table[slots[index]]
        is_watched = profiles[series.profile].silent and _is_regular(series)
        series.silent |= is_watched and _is_overdue(series, now - series.latest)


@kernel
def retire(table: Records, family_table: Records, slots: Integers, events: Records) -> None:
    """Those of these series that have ended were replaced elsewhere."""
    for index in range(len(slots)):
        series = table[slots[index]]
        if series.ending == ENDED:
            _retire(-1, slots[index], series, family_table, events)


@rarely
def end(
    index: int, row: Record, series: Record, own_stops: Record, since: float, events: Records
) -> None:
    if row.time > since:
        if series.stops == NO_STOPS:
            stops.clear(own_stops)
        elif stops.is_relapse(own_stops, series, since):
            series.steady = 0
        series.stops = JUST_BACK
        stops.note(own_stops, since, row.time, row.local - row.time, series.silent)
    elif series.stops == STOPPED:
        series.stops = HAS_STOPS
    if series.silent:
        log_event(events, index, row.slot, SILENT, RECOVERED, math.nan)
    series.silent = False


@rarely
def check_rate(series: Record, gap: float) -> None:
    """A series that is back at another rate has its rhythm learned anew."""
    is_usual = abs(gap - series.gap) <= REGULAR_JITTER * series.gap
    if series.stops == OFF_RATE and not is_usual:
        series.steady = 0
    series.stops = OFF_RATE if series.stops == JUST_BACK and not is_usual else HAS_STOPS


@inline
def _is_overdue(series: Record, away: float) -> bool:
    is_due = series.ending != REPLACED and not series.paused
    return bool(away > patience(series) and is_due)


@inline
def _is_regular(series: Record) -> bool:
    return bool(series.steady == GAPS_TO_JUDGE and series.jitter <= REGULAR_JITTER)


@inline
def _is_resting(series: Record, own_stops: Record, offset: float) -> bool:
    """A machine that stopped for the night is not replaced by one that is added meanwhile."""
    if series.stops == NO_STOPS or series.ending != REPORTING:
        return False
    return series.stops == STOPPED or stops.is_routine(own_stops, series, patience(series), offset)


@inline
def _is_news(
    index: int,
    slot: int,
    series: Record,
    own_stops: Record,
    family_table: Records,
    events: Records,
    away: float,
    offset: float,
    is_shard: bool,
) -> bool:
    """For an overdue series. One that turns out to have been replaced ends its incident."""
    is_regular = _is_regular(series) or bool(series.silent)
    group = family_table[series.family]
    if not series.family or (group.kind < DEPLOYED and _is_resting(series, own_stops, offset)):
        return is_regular and not series.silent
    family = family_table[group.head].family
    is_regular = is_regular or turnover.has_failed_to_take_over(group, family, series)
    if not (is_regular or turnover.is_gone(group, series, away)):
        return False
    if series.ending == REPORTING:
        turnover.note_ending(group, family, series)
        log_event(events, index, slot, SILENT, UNCHANGED, math.nan)  # so that its page is stored
    # To a shard, a sibling service's first pod there looks like a successor; `presence` knows more.
    is_plain = not is_shard or turnover.speaks_for_itself(group, series)
    if is_plain and turnover.is_replaced(group, family, series):
        _retire(index, slot, series, family_table, events)
        return False
    is_due = is_regular and not series.silent
    return is_due and not turnover.may_be_replaced(group, family, series, away)


@inline
def _retire(index: int, slot: int, series: Record, family_table: Records, events: Records) -> None:
    group = family_table[series.family]
    log_event(events, index, slot, SILENT, RETIRED, math.nan)
    turnover.note_replaced(group, family_table[group.head].family, series)
    series.silent = False


@rarely
def _fall_silent(
    index: int,
    slot: int,
    series: Record,
    own_stops: Record,
    profile: Record,
    windows: Records,
    events: Records,
    away: float,
    now: float,
    local: float,
) -> None:
    grace = patience(series)
    excused = in_maintenance(profile, windows, now, local) or in_maintenance(
        profile, windows, now - grace, local - grace
    )
    if excused or not profile.silent:
        return
    lasted = max(now - series.latest, away)
    if series.stops == NO_STOPS or not stops.is_routine(own_stops, series, lasted, local - now):
        series.silent = True
        log_event(events, index, slot, SILENT, FIRED, series.latest)
    elif series.stops != STOPPED:
        series.stops = STOPPED
        log_event(events, index, slot, SILENT, UNCHANGED, math.nan)  # so that its page is stored
