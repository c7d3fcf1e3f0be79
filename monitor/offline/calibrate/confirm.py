"""Checking the search's picks with the real detector.

A threshold changes what is learned: a low one turns more stretches into incidents, which end as
a new normal and restart the model. So the search is sure only near the threshold whose scores it
saw, and a pick that falls short of its promise retreats towards there while that helps.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from monitor.offline.calibrate.bench import Bench
from monitor.offline.calibrate.choose import Pick
from monitor.offline.calibrate.draft import Plan
from monitor.offline.calibrate.truth import Flags

Key = TypeVar("Key")

SHORTFALL = 0.03
RETREATS = 3
RETREAT_SHARE = 0.25


def confirmed(
    bench: Bench, picks: dict[Key, Pick], plan: Callable[[dict[Key, float]], Plan], part: Flags
) -> dict[Key, float]:
    def real_f1(thresholds: dict[Key, float]) -> dict[Key, float]:
        card = bench.card(bench.run(plan(thresholds)), part)
        return {key: card.f1(pick.series, bench.by) for key, pick in picks.items()}

    best = {key: pick.threshold for key, pick in picks.items()}
    reached, defaults = real_f1(best), bench.recording.first.thresholds
    searched = {
        key: start
        for key, pick in picks.items()
        if reached[key] < pick.f1 - SHORTFALL
        and min(pick.threshold, start := float(np.median(defaults[pick.series]))) > 0
    }
    for _ in range(RETREATS):
        if not searched:
            break
        nearer = {key: best[key] * (searched[key] / best[key]) ** RETREAT_SHARE for key in searched}
        again = real_f1(best | nearer)
        searched = {key: searched[key] for key in searched if again[key] > reached[key]}
        for key in searched:
            best[key], reached[key] = nearer[key], again[key]
    return best
