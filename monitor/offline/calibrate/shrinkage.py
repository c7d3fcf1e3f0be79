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

from monitor.core.batch import Floats, Integers
from monitor.offline.calibrate.curve import Curve, Steps

SIGNIFICANT = 1.99
"""Standard errors, as in a sign test. Four outcomes put right and none put wrong just pass."""
HEADROOM = 1.5
"""Later incidents may be weaker, so a rise is also charged for those it leaves less room."""

_LEAST_F1 = 0.1
"""At an F1 of zero, false alerts would cost nothing."""
_LOG_RATIOS = np.arange(-1600, 3201) / 200


def shrunk_threshold(curve: Curve, start: float, f1: float) -> float:
    thresholds, (worth, cost) = start * np.exp(_LOG_RATIOS), _prices(f1)
    hits = _change(curve.hits, thresholds)
    rises = thresholds > start
    hits[rises] = np.minimum(hits, _change(curve.hits, HEADROOM * thresholds))[rises]
    false_alerts = _change(curve.false_alarms, thresholds)
    merit = worth * hits - cost * false_alerts - np.abs(_LOG_RATIOS)
    weights = np.cumsum(np.exp(merit - merit.max()))
    at = np.searchsorted(weights, weights[-1] / 2)
    return float(thresholds[at]) if beats_luck(hits[at], false_alerts[at], f1) else start


def _change(steps: Steps, thresholds: Floats) -> Integers:
    counts = steps.at(thresholds)
    change: Integers = counts - counts[_LOG_RATIOS == 0]
    return change


def beats_luck(more_hits: int, more_false_alerts: int, f1: float) -> bool:
    worth, cost = _prices(f1)
    luck = math.sqrt(worth**2 * abs(more_hits) + cost**2 * abs(more_false_alerts))
    return worth * more_hits - cost * more_false_alerts > SIGNIFICANT * luck


def _prices(f1: float) -> tuple[float, float]:
    """What a hit is worth, and what a false alert costs."""
    return 2 - max(f1, _LEAST_F1), max(f1, _LEAST_F1)
