"""The first pass over a batch: from raw readings to the rows that detectors score."""

import math

import numpy as np
from numpy.typing import NDArray

from monitor.core import clocks, counters, pauses
from monitor.core.batch import Floats
from monitor.core.jit import Record, Records, inline, kernel
from monitor.detect.incidents import pausing, silence
from monitor.detect.records import ARRIVALS, LOG, LOG1P, MAX_MAGNITUDE
from monitor.detect.series import arrivals, turnover
from monitor.detect.series.calendar import in_maintenance

_TINY = 1e-300


@kernel
def prepare(
    slots: NDArray[np.int32],
    times: Floats,
    local_times: Floats,
    values: Floats,
    file: int,
    rows: Records,
    table: Records,
    profiles: Records,
    streams: Records,
    windows: Records,
    family_table: Records,
    stop_table: Records,
    events: Records,
    is_shard: bool,
) -> None:
    stream = streams[0]
    clocks.enter_file(stream, file)
    for index in range(len(rows)):
        row, slot, raw = rows[index], slots[index], values[index]
        series = table[slot]
        profile = profiles[series.profile]
        _blank(row, slot, series, profile)
        row.time, row.local = times[index], local_times[index]
        stream.known = max(stream.known, slot + 1)
        if math.isnan(raw):
            kind = pauses.kind_of(raw)
            row.restart = kind == pauses.RESTART
            if kind and not row.restart:
                pausing.hold_back(index, row, kind, series, stream, events)
            shows_time = kind != 0 and not kind & pauses.NOTICE
        else:
            _take(
                index, row, raw, series, profile, stream, windows, family_table, stop_table, events
            )
            shows_time = True
        if shows_time and not series.unconfirmed:
            silence.check_next(
                index,
                row,
                table,
                profiles,
                stream,
                windows,
                family_table,
                stop_table,
                events,
                is_shard,
            )


@inline
def _take(
    index: int,
    row: Record,
    raw: float,
    series: Record,
    profile: Record,
    stream: Record,
    windows: Records,
    family_table: Records,
    stop_table: Records,
    events: Records,
) -> None:
    """A reading that has a value."""
    series.paused = False
    if (
        profile.named_as_counter
        and series.counting != counters.GAUGE
        and not row.time <= series.latest
    ):
        counters.classify(series, profile, row, raw)
    is_rate = counters.is_rate(series, profile)
    row.value = counters.rate(series, raw, row.time) if is_rate else raw
    row.unchanged = raw == series.raw
    latest = series.latest
    clocks.share_source(series, stream)
    series.count += 1
    row.elapsed = clocks.advance_series(series, stream, row.time)
    row.repeat, row.gap = series.repeats, series.gap
    # A counter's rate needs the count that goes with `latest`, not a late one.
    if not is_rate or series.latest != latest:
        series.raw = raw
    if series.family:
        turnover.note_reading(family_table, series, stream.clock)
    if series.silent or series.stops == clocks.STOPPED:
        silence.end(index, row, series, stop_table[row.slot], latest, events)
    elif series.stops >= clocks.JUST_BACK and row.time > latest:
        silence.check_rate(series, row.time - latest)
    has_windows = profile.last_window > profile.first_window
    row.muted = has_windows and in_maintenance(profile, windows, row.time, row.local)
    row.x = _modelled(row.value, profile.transform)


@inline
def _blank(row: Record, slot: int, series: Record, profile: Record) -> None:
    row.slot = row.subject = slot
    row.detector, row.threshold = profile.detector, series.threshold
    row.value = row.x = row.expected = row.low = row.high = row.score = math.nan
    row.anomaly = row.alert = row.troubled = row.shifted = row.unchanged = False
    row.muted = row.restart = row.pauses = row.beyond_limit = row.by_chance = False
    row.elapsed, row.gap, row.repeat, row.cause, row.former_constant = 0.0, 0.0, 0, 0, math.nan


@inline
def _modelled(value: float, transform: int) -> float:
    if math.isnan(value):
        return value
    bounded = min(max(value, -MAX_MAGNITUDE), MAX_MAGNITUDE)
    if transform == LOG:
        return math.log(max(bounded, _TINY))
    if transform == LOG1P:
        return math.log(max(bounded + 1, _TINY))
    return arrivals.scaled(bounded) if transform == ARRIVALS else bounded
