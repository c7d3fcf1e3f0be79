"""A record's score, and the one incident that a machine's departures make."""

import math

from monitor.core.batch import Floats
from monitor.core.jit import Record, Records, inline, rarely
from monitor.detect.departure.record import DISPLACED, NORMAL, RETURNING, quiet_readings
from monitor.detect.detectors.hotelling import departures, tails, timetable, views
from monitor.detect.detectors.hotelling.layout import (
    HELD,
    LEVEL,
    MISSED_START,
    SHIFT,
    SLOW,
    SUDDEN,
    VIEW_COUNT,
)
from monitor.detect.detectors.normal import t_to_score
from monitor.detect.incidents.tracking import judge
from monitor.detect.records import ACCEPTED, FIRING, MAX_SCORE, RECOVERED, SUPERSEDED, UNCHANGED

SHARE = 0.8
"""Of each view but `SHIFT`, so that the largest exceeds the threshold as often as one alone."""
LARGEST_RISE = 4.0
"""By which two dozen peaks can raise a machine's tolerance, however far out they were."""
SUSTAINED_RECORDS = 8
JUST_OVER = 1.01


@rarely
def set_score(
    group: Record, channels: Records, work: Record, row: Record, quantiles: Records
) -> None:
    """Score the record and, if sound channels make it unusual, say which are suspect."""
    view, fresh, total = LEVEL, 0.0, 0.0
    for each in range(VIEW_COUNT):
        if each != SLOW or work.is_slow_known:
            share = 1.0 if each == SHIFT else SHARE
            total = max(total, share * (work.fresh[each] + work.held[each]))
            if share * work.fresh[each] > fresh:
                view, fresh = each, share * work.fresh[each]
    rare, breadth = quantiles[work.count].rare, views.breadth(work, len(channels)) ** 2
    if work.is_learning:
        highest = LARGEST_RISE * tails.routine(group.overall)
        tails.note(group.overall, min(fresh / rare, highest), False)
        tails.note(group.breadth, breadth, False)
    work.tolerance = tails.routine(group.overall) * math.sqrt(tails.factor(group.overall))
    # Channels that are far out together, yet in their usual relation, are no news.
    broad = min(rare * breadth / tails.routine(group.breadth), work.unexplained)
    fresh, total = fresh / work.tolerance, total / work.tolerance
    work.is_broad = broad > fresh
    work.farthest = LEVEL if work.is_broad else view

    weight = group.modes[group.mode].weight
    row.score = _chi2_score(max(total, broad), weight, work.count)
    work.is_clear = row.score > rare
    work.limit = max(row.threshold - work.count + 1, 1.0) / SHARE * work.tolerance
    work.is_fresh = work.is_abrupt = False
    if row.score > row.threshold and not work.is_fitting:
        work.is_fresh = _chi2_score(max(fresh, broad), weight, work.count) > row.threshold
        jolt = _chi2_score(SHARE * work.fresh[SUDDEN] / work.tolerance, weight, work.count)
        work.is_abrupt = work.is_broad or jolt > row.threshold
    if work.is_fresh:
        departures.blame(group, channels, work, quantiles)


@rarely
def follow(
    group: Record,
    channels: Records,
    work: Record,
    rows: Records,
    table: Records,
    profiles: Records,
    shares: Floats,
) -> int:
    """Take the record into the departures, and return what that changes for the incident."""
    row, was_open = rows[work.last], _is_open(group, channels)
    series = table[row.subject]
    # An incident may be older than the model, as after an upgrade.
    if series.anomaly.phase == FIRING and not (was_open or group.has_accepted or work.is_fresh):
        departures.suspect(channels, work)
    group.since_news = group.since_news + 1 if was_open else 0.0
    is_news = False
    for number in range(len(channels)):
        channel, part = channels[number], work.parts[number]
        is_held = part.state == HELD
        if part.state >= HELD and (part.is_suspect or is_held or channel.departure.former_for > 0):
            own = rows[part.row]
            if part.is_suspect:
                shares[part.row] = departures.evidence(channels, work, number)
            channel.is_clear = work.is_clear or (channel.is_clear and is_held)
            profile = profiles[table[own.slot].profile]
            change = departures.follow(group, channels, work, number, own, table[own.slot], profile)
            if is_held and (change == SUPERSEDED or not work.is_fresh):
                shares[part.row] = views.departed_share(channel, work, number)
            is_news |= change == SUPERSEDED
            is_news |= part.is_suspect and _is_separate(group, channel, work, own.gap)
            if is_held and _is_sustained(channel, group.mode):
                row.score = max(row.score, JUST_OVER * row.threshold)
    if group.timetable.due:
        is_new = group.timetable.departure.phase == NORMAL
        if timetable.follow(group, rows[work.first], series, profiles[series.profile]):
            row.score = max(row.score, timetable.SCORE, JUST_OVER * row.threshold)
            row.cause = 0 if work.is_fresh else MISSED_START
            is_news |= is_new and was_open

    if _is_open(group, channels):
        group.since_news *= not is_news
        return SUPERSEDED if is_news else UNCHANGED
    change = ACCEPTED if group.has_accepted else RECOVERED if was_open else UNCHANGED
    group.has_accepted = False
    return change


@inline
def page(
    group: Record,
    channels: Records,
    work: Record,
    rows: Records,
    series: Record,
    profile: Record,
    events: Records,
    change: int,
) -> None:
    """Apply the rules to the record's row, as if it were a reading in the gravest departure."""
    row, first, gravest = rows[work.last], rows[work.first], group.timetable.departure
    for channel in channels:
        if _gravity(channel.departure) > _gravity(gravest):
            gravest = channel.departure
    own_value, row.value = row.value, row.value if row.subject == row.slot else math.nan
    row.elapsed, row.gap, row.muted = first.elapsed, first.gap, first.muted
    judge(work.last, row, series, profile, events, gravest, change)
    row.value = own_value
    for number in range(len(channels) if row.troubled else 0):
        if work.parts[number].row >= 0:
            rows[work.parts[number].row].troubled = True


@inline
def _gravity(departure: Record) -> float:
    return 0.5 if departure.phase == RETURNING else float(departure.phase)


@inline
def _is_open(group: Record, channels: Records) -> bool:
    is_open = group.timetable.departure.phase != NORMAL
    for channel in channels:
        is_open |= channel.departure.phase != NORMAL
    return bool(is_open)


@inline
def _is_separate(group: Record, channel: Record, work: Record, gap: float) -> bool:
    """Whether a fault in one more channel is news. One fault often spreads, though not abruptly."""
    if channel.departure.phase == RETURNING or channel.readings < channel.relapse_until:
        return False
    if work.is_abrupt:
        return bool(group.since_news >= quiet_readings(gap))
    return bool(work.farthest != SLOW and group.since_news >= work.span)


@inline
def _is_sustained(channel: Record, mode: int) -> bool:
    """A small shift is known from its whole run, though few of its records are unusual alone."""
    departure = channel.departure
    is_ending = departure.run >= SUSTAINED_RECORDS and not departure.gradual
    is_away = departure.phase == DISPLACED and not is_ending
    return bool(is_away and channel.is_clear and channel.modes[mode].is_faulty)


@rarely
def _chi2_score(distance: float, weight: float, count: int) -> float:
    """Allow for a covariance that was estimated, as `normal` does for a variance."""
    if not distance < MAX_SCORE:
        return MAX_SCORE
    freedom = max(1 / weight - count, 2.0)
    return t_to_score(math.sqrt(distance * freedom * weight), freedom)
