"""Robust statistics of a few readings, for starting a model that outliers cannot mislead."""

import math

from monitor.core.batch import Floats
from monitor.core.jit import rarely

WINDOW = 16
OUTLIER_MADS = 20


@rarely
def median_and_mad(window: Floats) -> tuple[float, float]:
    """Lower medians, which stay inside one group even if half of the readings are garbage."""
    median = _median_distance(window, math.nan)
    return median, _median_distance(window, median)


@rarely
def _median_distance(window: Floats, centre: float) -> float:
    """The lower median of the distances from `centre`, or of the readings if it is NaN."""
    # Counting ranks needs no scratch memory, and compiles far faster than a sort.
    median = math.inf
    for candidate in window:
        size = candidate if math.isnan(centre) else abs(candidate - centre)
        rank = 0
        for other in window:
            rank += (other if math.isnan(centre) else abs(other - centre)) <= size
        if 2 * rank >= len(window):
            median = min(median, size)
    return median
