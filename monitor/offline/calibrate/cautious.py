"""A threshold for paging that moves from its starting point only as far as the labels justify.

The threshold with the best incident F1 on a handful of incidents sits just above the last false
alert or just under the weakest incident, and the next week undoes it. So every threshold is
weighed by its gain and by how near it is to the start,

    weight(t) = exp(TRUST * ((2 - F) * hits(t) - F * false_alerts(t)) - |ln(t / start)| / REACH)

and the weighted median is chosen. The gain is F1 made linear around the best F1 in reach, F
(Dinkelbach, 1967), so that the series' gains add up. With many labels the choice is the exact best.
"""

import numpy as np

from monitor.offline.calibrate.curve import Curve

TRUST = 1.0
REACH = 1.0

_LEAST_F1 = 0.1
"""At an F1 of zero, false alerts would cost nothing."""
_LOG_RATIOS = np.linspace(-8, 16, 4801)


def cautious_threshold(curve: Curve, start: float, f1: float) -> float:
    thresholds = start * np.exp(_LOG_RATIOS)
    f1 = max(f1, _LEAST_F1)
    gain = (2 - f1) * curve.hits.at(thresholds) - f1 * curve.false_alarms.at(thresholds)
    merit = TRUST * gain - np.abs(_LOG_RATIOS) / REACH
    weights = np.cumsum(np.exp(merit - merit.max()))
    return float(thresholds[np.searchsorted(weights, weights[-1] / 2)])
