"""The pass over a batch: each record is set against what is expected, judged, and then learned."""

import math

from monitor.core.batch import Floats, Integers
from monitor.core.jit import Record, Records, inline, kernel
from monitor.detect.detectors.hotelling import (
    covariance,
    judgement,
    learning,
    modes,
    residuals,
    timetable,
    views,
)
from monitor.detect.detectors.hotelling.layout import ABSENT, JUDGED, VIEW_COUNT
from monitor.detect.incidents.tracking import is_scored


@kernel
def scan(
    rows: Records,
    table: Records,
    profiles: Records,
    events: Records,
    joint_profiles: Records,
    record: Integers,
    code: int,
    links: Records,
    groups: Records,
    all_channels: Records,
    cells: Floats,
    thresholds: Floats,
    quantiles: Records,
    works: Records,
    shares: Floats,
) -> None:
    """`thresholds[profile, k]` is χ²'s quantile for k channels. `shares` gets each row's blame."""
    end, work = 0, works[0]
    while end < len(rows):
        start = end
        if rows[start].detector != code:
            end += 1
            continue
        slot = links[rows[start].slot].group
        series = table[slot]
        profile, group = profiles[series.profile], groups[series.model]
        size = group.size
        channels = all_channels[group.first_channel : group.first_channel + size]
        work.last = _gather(rows, start, record, code, links, work, size)
        _take_values(channels, work, rows, slot, series, profile, events)
        row, end = rows[work.last], work.last + 1
        by_alpha = not math.isnan(profile.alpha)
        row.subject = slot
        row.threshold = thresholds[series.profile, work.count] if by_alpha else series.threshold
        if not work.count:
            continue
        _stand_for(series, table[rows[work.first].slot], row)
        if not _expect(group, channels, work, rows, profile):
            continue

        length = VIEW_COUNT * 2 * size * size
        at = group.first_cell + group.mode * length
        matrices = cells[at : at + length].reshape((VIEW_COUNT, 2, size, size))
        if work.is_warm:
            if group.modes[group.mode].stale:
                covariance.invert(group, channels, matrices, work)
            views.measure(group, channels, matrices, work, quantiles)
            judgement.set_score(group, channels, work, row, quantiles)
            change = judgement.follow(group, channels, work, rows, table, profiles, shares)
            rules = joint_profiles[series.profile]
            judgement.page(group, channels, work, rows, series, rules, events, change)
        if not work.has_moved:
            learning.learn(group, channels, matrices, work, rows, profile, quantiles)


@inline
def _gather(
    rows: Records, start: int, record: Integers, code: int, links: Records, work: Record, size: int
) -> int:
    """Give each channel's part its row, or -1. Return the record's last row."""
    for number in range(size):
        part = work.parts[number]
        part.row, part.state, part.residual = -1, ABSENT, 0.0
        part.is_job = part.is_suspect = False
    first, last = rows[start], start
    for index in range(start, len(rows)):
        row = rows[index]
        if record[index] != record[start] or abs(row.time - first.time) > 0:
            break
        if row.detector != code:
            continue
        link = links[row.slot]
        if link.group != links[first.slot].group or work.parts[link.channel].row >= 0:
            break
        last, row.subject, work.parts[link.channel].row = index, -1, index
    return last


@inline
def _take_values(
    channels: Records,
    work: Record,
    rows: Records,
    slot: int,
    series: Record,
    profile: Record,
    events: Records,
) -> None:
    work.count = 0
    for number in range(len(channels)):
        channel, part = channels[number], work.parts[number]
        if part.row < 0:
            continue
        row = rows[part.row]
        if row.restart:
            residuals.restart(channel, row.former_constant)
        if is_scored(part.row, row, slot, series, events):
            if channel.start.n:
                residuals.start(channel, row.gap, profile.memory)
            part.state, work.first = JUDGED, work.first if work.count else part.row
            work.count += 1


@inline
def _stand_for(series: Record, channel: Record, row: Record) -> None:
    """A joint series has no readings of its own, yet must not look idle."""
    series.count += row.subject != row.slot
    series.latest, series.seen = channel.latest, channel.seen
    if row.subject != row.slot and math.isnan(row.time):
        row.repeat = series.count


@inline
def _expect(group: Record, channels: Records, work: Record, rows: Records, profile: Record) -> bool:
    """Find the mode and the residuals. Return whether there are any."""
    first, size = rows[work.first], len(channels)
    work.is_passage, work.has_moved, work.trust = False, False, 1.0
    if group.lead:
        modes.follow(group, channels, work, rows)
    is_warm = covariance.is_warm(group.modes[group.mode], size)
    work.is_learning = not (first.muted or (profile.frozen and is_warm))
    group.records += work.is_learning
    if group.has_modes:
        timetable.keep_time(group, first, work.is_learning)
    work.span, timed = views.slow_span(first.gap), not math.isnan(first.time)
    work.is_slow_known = views.is_slow_known(group.modes[group.mode], work.span, timed)
    is_usable = False
    for number in range(size):
        part = work.parts[number]
        if part.state != ABSENT:
            residuals.expect(group, channels, work, number, rows[part.row], profile.memory)
            is_usable |= part.state != ABSENT
    work.is_warm = covariance.is_warm(group.modes[group.mode], size)  # It may have started again.
    work.is_slow_known &= work.is_warm
    return is_usable
