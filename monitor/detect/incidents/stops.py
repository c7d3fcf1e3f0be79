"""A series' routine stops, in which it sends nothing: a machine's nights, or a job's rests.

A stop is routine if it begins at the hour at which the series usually stops, or if the series has
stopped dozens of times. It is then `silent` only once it has lasted longer than such stops do.
"""

from monitor.core.clocks import DAY, GAPS_TO_JUDGE
from monitor.core.jit import Record, inline, rarely
from monitor.detect.records import STOP_DAYS

HOUR = 3600.0
DAYS_FOR_A_SCHEDULE, DOZENS = 3, 24
HALVED_EVERY = 64
"""Days, for the count of stops that keep no schedule."""
FORGET_AFTER = 8.0 * DAY
"""A series that runs for longer without a stop has not even a weekly routine."""
MOST_MINUTES = 65_535


@inline
def clear(stops: Record) -> None:
    """The record may be left from the slot's last series."""
    stops.hours[:] = 0
    stops.minutes[:] = 0
    stops.day = stops.days_minutes = stops.unscheduled = 0


@rarely
def note(stops: Record, since: float, until: float, offset: float, has_paged: bool) -> None:
    """The times are of the readings on either side of the stop. `offset` makes them local."""
    if abs(since - stops.until) > FORGET_AFTER:
        clear(stops)
    began, lasted = since + offset, until - since
    stops.until, stops.outage = until, lasted if has_paged else 0.0
    day, minutes = _day(began), min(lasted / 60 + 1, MOST_MINUTES)
    if not _is_scheduled(stops, began):
        stops.unscheduled = min(stops.unscheduled + 1, 2 * DOZENS)
    if day != stops.day:
        stops.unscheduled >>= min(abs(day // HALVED_EVERY - stops.day // HALVED_EVERY), 7)
        for at in range(STOP_DAYS - 1, 0, -1):
            stops.hours[at] = stops.hours[at - 1]
        weeks = stops.minutes[stops.day % 7]
        weeks[0], weeks[1], weeks[2] = stops.days_minutes, weeks[0], weeks[1]
        stops.hours[0], stops.day, stops.days_minutes = 0, day, 0
    stops.hours[0] |= 1 << _hour(began)
    stops.days_minutes = int(max(stops.days_minutes, minutes))


@rarely
def is_routine(stops: Record, series: Record, lasted: float, offset: float) -> bool:
    since = series.latest
    if abs(since - stops.until) > FORGET_AFTER:
        return False
    began, longest = since + offset, 0.0
    for weekday in range(7):
        longest = max(longest, _usual_on(stops, weekday))
    longest = longest or 60.0 * stops.days_minutes
    usual = longest if stops.unscheduled >= DOZENS else 0.0
    if _is_scheduled(stops, began):
        for near in (began - HOUR, began + HOUR):  # Either side of midnight.
            usual = max(usual, _usual_on(stops, _day(near) % 7) or longest)
    if is_relapse(stops, series, since):
        usual = max(usual, min(stops.outage, DAY))
    return bool(lasted <= 1.1 * usual + min(usual / 2, HOUR))


@inline
def is_relapse(stops: Record, series: Record, since: float) -> bool:
    """A stop that comes a few readings after an outage may be a slower rate, or bursts."""
    return bool(stops.outage and 0 <= since - stops.until < GAPS_TO_JUDGE * series.gap)


@inline
def _usual_on(stops: Record, weekday: int) -> float:
    """The median of three weeks or the lesser of two, so that one outage teaches nothing."""
    a, b, c = stops.minutes[weekday, 0], stops.minutes[weekday, 1], stops.minutes[weekday, 2]
    return 60.0 * float(max(min(a, b), min(max(a, b), c)) or a)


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
