"""Hours that were far from their usual level, by about as much, in both of the last two weeks.

Such an hour may be at that level again, whatever weight the weekly cycle has. It is not expected
to be until `history.is_confirmed`: two departures may as well be a fault that came twice.
Levels are measured from the daily one, and are NaN where there is none.
"""

import math

from monitor.core.jit import Record, inline, rarely
from monitor.detect.detectors.reference import history, schedule
from monitor.detect.detectors.reference.record import HIGH, HOUR, LOW, WEEK

FAR_STDS = 3.0
LEAST_STEP_STDS = 2.0


@rarely
def correction(reference: Record, deviation: float, weekly_part: float) -> float:
    """What takes the expected value, which includes `weekly_part`, to the nearest such level."""
    seasons, seen = reference.seasons, deviation + weekly_part
    levels = level(reference, 0), level(reference, 1), level(reference, 2)
    if math.isnan(levels[0]) and math.isnan(levels[1]) and math.isnan(levels[2]):
        return 0.0
    # The hours in which a new normal began and ended are not kept, so the next one stands in.
    best = _nearer(seen, weekly_part, levels[2 if math.isnan(sum(_visits(reference, 1))) else 1])
    # A recurrence begins and ends with a step, which the curve smears, and not always on the hour.
    for index in range(3):
        for other in (levels[index], _weighted(seasons, index)):
            is_step = abs(other - weekly_part) > LEAST_STEP_STDS * schedule.outlook_std(
                reference, 1
            )
            if is_step and (index == 1 or _is_reached(seasons, other)):
                best = _nearer(seen, best, other)
    return 0.0 if math.isnan(best) else best - weekly_part


@inline
def settle(reference: Record, seen: float) -> None:
    """At the end of an unconfirmed hour, take the level that it came to for its weekly one."""
    seasons, outlook, own = reference.seasons, reference.seasons.outlooks[1], level(reference, 1)
    if not (math.isnan(own) or history.is_confirmed(seasons, seasons.slot)):
        own = _nearer(seen, own, 0.0)
        outlook.weekly = outlook.daily + _nearer(seen, own, outlook.weekly - outlook.daily)


@rarely
def level(reference: Record, index: int) -> float:
    """The mean of an outlook's two visits, if they are a recurrence."""
    seasons, (last, older) = reference.seasons, _visits(reference, index)
    # The last hour has taken the place of its older visit, and a departure must not excuse itself.
    if seasons.width != HOUR or (index == 0 and history.held(seasons, seasons.slot - 1)):
        return math.nan
    mean = (last + older) / 2
    excess = max(abs(mean), abs(mean - _weighted(seasons, index)))
    return (
        mean
        if excess > max(FAR_STDS * schedule.outlook_std(reference, index), abs(last - older))
        else math.nan
    )


@inline
def _weighted(seasons: Record, index: int) -> float:
    """The level that the weekly cycle gives an outlook's hour."""
    outlook = seasons.outlooks[index]
    return float(seasons.weekly_weight * (outlook.weekly - outlook.daily))


@inline
def _is_reached(seasons: Record, other: float) -> bool:
    """Whether a level was within the present hour's range in both weeks."""
    outlook = seasons.outlooks[1]
    y = (outlook.daily + other) / seasons.unit
    return bool(-outlook.week_extremes[LOW, 1] <= y <= outlook.week_extremes[HIGH, 1])


@inline
def _nearer(seen: float, one: float, other: float) -> float:
    return other if abs(seen - other) < abs(seen - one) else one


@inline
def _visits(reference: Record, index: int) -> tuple[float, float]:
    """An outlook's hour one and two weeks ago."""
    seasons, growth = reference.seasons, reference.trend.slope * WEEK * HOUR
    slot, daily = seasons.slot + index - 1, seasons.outlooks[index].daily
    return (
        history.mean(seasons, slot - WEEK) + growth - daily,
        history.mean(seasons, slot - 2 * WEEK) + 2 * growth - daily,
    )
