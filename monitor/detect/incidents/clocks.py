"""Event time that bad timestamps cannot derail, and the silences that it reveals.

A series' readings vouch only for about as much time as usually passes between them. The stream's
clock moves by what they vouch for, so it stands still while the feed is down or we lag behind it.
"""

import math

from monitor.core.jit import Record, Records, inline, kernel
from monitor.detect.incidents.tracking import log_event
from monitor.detect.records import FIRED, RECOVERED, SILENT
from monitor.detect.series.calendar import DAY, in_maintenance

GAPS_TO_JUDGE = 30
REGULAR_JITTER = 0.35
"""Readings at random times have about 0.65."""
SILENT_AFTER_GAPS = 10
SILENT_AFTER_SECONDS = 60.0
LONGEST_GAP_MARGIN = 3
LONGEST_GAP_DECAY = 0.9995


@inline
def advance_series(series: Record, stream: Record, time: float) -> float:
    """Take a reading's time into the clocks. Return the seconds that it vouches for."""
    series.repeats += 1
    if math.isnan(time):
        series.seen = stream.clock
        return 1.0
    stream.now = time
    step = time - series.latest
    trusted = patience(series) if series.steady else DAY
    elapsed = 0.0
    if step > 0:
        elapsed = min(step, trusted)
        series.latest, series.repeats = time, 0
        _learn_gap(series, elapsed)
        stream.clock = max(stream.clock, series.seen + min(elapsed, 2 * series.gap))
        if not series.silent:
            absence = stream.clock - series.seen
            series.longest_gap = max(absence, series.longest_gap * LONGEST_GAP_DECAY)
    elif not step >= -trusted:
        # The first reading, or a long way back, as after a stamp in the far future.
        series.latest = time
    series.seen = stream.clock
    return elapsed


@inline
def _learn_gap(series: Record, gap: float) -> None:
    if series.steady == 0:
        series.gap = gap
    series.steady = min(series.steady + 1, GAPS_TO_JUDGE)
    rate = 1 / series.steady
    series.jitter += rate * (min(abs(gap - series.gap) / series.gap, 1.0) - series.jitter)
    series.gap += rate * (gap - series.gap)


@inline
def patience(series: Record) -> float:
    """The longest wait for a reading that is nothing unusual."""
    usual = max(SILENT_AFTER_GAPS * series.gap, LONGEST_GAP_MARGIN * series.longest_gap)
    return float(max(usual, SILENT_AFTER_SECONDS))


@inline
def is_overdue(series: Record, stream: Record, idle: float) -> bool:
    if series.silent or series.steady < GAPS_TO_JUDGE or series.jitter > REGULAR_JITTER:
        return False
    return bool(
        idle + min(stream.clock - series.seen, stream.now - series.latest) > patience(series)
    )


@inline
def fall_silent(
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


@inline
def end_silence(index: int, slot: int, series: Record, events: Records) -> None:
    # It may be back at another rate, so its rhythm is learned again.
    series.silent, series.steady = False, 0
    log_event(events, index, slot, SILENT, RECOVERED, math.nan)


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
        if is_overdue(series, stream, idle) and events[0].row < len(events) - 1:
            profile, now = profiles[series.profile], stream.now + idle
            fall_silent(-1, slot, series, profile, windows, events, now, local)
