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

import math

import numpy as np

from monitor.offline.calibrate.curve import Curve

SIGNIFICANT = 1.99
"""Standard errors, as in a sign test. Four outcomes put right and none put wrong just pass."""

_LEAST_F1 = 0.1
"""At an F1 of zero, false alerts would cost nothing."""
_LOG_RATIOS = np.arange(-1600, 3201) / 200


def cautious_threshold(curve: Curve, start: float, f1: float) -> float:
    thresholds, (worth, cost) = start * np.exp(_LOG_RATIOS), _prices(f1)
    gain = worth * curve.hits.at(thresholds) - cost * curve.false_alarms.at(thresholds)
    merit = gain - np.abs(_LOG_RATIOS)
    weights = np.cumsum(np.exp(merit - merit.max()))
    median = float(thresholds[np.searchsorted(weights, weights[-1] / 2)])
    move = np.array([start, median])
    hits, false_alerts = (
        int(np.diff(steps.at(move))[0]) for steps in (curve.hits, curve.false_alarms)
    )
    return median if beats_luck(hits, false_alerts, f1) else start


def beats_luck(more_hits: int, more_false_alerts: int, f1: float) -> bool:
    worth, cost = _prices(f1)
    luck = math.sqrt(worth**2 * abs(more_hits) + cost**2 * abs(more_false_alerts))
    return worth * more_hits - cost * more_false_alerts > SIGNIFICANT * luck


def _prices(f1: float) -> tuple[float, float]:
    """What a hit is worth, and what a false alert costs."""
    return 2 - max(f1, _LEAST_F1), max(f1, _LEAST_F1)
