"""The pass over a batch: gathering each record's channels, then scoring and learning them."""

import math
from typing import Any

from monitor.core.batch import Floats, Integers
from monitor.core.jit import Record, Records, inline, kernel
from monitor.detect.detectors.hotelling.distance import contribution, measure
from monitor.detect.detectors.hotelling.learning import (
    follow_mean,
    is_warm,
    learn_unscored,
    take_value,
    welford_update,
)
from monitor.detect.detectors.normal import CLIPS_TO_HOLD, t_to_score
from monitor.detect.incidents.tracking import judge_score
from monitor.detect.records import CLOSED, MAX_SCORE


@kernel
def scan(
    rows: Records,
    table: Records,
    profiles: Records,
    events: Records,
    record: Integers,
    code: int,
    fitting: bool,
    links: Records,
    groups: Records,
    channels: Records,
    thresholds: Floats,
    gates: Floats,
    calm: Floats,
    scratch: Records,
    whitener: Floats,
    contributions: Floats,
) -> None:
    """`thresholds[profile, k]`, `gates[k]` and `calm[k]` are χ² quantiles for k channels."""
    end = 0
    while end < len(rows):
        start = end
        if rows[start].detector != code:
            end += 1
            continue
        slot = links[rows[start].slot].group
        series = table[slot]
        profile, group = profiles[series.profile], groups[series.model]
        last, count = _gather(rows, start, record, code, links, group, scratch)
        row, present, end = rows[last], scratch[:count], last + 1
        row.subject = slot
        by_alpha = not math.isnan(profile.alpha)
        row.threshold = thresholds[series.profile, max(count, 1)] if by_alpha else series.threshold
        if not count:
            continue
        _stand_for(series, table[rows[present[0].row].slot], row)

        _take_values(group, channels, present, rows, series, profile)
        if fitting or not is_warm(group, channels):
            learn_unscored(group, channels, present, math.inf if fitting else profile.memory)
        else:
            smoothed, sudden = measure(
                present, channels, whitener, group.weight, max(row.threshold, gates[count])
            )
            row.score = _chi2_score(max(smoothed, sudden), group.weight, count)
            usual = row.score <= gates[count]
            own_value, row.value = row.value, row.value if slot == row.slot else math.nan
            row.elapsed = rows[present[0].row].elapsed
            judge_score(last, row, series, profile, events)
            if usual and not profile.frozen:
                _learn_usual(group, channels, present, calm[count], profile.memory)
            row.value, group.smoothed = own_value, smoothed
            if row.troubled:
                _blame(present, whitener, sudden > smoothed, rows, contributions)
        for part in present:
            channels[part.place].before = channels[part.place].last


@inline
def _gather(
    rows: Records,
    start: int,
    record: Integers,
    code: int,
    links: Records,
    group: Record,
    present: Records,
) -> tuple[int, int]:
    """Fill `present` in channel order. Return the record's last row, and how many have values."""
    first, last, count, seen = rows[start], start, 0, 0
    for index in range(start, len(rows)):
        row = rows[index]
        if record[index] != record[start] or abs(row.time - first.time) > 0:
            break
        if row.detector != code:
            continue
        link = links[row.slot]
        if link.group != links[first.slot].group or seen >> link.channel & 1:
            break
        last, seen, row.subject = index, seen | 1 << link.channel, -1
        if not math.isnan(row.x):
            _insert(present, count, link.channel, group.members[link.channel], index)
            count += 1
    return last, count


@inline
def _insert(present: Records, at: int, number: Any, place: int, row: int) -> None:
    while at and present[at - 1].number > number:
        present[at], at = present[at - 1], at - 1
    present[at].number, present[at].place, present[at].row = number, place, row


@inline
def _stand_for(series: Record, channel: Record, row: Record) -> None:
    """A joint series has no readings of its own, yet must not look idle."""
    series.count += row.subject != row.slot
    series.latest, series.seen = channel.latest, channel.seen
    if row.subject != row.slot and math.isnan(row.time):
        row.repeat = series.count


@inline
def _take_values(
    group: Record,
    channels: Records,
    present: Records,
    rows: Records,
    series: Record,
    profile: Record,
) -> None:
    brief = series.anomaly.phase == CLOSED or series.anomaly.length < CLIPS_TO_HOLD
    for part in present:
        channel = channels[part.place]
        take_value(group, channel, part.number, rows[part.row].x, brief and not profile.frozen)
        part.deviation = channel.last - channel.mean


@inline
def _learn_usual(
    group: Record, channels: Records, present: Records, calm: float, memory: float
) -> None:
    # A fault that creeps in would widen the covariance and so hide itself.
    if group.smoothed <= calm:
        welford_update(group, channels, present, memory)
    else:
        follow_mean(group, channels, present, memory)


@inline
def _blame(
    present: Records, whitener: Floats, sudden: bool, rows: Records, contributions: Floats
) -> None:
    for index in range(len(present)):
        at = present[index].row
        contributions[at], rows[at].troubled = contribution(present, whitener, index, sudden), True


@inline
def _chi2_score(distance: float, weight: float, count: int) -> float:
    """Allow for a covariance that was estimated, as `normal` does for a variance."""
    if not distance < MAX_SCORE:
        return MAX_SCORE
    freedom = max(1 / weight - count, 2.0)
    return t_to_score(math.sqrt(distance * freedom * weight), freedom)
