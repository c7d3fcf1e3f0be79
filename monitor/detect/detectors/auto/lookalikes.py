"""Faults that would pass for something else: a blip for a daily job, a freeze for a shift."""

import math

from monitor.core.jit import Record, inline, rarely
from monitor.detect.detectors.auto.bands import PLAIN_HEAVINESS
from monitor.detect.detectors.auto.model import LEVEL, STEP
from monitor.detect.detectors.auto.seasons import DAYS_TO_EXCUSE, HOUR
from monitor.detect.detectors.auto.shifts import STEADY_VARIANCE
from monitor.detect.detectors.auto.views import count_repeats, reading_before
from monitor.detect.detectors.window import WINDOW

EDGE_STDS = 4.0
BLIP_STDS = 5.5
"""The least mean height of a blip's edges. Noise alone often makes two of `EDGE_STDS`."""
EDGE_MISMATCH = 1.8
"""The two edges of a blip differ in height by less than this factor."""
MOST_REPEATS = 1
"""More repeated values in the window show a coarse sensor rather than Gaussian noise."""
FINE_RESOLUTION = 0.25
"""In σ. A coarser sensor gives three equal readings by chance."""


@inline
def may_end_blip(model: Record, change: float) -> bool:
    return bool(model.heaviness < PLAIN_HEAVINESS and change > EDGE_STDS * model.views[STEP].std)


@rarely
def dismiss_blip(model: Record, local: float, alerted: bool) -> None:
    """If this reading ends a short excursion, keep its hours from having a job.

    A job stands if the blip alerted in spite of it, since the blip was then not the job.
    """
    length = _blip_length(model)
    if not length or math.isnan(local):
        return
    first = math.floor((local - length * model.gap) / HOUR)
    for hour in range(first, math.floor(local / HOUR) + 1):
        slot = model.day[hour % 24]
        if slot.job_days < DAYS_TO_EXCUSE or not alerted:
            slot.job_days = 0


@inline
def is_frozen(model: Record, change: float) -> bool:
    """Whether a flat, noisy sensor repeats itself. Its averages would take that for a shift."""
    if change or model.heaviness >= PLAIN_HEAVINESS or not model.warm:
        return False
    step = model.views[STEP]
    return bool(
        reading_before(model, 2) == reading_before(model, 0)
        and 0 < model.resolution < FINE_RESOLUTION * step.std
        and model.views[LEVEL].variance < STEADY_VARIANCE * step.variance
    )


@inline
def _blip_length(model: Record) -> int:
    """The readings since the jump that this one undoes, or 0 if the window holds anything else."""
    fall = reading_before(model, 1) - reading_before(model, 0)
    std = model.views[STEP].std
    least = max(EDGE_STDS * std, abs(fall) / EDGE_MISMATCH)
    length = edges = 0
    for back in range(1, WINDOW - 1):
        rise = reading_before(model, back) - reading_before(model, back + 1)
        if abs(rise) > least:
            edges += 1
            undone = abs(rise + fall) > 2 * BLIP_STDS * std and 0 < rise / fall < EDGE_MISMATCH
            length = back if undone else 0
    return length if edges == 1 and count_repeats(model) <= MOST_REPEATS else 0
