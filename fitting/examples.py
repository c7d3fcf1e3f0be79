"""Candidates, grouped so that one alert anywhere in a group counts once.

A group is a labelled incident, or a burst of healthy readings. The network is judged by the highest
candidate of each.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from fitting.series import FAULT, HEALTHY, YOUNG, run
from monitor.detect.detectors.auto.network import BASE

BURST = 32
SOURCE_WEIGHTS = {"cloud": 1.0, "kpi": 1.0, "nab": 1.0, "simulated": 2.0}
FALSE_ALARM_COSTS = {"cloud": 0.5, "kpi": 0.5, "nab": 0.1, "simulated": 0.7}
"""Against a miss. F1 is highest near one half, and NAB's own measure charges about a tenth."""
YOUNG_DISCOUNT = 0.3


class Examples(NamedTuple):
    inputs: np.ndarray
    z: np.ndarray
    least: np.ndarray
    """Like `z`, in the network's units: doublings of `BASE`."""
    group: np.ndarray
    """Rising from 0."""
    is_fault: np.ndarray
    """For each group, like `weight`."""
    weight: np.ndarray


def gather(all_series, weights):
    """Run the detector with these weights, since what it learns depends on what it flags."""
    numbers = [_incident_numbers(series) for series in all_series]
    # A series with many incidents counts for more, but not in proportion.
    shares = [(number[-1] + 8) ** -0.5 for number in numbers]
    totals = Counter()
    for series, number, share in zip(all_series, numbers, shares, strict=True):
        totals[series.source] += share * number[-1]
    parts, groups = [], 0
    for series, number, share in zip(all_series, numbers, shares, strict=True):
        weight = SOURCE_WEIGHTS[series.source] * share / totals[series.source]
        parts.append(_examples(series, number, weights, weight, groups))
        groups += len(parts[-1].weight)
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def _incident_numbers(series):
    wanted = series.truth == FAULT
    return np.cumsum(np.diff(wanted, prepend=False) & wanted)


def _examples(series, number, weights, weight, first_group):
    _, found = run(series, weights, with_examples=True)
    truth = series.truth[found["row"]]
    counts = (truth == FAULT) | (truth == HEALTHY) | ((truth == YOUNG) & ~found["departed"])
    found = found[counts & (found["z"] > 0.9 * found["least"])]
    truth = series.truth[found["row"]]
    keys = np.where(truth == FAULT, number[found["row"]], -1 - found["row"] // BURST)
    order = np.argsort(keys, kind="stable")
    found, truth = found[order], truth[order]
    _, firsts, group = np.unique(keys[order], return_index=True, return_inverse=True)
    cost = FALSE_ALARM_COSTS[series.source] * np.where(truth[firsts] == YOUNG, YOUNG_DISCOUNT, 1)
    is_fault = truth[firsts] == FAULT
    z, least = (np.log2(found[name] / BASE) for name in ("z", "least"))
    weights = weight * np.where(is_fault, 1, cost)
    return Examples(found["inputs"], z, least, first_group + group, is_fault, weights)
