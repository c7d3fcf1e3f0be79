"""The last pass over a batch: hard limits, and sensors that froze."""

import math

import numpy as np

from monitor.core.jit import Record, Records, inline, kernel, rarely
from monitor.detect.incidents.events import log_event, log_incident
from monitor.detect.incidents.tracking import interrupt, track
from monitor.detect.records import (
    CLOSED,
    FIRED,
    FIRING,
    INTERRUPTED,
    LIMIT,
    RECOVERED,
    STUCK,
    UNCHANGED,
)

CHANGES_TO_JUDGE = 100
SHORTEST_STUCK_RUN = 30
LONGEST_RUN_MARGIN = 5
SPARSE_RUN = 100
"""A series that has rested this long by itself is sparse, and is never taken for stuck."""


@kernel
def find_faults(
    rows: Records, table: Records, limits: Records, profiles: Records, events: Records
) -> None:
    for index in range(len(rows)):
        row = rows[index]
        if math.isnan(row.value):
            if row.pauses:
                _pause(index, row.slot, table[row.slot], limits, events)
            continue
        series = table[row.slot]
        profile = profiles[series.profile]

        excess = max(profile.min - row.value, row.value - profile.max)
        if len(limits) and ((excess > 0 and not row.muted) or limits[row.slot].phase != CLOSED):
            change = track(limits[row.slot], row, excess, excess > 0, profile.hold)
            row.beyond_limit = limits[row.slot].phase == FIRING
            if change != UNCHANGED:
                row.alert |= change == FIRED
                log_incident(events, index, row.slot, LIMIT, change, limits[row.slot])

        if row.muted and row.unchanged:
            continue
        change = _freeze(series, row, profile) if row.unchanged else _move(series)
        if change != UNCHANGED:
            row.alert |= change == FIRED
            began = row.time - series.run * series.gap
            log_event(events, index, row.slot, STUCK, change, began).peak = row.value


@rarely
def _pause(index: int, slot: int, series: Record, limits: Records, events: Records) -> None:
    if len(limits):
        interrupt(index, slot, LIMIT, limits[slot], events)
    if series.stuck:
        series.stuck, series.rest = False, math.nan
        log_event(events, index, slot, STUCK, INTERRUPTED, math.nan)
    series.run = 0


@inline
def _move(series: Record) -> int:
    run, series.run = series.run, 0
    if series.stuck:
        series.stuck = False
        return RECOVERED
    series.changes = min(series.changes + 1, CHANGES_TO_JUDGE)
    if not _is_freeze(series, run):
        series.longest_run = max(series.longest_run, run)
    return UNCHANGED


@inline
def _freeze(series: Record, row: Record, profile: Record) -> int:
    series.run += 1
    if series.stuck or not profile.stuck or not _is_freeze(series, series.run):
        return UNCHANGED
    if row.anomaly or row.shifted:  # The incident is this freeze, even once it is accepted.
        series.rest = row.value
    # An open incident has paged already. A second stop at one value is a resting place, like zero
    # at night, rather than a frozen sensor.
    if row.troubled or np.float32(row.value) == series.rest:
        return UNCHANGED
    series.stuck, series.rest = True, row.value
    return FIRED


@inline
def _is_freeze(series: Record, run: int) -> bool:
    return bool(
        series.changes == CHANGES_TO_JUDGE
        and series.longest_run < SPARSE_RUN
        and run >= SHORTEST_STUCK_RUN + LONGEST_RUN_MARGIN * series.longest_run
    )
