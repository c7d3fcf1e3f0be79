"""A series' routine stops, in which it sends nothing: a machine's nights, or a job's rests.

A stop is routine if it begins at the hour at which the series usually stops, or if the series has
stopped dozens of times. It is then `silent` only once it has lasted longer than such stops do.
"""

from monitor.core.clocks import DAY
from monitor.core.jit import Record, inline, rarely
from monitor.detect.records import STOP_DAYS

HOUR = 3600.0
DAYS_FOR_A_SCHEDULE, DOZENS = 3, 24
HALVED_EVERY = 64
"""Days, for the count of stops that keep no schedule."""
LENGTH_KEPT = 0.5
"""From one week to the next, so that one missed start is soon forgotten."""
MOST_MINUTES = 65_535


@inline
def clear(stops: Record) -> None:
    """The record may be left from the slot's last series."""
    stops.hours[:] = 0
    stops.minutes[:] = 0
    stops.day = stops.days_minutes = stops.unscheduled = 0


@rarely
def note(stops: Record, began: float, lasted: float) -> None:
    """`began` is the local time of the last reading before the stop."""
    day, minutes = _day(began), min(lasted / 60 + 1, MOST_MINUTES)
    if not _is_scheduled(stops, began):
        stops.unscheduled = min(stops.unscheduled + 1, 2 * DOZENS)
    if day != stops.day:
        stops.unscheduled >>= min(abs(day // HALVED_EVERY - stops.day // HALVED_EVERY), 7)
        for at in range(STOP_DAYS - 1, 0, -1):
            stops.hours[at] = stops.hours[at - 1]
        weekday = stops.day % 7
        stops.minutes[weekday] = int(max(stops.days_minutes, LENGTH_KEPT * stops.minutes[weekday]))
        stops.hours[0], stops.day, stops.days_minutes = 0, day, 0
    stops.hours[0] |= 1 << _hour(began)
    stops.days_minutes = int(max(stops.days_minutes, minutes))


@rarely
def is_routine(stops: Record, began: float, lasted: float) -> bool:
    longest = 60.0 * stops.days_minutes
    for minutes in stops.minutes:
        longest = max(longest, 60.0 * minutes)
    usual = longest if stops.unscheduled >= DOZENS else 0.0
    if _is_scheduled(stops, began):
        for near in (began - HOUR, began + HOUR):  # Either side of midnight.
            usual = max(usual, 60.0 * stops.minutes[_day(near) % 7] or longest)
    return lasted <= 1.1 * usual + min(usual / 2, HOUR)


@inline
def _is_scheduled(stops: Record, began: float) -> bool:
    hour, days = _hour(began), 0
    near = 1 << hour | 1 << (hour + 1) % 24 | 1 << (hour + 23) % 24
    for hours in stops.hours:
        days += hours & near != 0
    return days >= DAYS_FOR_A_SCHEDULE


@inline
def _day(local: float) -> int:
    return int(local // DAY) & 0xFFFF


@inline
def _hour(local: float) -> int:
    return int(local // HOUR) % 24
