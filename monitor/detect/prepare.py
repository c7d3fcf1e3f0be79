"""The first pass over a batch: from raw readings to the rows that detectors score."""

import math

import numpy as np
from numpy.typing import NDArray

from monitor.core.batch import Floats
from monitor.core.jit import Record, Records, inline, kernel
from monitor.detect.incidents.clocks import advance_series, end_silence, fall_silent, is_overdue
from monitor.detect.records import LOG, LOG1P, MAX_MAGNITUDE
from monitor.detect.series.calendar import in_maintenance

_TINY = 1e-300


@kernel
def prepare(
    slots: NDArray[np.int32],
    times: Floats,
    local_times: Floats,
    values: Floats,
    source: int,
    rows: Records,
    table: Records,
    profiles: Records,
    streams: Records,
    windows: Records,
    events: Records,
) -> None:
    stream = streams[0]
    for index in range(len(rows)):
        row, slot, raw = rows[index], slots[index], values[index]
        series = table[slot]
        profile = profiles[series.profile]
        _blank(row, slot, series, profile)
        row.time, row.local = times[index], local_times[index]
        stream.known = max(stream.known, slot + 1)
        if math.isnan(raw):
            continue

        row.value = _rate(series, raw, row.time) if profile.counter else raw
        row.unchanged = raw == series.raw
        latest = series.latest
        series.count += 1
        series.source = source
        row.elapsed = advance_series(series, stream, row.time)
        row.repeat = series.repeats
        # A counter's rate needs the count that goes with `latest`, not a late one.
        if not profile.counter or series.latest != latest:
            series.raw = raw
        if series.silent:
            end_silence(index, slot, series, events)
        has_windows = profile.last_window > profile.first_window
        if not (has_windows and in_maintenance(profile, windows, row.time, row.local)):
            row.x = _modelled(row.value, profile.transform)

        # Each reading checks one series in turn, which costs the same at any number of series.
        # Only a reading from the same file shows that the other's were not just left unread.
        stream.cursor = stream.cursor + 1 if stream.cursor + 1 < stream.known else 0
        other = table[stream.cursor]
        if is_overdue(other, stream, 0.0) and other.source == source:
            rules, now = profiles[other.profile], stream.now
            fall_silent(index, stream.cursor, other, rules, windows, events, now, row.local)


@inline
def _blank(row: Record, slot: int, series: Record, profile: Record) -> None:
    row.slot = row.subject = slot
    row.detector, row.threshold = profile.detector, series.threshold
    row.value = row.x = row.expected = row.low = row.high = row.score = math.nan
    row.anomaly = row.alert = row.troubled = row.shifted = row.unchanged = False
    row.elapsed, row.repeat, row.cause = 0.0, 0, 0


@inline
def _rate(series: Record, count: float, time: float) -> float:
    """A counter's rise a second. A reset, or a reading out of order, has none."""
    seconds = 1.0 if math.isnan(time) else time - series.latest
    return float(
        (count - series.raw) / seconds if count >= series.raw and seconds > 0 else math.nan
    )


@inline
def _modelled(value: float, transform: int) -> float:
    if math.isnan(value):
        return value
    bounded = min(max(value, -MAX_MAGNITUDE), MAX_MAGNITUDE)
    if transform == LOG:
        return math.log(max(bounded, _TINY))
    if transform == LOG1P:
        return math.log(max(bounded + 1, _TINY))
    return bounded
