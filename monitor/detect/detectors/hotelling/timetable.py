"""A machine that keeps hours, and fails to run in one of them.

Each mode is normal by itself, so no T² shows a missed start. A mode is due in an hour that was
spent wholly in it on earlier days of the same kind, if such hours have seldom been broken.
"""

import math

from monitor.core.jit import Record, inline, rarely
from monitor.detect.departure import machine
from monitor.detect.departure.record import NORMAL, single_onset, white_baseline
from monitor.detect.detectors.hotelling.layout import MODE_COUNT
from monitor.detect.detectors.reference.record import DAYS, HOUR, SLOTS
from monitor.detect.detectors.reference.schedule import is_weekend

SCORE = 100.0
FEWEST_DAYS = 4
KEPT_PER_BROKEN = 24.0


@inline
def clear(timetable: Record) -> None:
    timetable.due = timetable.kept = timetable.broken = 0
    timetable.departure.phase = NORMAL
    for slot in range(SLOTS):
        timetable.seen[slot] = 0


@inline
def keep_time(group: Record, row: Record, is_learning: bool) -> None:
    own = group.timetable
    if math.isnan(row.local):
        return
    hour = math.floor(row.local / HOUR)
    if hour != own.hour:
        _close_hour(group, hour, row.gap, is_learning)
    if not row.muted:
        own.present |= 1 << group.setting
        own.count += 1


@rarely
def follow(group: Record, row: Record, series: Record, profile: Record) -> bool:
    """Take in a record while a mode is overdue. Return whether it still is."""
    own = group.timetable
    is_missing = _is_below(group, group.setting, own.due - 1)
    # As a reading that is 1 while the machine runs. Zero is death, which is never accepted.
    baseline = white_baseline(1.0, 1 / math.sqrt(SCORE), False, 0.0)
    kept = row.x, row.value, row.score, row.threshold
    row.x = row.value = 0.0 if is_missing else 1.0
    row.score, row.threshold = 1 - row.x, 0.5
    if is_missing or own.departure.phase != NORMAL:
        onset = single_onset(row.x, baseline)
        machine.follow(own.departure, row, series, profile, baseline, onset, False)
    row.x, row.value, row.score, row.threshold = kept
    own.due *= own.departure.phase != NORMAL
    return is_missing


@inline
def _is_below(group: Record, mode: int, other: int) -> bool:
    return bool(abs(group.modes[mode].level) < abs(group.modes[other].level))


@rarely
def _close_hour(group: Record, following: int, gap: float, is_learning: bool) -> None:
    own = group.timetable
    seen = own.present if own.count * gap > HOUR / 2 else 0
    usual = _usual_mode(own) if seen else -1
    if usual >= 0 and not own.due:
        is_kept = seen >> usual & 1
        is_trusted = own.kept >= KEPT_PER_BROKEN * max(own.broken, 1.0)
        if is_trusted and not is_kept and _is_below(group, group.setting, usual):
            own.due = usual + 1
        elif is_learning:
            own.kept += is_kept - own.kept / SLOTS
            own.broken += 1 - is_kept - own.broken / SLOTS
    if is_learning:
        own.seen[own.hour % SLOTS] = seen
        for passed in range(max(own.hour + 1, following - SLOTS), following):
            own.seen[passed % SLOTS] = 0
    own.hour, own.present, own.count = following, 0, 0.0


@inline
def _usual_mode(own: Record) -> int:
    """Of the hour that is ending, or -1. One day that differed does not end a schedule."""
    for mode in range(MODE_COUNT):
        alike = unlike = 0
        for hour in range(own.hour - 24, own.hour - 24 * DAYS - 1, -24):
            seen = own.seen[hour % SLOTS]
            if seen and is_weekend(hour) == is_weekend(own.hour):
                alike, unlike = alike + (seen == 1 << mode), unlike + (seen != 1 << mode)
        if alike >= FEWEST_DAYS and unlike <= 1:
            return mode
    return -1
