"""Hours that were far from the daily cycle, by about as much, in both of the last two weeks.

Such an hour may be at that level again, whatever weight the weekly cycle has. If both visits were
departures, they may as well be a fault that came twice, so it may be at the daily level too.
"""

import math

from monitor.core.jit import Record, inline, rarely
from monitor.detect.detectors.reference import history
from monitor.detect.detectors.reference.record import HOUR, WEEK

FAR_STDS = 3.0


@rarely
def correction(reference: Record, deviation: float, weekly_part: float) -> float:
    """What takes the expected value, which includes `weekly_part`, to the nearest such level."""
    # The hours in which a new normal began and ended are not kept, so the next one stands in.
    index = 2 if math.isnan(sum(_visits(reference, 1))) else 1
    excess = _excess(reference, index)
    if not excess:
        return 0.0
    shift = (0.0 if has_lapsed(reference, index, deviation + weekly_part) else excess) - weekly_part
    return shift if abs(deviation - shift) < abs(deviation) else 0.0


@inline
def has_lapsed(reference: Record, index: int, seen: float) -> bool:
    """Whether an outlook's hour departed twice, and is now nearer to the daily level.

    `seen` is measured from that level.
    """
    seasons, excess = reference.seasons, _excess(reference, index)
    slot = seasons.slot + index - 1
    departed = history.held(seasons, slot - WEEK) and history.held(seasons, slot - 2 * WEEK)
    return bool(departed and abs(seen) < abs(seen - excess))


@inline
def _excess(reference: Record, index: int) -> float:
    """The two visits' mean, or 0 if they are no recurrence."""
    seasons, (last, older) = reference.seasons, _visits(reference, index)
    excess, std = (last + older) / 2, max(reference.scale * seasons.spreads[index], reference.floor)
    recurs = abs(excess) > FAR_STDS * std and abs(last - older) < abs(excess)
    return excess if recurs and seasons.width == HOUR else 0.0


@inline
def _visits(reference: Record, index: int) -> tuple[float, float]:
    """An outlook's hour one and two weeks ago, measured from the daily level."""
    seasons, growth = reference.seasons, reference.trend.slope * WEEK * HOUR
    slot, daily = seasons.slot + index - 1, seasons.outlooks[index].daily
    return (
        history.mean(seasons, slot - WEEK) + growth - daily,
        history.mean(seasons, slot - 2 * WEEK) + 2 * growth - daily,
    )
