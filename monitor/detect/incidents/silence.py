"""Series that reported regularly and have stopped."""

import math

from monitor.core.jit import Record, Records, inline, kernel, rarely
from monitor.detect.incidents.clocks import GAPS_TO_JUDGE, absence, patience
from monitor.detect.incidents.events import log_event
from monitor.detect.records import FIRED, RECOVERED, SILENT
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
    events: Records,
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
    if _is_overdue(other, absence(other, stream, stream.now)) and other.source == stream.source:
        profile = profiles[other.profile]
        _fall_silent(index, stream.cursor, other, profile, windows, events, stream.now, row.local)


@kernel
def sweep(
    table: Records,
    profiles: Records,
    streams: Records,
    windows: Records,
    events: Records,
    idle: float,
    local: float,
) -> None:
    """Check every series for silence, after `idle` seconds in which nothing was sent."""
    stream = streams[0]
    for slot in range(stream.known):
        series = table[slot]
        away = idle + absence(series, stream, stream.now)
        if _is_overdue(series, away) and events[0].row < len(events) - 1:
            profile, now = profiles[series.profile], stream.now + idle
            _fall_silent(-1, slot, series, profile, windows, events, now, local)


@inline
def end(index: int, slot: int, series: Record, events: Records) -> None:
    # It may be back at another rate, so its rhythm is learned again.
    series.silent, series.steady = False, 0
    log_event(events, index, slot, SILENT, RECOVERED, math.nan)


@inline
def _is_overdue(series: Record, away: float) -> bool:
    regular = series.steady == GAPS_TO_JUDGE and series.jitter <= REGULAR_JITTER
    return bool(away > patience(series) and regular and not series.silent)


@rarely
def _fall_silent(
    index: int,
    slot: int,
    series: Record,
    profile: Record,
    windows: Records,
    events: Records,
    now: float,
    local: float,
) -> None:
    grace = patience(series)
    excused = in_maintenance(profile, windows, now, local) or in_maintenance(
        profile, windows, now - grace, local - grace
    )
    if profile.silent and not excused:
        series.silent = True
        log_event(events, index, slot, SILENT, FIRED, series.latest)
