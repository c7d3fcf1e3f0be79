"""Checking the search's picks with the real detector.

A threshold changes what is learned: it decides which stretches are incidents, and so which are
held back from the model or accepted as a new normal. The search is therefore sure only near its
start, and a pick that falls short of its promise retreats towards there while that helps.
"""

from collections.abc import Callable
from typing import TypeVar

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
    moved = {key: pick for key, pick in picks.items() if 0 < pick.start != pick.threshold > 0}
    if not moved:
        return best
    reached = real_f1(best)
    short = [key for key, pick in moved.items() if reached[key] < pick.f1 - SHORTFALL]
    for _ in range(RETREATS):
        if not short:
            break
        nearer = {key: best[key] * (picks[key].start / best[key]) ** RETREAT_SHARE for key in short}
        again = real_f1(best | nearer)
        short = [key for key in short if again[key] > reached[key]]
        for key in short:
            best[key], reached[key] = nearer[key], again[key]
    return best | {key: pick.start for key, pick in moved.items() if reached[key] < pick.start_f1}
