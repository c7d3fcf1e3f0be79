"""From scores and departures to incidents: the rules that say what pages.

A detector that learns hands each score to `judge`, after `departure.follow`. A departure that the
rules pass over runs its course all the same, so that the model does not learn it.
"""

import math

from monitor.core.jit import Record, Records, inline, rarely
from monitor.detect.departure.record import NORMAL, RETURNING, is_away, quiet_readings
from monitor.detect.incidents.events import log_event, log_incident
from monitor.detect.records import (
    ACCEPTED,
    ANOMALY,
    ARRIVALS,
    CLOSED,
    EXCEEDED,
    FIRED,
    FIRING,
    INTERRUPTED,
    LOG,
    MAX_SCORE,
    PENDING,
    PLAIN,
    RECOVERED,
    RETURNED,
    SUPERSEDED,
    UNCHANGED,
)
from monitor.detect.series.arrivals import unscaled


@inline
def is_scored(index: int, row: Record, slot: int, series: Record, events: Records) -> bool:
    """A muted reading is scored only while it might end an incident. A pause ends one."""
    if row.pauses:
        interrupt(index, slot, ANOMALY, series.anomaly, events)
    if row.muted and series.anomaly.phase != FIRING:
        row.x = series.score = math.nan
    return not math.isnan(row.x)


@rarely
def interrupt(index: int, slot: int, kind: int, incident: Record, events: Records) -> None:
    """A departure goes on, so a fault that is still there after the pause fires again."""
    if incident.phase == FIRING:
        log_incident(events, index, slot, kind, INTERRUPTED, incident)
    incident.phase = CLOSED


@inline
def judge(
    index: int,
    row: Record,
    series: Record,
    profile: Record,
    events: Records,
    departure: Record,
    change: int,
) -> None:
    """Apply the rules to a row whose `expected`, `low`, `high` and `score` are set, in `x` units.

    `change` is what `departure.follow` made of the row.
    """
    wanted = profile.direction == 0 or (row.x > row.expected) == (profile.direction > 0)
    if profile.transform != PLAIN:
        _undo_transform(row, profile.transform)
    row.score = min(row.score, MAX_SCORE) if wanted else 0.0
    material = profile.min_deviation == 0 or _apply_min_deviation(row, profile.min_deviation)
    if departure.phase == RETURNING or row.by_chance:
        row.score = min(row.score, row.threshold)
        row.low, row.high = min(row.low, row.value), max(row.high, row.value)
    series.score, row.anomaly = row.score, row.score > row.threshold
    if row.anomaly or series.anomaly.phase != CLOSED:
        on_side = departure.erratic or departure.side * profile.direction >= 0
        counts = material and on_side and not row.by_chance and departure.phase != NORMAL
        row.shifted = counts and is_away(departure)
        _follow_departure(index, row, series.anomaly, profile, events, change, counts)


@inline
def judge_score(index: int, row: Record, series: Record, profile: Record, events: Records) -> None:
    """`judge`, for a detector that has no model of what is normal."""
    series.score, row.anomaly = row.score, row.score > row.threshold
    if row.anomaly or series.anomaly.phase != CLOSED:
        _page(index, row, series.anomaly, profile, events, row.anomaly, profile.hold)


@rarely
def track(incident: Record, row: Record, severity: float, loud: bool, hold: float) -> int:
    """Move an incident on by one reading, opening it if it is closed. Return what changed."""
    if incident.phase == CLOSED:
        incident.phase, incident.began, incident.lasted = PENDING, row.time, 0.0
        incident.length, incident.peak_score = 0, -math.inf
    else:
        incident.lasted += row.elapsed
    incident.length = min(incident.length + 1, 255)
    if loud:
        incident.quiet = 0
        if severity > incident.peak_score:
            incident.peak, incident.peak_score = row.value, severity
        if incident.phase == PENDING and incident.lasted >= hold and not row.muted:
            incident.phase = FIRING
            return FIRED
        return UNCHANGED
    incident.quiet += 1
    if incident.phase == FIRING and incident.quiet < quiet_readings(row.gap):
        return UNCHANGED
    change = RECOVERED if incident.phase == FIRING else UNCHANGED
    incident.phase = CLOSED
    return change


@rarely
def _follow_departure(
    index: int,
    row: Record,
    incident: Record,
    profile: Record,
    events: Records,
    change: int,
    counts: bool,
) -> None:
    """While the rules count a departure, an incident that has fired lasts as long as it does."""
    firing = incident.phase == FIRING
    if change in (RECOVERED, ACCEPTED, RETURNED) and not (row.anomaly and profile.every_exceedance):
        if firing:
            log_incident(events, index, row.subject, ANOMALY, change, incident)
        incident.phase, row.troubled = CLOSED, change == ACCEPTED
    elif change == SUPERSEDED and firing and row.anomaly and not row.muted:
        log_incident(events, index, row.subject, ANOMALY, change, incident)
        incident.phase = CLOSED
        _page(index, row, incident, profile, events, True, 0.0)
    else:
        loud = row.anomaly or (counts if firing else row.shifted)
        _page(index, row, incident, profile, events, loud, profile.hold)


@rarely
def _page(
    index: int,
    row: Record,
    incident: Record,
    profile: Record,
    events: Records,
    loud: bool,
    hold: float,
) -> None:
    change = track(incident, row, row.score, loud, hold)
    row.troubled = incident.phase != CLOSED
    if change != UNCHANGED and not (change == FIRED and profile.every_exceedance):
        row.alert = change == FIRED
        log_incident(events, index, row.subject, ANOMALY, change, incident)
    if profile.every_exceedance and row.anomaly and incident.phase == FIRING and not row.muted:
        row.alert = True
        log_event(events, index, row.subject, ANOMALY, EXCEEDED, row.time)


@inline
def _apply_min_deviation(row: Record, least: float) -> bool:
    """Widen the band to it. Return whether the reading is beyond it."""
    share = abs(row.value - row.expected) / least
    row.low, row.high = min(row.low, row.expected - least), max(row.high, row.expected + least)
    if share <= 1:
        row.score = min(row.score, row.threshold * share * share)
    return bool(share > 1)


@inline
def _undo_transform(row: Record, transform: int) -> None:
    if transform == ARRIVALS:
        row.expected = unscaled(row.expected)
        row.low, row.high = unscaled(row.low), unscaled(row.high)
        return
    shift = 0.0 if transform == LOG else 1.0
    row.expected = math.exp(row.expected) - shift
    row.low = math.exp(row.low) - shift
    row.high = math.exp(row.high) - shift
