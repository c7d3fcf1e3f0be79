"""Grouping exceedances into incidents. Every detector hands its scores to `judge`."""

import math

from monitor.core.jit import Record, Records, inline, rarely
from monitor.detect.records import (
    ACCEPTED,
    ANOMALY,
    CLOSED,
    EXCEEDED,
    FIRED,
    FIRING,
    LOG,
    MAX_SCORE,
    PENDING,
    PLAIN,
    RECOVERED,
    UNCHANGED,
)

QUIET_TO_CLOSE = 16
READINGS_TO_ACCEPT = 100
LOUD_SHARE_TO_ACCEPT = 0.25
"""Below this, an incident is a chain of separate exceedances rather than a shift."""

_LONGEST_COUNT = 60_000


@inline
def judge(
    index: int, row: Record, series: Record, profile: Record, events: Records, shifted: bool
) -> bool:
    """Apply the rules to a row whose `expected`, `low`, `high` and `score` are set, in `x` units.

    `shifted` says that the value is still away from its old level, which keeps an incident open
    between exceedances. Return True if the detector must restart from the new level.
    """
    rising = row.x > row.expected
    if profile.transform != PLAIN:
        _undo_transform(row, profile.transform)
    row.score = min(row.score, MAX_SCORE)
    if profile.direction != 0 and rising != (profile.direction > 0):
        row.score, shifted = 0.0, False
    if profile.min_deviation > 0:
        share = abs(row.value - row.expected) / profile.min_deviation
        row.low = min(row.low, row.expected - profile.min_deviation)
        row.high = max(row.high, row.expected + profile.min_deviation)
        if share <= 1:
            row.score, shifted = min(row.score, row.threshold * share * share), False
    return settle(index, row, series, profile, events, shifted, not profile.frozen)


@inline
def settle(
    index: int,
    row: Record,
    series: Record,
    profile: Record,
    events: Records,
    shifted: bool,
    may_accept: bool,
) -> bool:
    """The part of `judge` that needs only a score, for detectors without an expected value."""
    incident = series.anomaly
    series.score, row.shifted = row.score, shifted
    row.anomaly = row.score > row.threshold
    if incident.phase == CLOSED and not row.anomaly:
        return False
    loud = row.anomaly or shifted
    change = track(incident, row, row.score, loud, profile.hold)
    if change == UNCHANGED and loud and may_accept and _is_new_normal(incident, row, profile):
        change, incident.phase = ACCEPTED, CLOSED
    row.troubled = incident.phase != CLOSED or change == ACCEPTED
    if change != UNCHANGED and not (change == FIRED and profile.every_exceedance):
        row.alert = change == FIRED
        log_incident(events, index, row.subject, ANOMALY, change, incident)
    if profile.every_exceedance and row.anomaly and incident.phase != PENDING:
        row.alert = True
        log_event(events, index, row.subject, ANOMALY, EXCEEDED, row.time)
    return change == ACCEPTED


@rarely
def track(incident: Record, row: Record, severity: float, loud: bool, hold: float) -> int:
    """Move an incident on by one reading, opening it if it is closed. Return what changed."""
    if incident.phase == CLOSED:
        incident.phase, incident.began, incident.lasted = PENDING, row.time, 0.0
        incident.length, incident.loud, incident.peak_score = 0, 0, -math.inf
    else:
        incident.lasted += row.elapsed
    if incident.length == _LONGEST_COUNT:
        incident.length, incident.loud = incident.length // 2, incident.loud // 2
    incident.length += 1
    if loud:
        incident.loud += 1
        incident.quiet = 0
        if severity > incident.peak_score:
            incident.peak, incident.peak_score = row.value, severity
        if incident.phase == PENDING and incident.lasted >= hold:
            incident.phase = FIRING
            return FIRED
        return UNCHANGED
    incident.quiet += 1
    if incident.phase == FIRING and incident.quiet < QUIET_TO_CLOSE:
        return UNCHANGED
    change = RECOVERED if incident.phase == FIRING else UNCHANGED
    incident.phase = CLOSED
    return change


@inline
def _is_new_normal(incident: Record, row: Record, profile: Record) -> bool:
    untimed = math.isnan(row.time) and profile.accept_after < math.inf
    return bool(
        incident.phase == FIRING
        and incident.length >= READINGS_TO_ACCEPT
        and incident.loud >= LOUD_SHARE_TO_ACCEPT * incident.length
        and (untimed or incident.lasted >= profile.accept_after)
    )


@inline
def _undo_transform(row: Record, transform: int) -> None:
    shift = 0.0 if transform == LOG else 1.0
    row.expected = math.exp(row.expected) - shift
    row.low = math.exp(row.low) - shift
    row.high = math.exp(row.high) - shift


@inline
def log_event(
    events: Records, index: int, slot: int, kind: int, change: int, began: float
) -> Record:
    """Append to the batch's events, whose first record counts the others in its `row`."""
    events[0].row += 1
    event = events[events[0].row]
    event.row, event.slot, event.kind, event.change = index, slot, kind, change
    event.began, event.peak, event.peak_score = began, math.nan, math.nan
    return event


@inline
def log_incident(
    events: Records, index: int, slot: int, kind: int, change: int, incident: Record
) -> None:
    event = log_event(events, index, slot, kind, change, incident.began)
    event.peak = incident.peak
    if kind == ANOMALY:
        event.peak_score = incident.peak_score
