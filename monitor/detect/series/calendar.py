"""Local time, and the maintenance windows that are set in it."""

from collections.abc import Iterator
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np

from monitor.config.detection import WEEKDAYS, Maintenance
from monitor.core.batch import Floats
from monitor.core.clocks import DAY as DAY
from monitor.core.jit import Record, Records, rarely

WEEK = 7 * DAY
EPOCH_WEEKDAY = 3
_YEAR_2100 = 4_102_444_800

WINDOW = np.dtype([("start", "f8"), ("length", "f8"), ("weekly", "?")], align=True)


def local_times(times: Floats, timezone: str) -> Floats:
    if timezone == "UTC":
        return times
    changes, offsets = _offset_table(timezone)
    shifted: Floats = times + offsets[np.searchsorted(changes, times, side="right")]
    return shifted


@cache
def _offset_table(timezone: str) -> tuple[Floats, Floats]:
    """When the zone's offset changes, and the offsets around those times."""
    zone = ZoneInfo(timezone)

    def offset(second: int) -> float:
        shift = datetime.fromtimestamp(second, zone).utcoffset()
        return shift.total_seconds() if shift else 0.0

    changes, offsets = [], [offset(0)]
    for before in range(0, _YEAR_2100, WEEK):
        after = before + WEEK
        if offset(after) != offsets[-1]:
            while after - before > 1:
                middle = (before + after) // 2
                before, after = (
                    (middle, after) if offset(middle) == offsets[-1] else (before, middle)
                )
            changes.append(after)
            offsets.append(offset(after))
    return np.array(changes, float), np.array(offsets)


def window_records(window: Maintenance, timezone: str) -> Iterator[tuple[float, float, bool]]:
    start, end = window.edges()
    if window.recurs:
        begins = (start - datetime.min).total_seconds()
        length = (end - start).total_seconds() % DAY or DAY
        for day in window.days or WEEKDAYS:
            yield (WEEKDAYS.index(day) - EPOCH_WEEKDAY) * DAY + begins, length, True
    else:
        first, last = (
            edge.replace(tzinfo=edge.tzinfo or ZoneInfo(timezone)).timestamp()
            for edge in (start, end)
        )
        yield first, last - first, False


@rarely
def in_maintenance(profile: Record, windows: Records, time: float, local: float) -> bool:
    for index in range(profile.first_window, profile.last_window):
        window = windows[index]
        into = (local - window.start) % WEEK if window.weekly else time - window.start
        if 0 <= into < window.length:
            return True
    return False
