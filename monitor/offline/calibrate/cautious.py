"""A threshold for paging that moves from its starting point only as far as the labels justify.

The threshold with the best incident F1 on a handful of incidents sits just above the last false
alert or just under the weakest incident, and the next week undoes it. So every threshold is
weighed by its gain and by how near it is to the start,

    gain(t) = (2 - F) * hits(t) - F * false_alerts(t)
    weight(t) = exp(gain(t) - |ln(t / start)|)

and the weighted median is taken, if it gains more than luck would. The gain is F1 made linear
around the best F1 in reach, F, so that the gains of series add up. With many labels, the median
closes in on the best threshold.
"""

import numpy as np

from monitor.offline.calibrate.curve import Curve

SIGNIFICANT = 1.7
"""Standard errors, as in a sign test. Three outcomes put right and none put wrong just pass."""

_LEAST_F1 = 0.1
"""At an F1 of zero, false alerts would cost nothing."""
_LOG_RATIOS = np.arange(-1600, 3201) / 200
_START = int(np.argmin(np.abs(_LOG_RATIOS)))


def cautious_threshold(curve: Curve, start: float, f1: float) -> float:
    thresholds, cost = start * np.exp(_LOG_RATIOS), max(f1, _LEAST_F1)
    hits, false_alerts = (
        counts - counts[_START]
        for counts in (curve.hits.at(thresholds), curve.false_alarms.at(thresholds))
    )
    gain = (2 - cost) * hits - cost * false_alerts
    merit = gain - np.abs(_LOG_RATIOS)
    weights = np.cumsum(np.exp(merit - merit.max()))
    median = np.searchsorted(weights, weights[-1] / 2)
    luck = np.sqrt((2 - cost) ** 2 * abs(hits[median]) + cost**2 * abs(false_alerts[median]))
    return float(thresholds[median]) if gain[median] > SIGNIFICANT * luck else start
