"""Checking the search's picks with the real detector.

A threshold changes what is learned: it decides which stretches are incidents, and so which are
held back from the model or accepted as a new normal. The search is therefore sure only near its
start, and a pick that falls short of its promise retreats towards there while that helps.
"""

from collections.abc import Callable
from typing import TypeVar

from monitor.offline.calibrate.choose import Pick
from monitor.offline.calibrate.draft import Plan
from monitor.offline.calibrate.evaluator import Evaluator
from monitor.offline.calibrate.figures import Scorecard
from monitor.offline.calibrate.recording import Trial
from monitor.offline.calibrate.shrinkage import beats_luck
from monitor.offline.calibrate.truth import Flags

Key = TypeVar("Key")

SHORTFALL = 0.03
RETREATS = 3
RETREAT_SHARE = 0.25


def confirmed(
    evaluator: Evaluator,
    picks: dict[Key, Pick],
    plan: Callable[[dict[Key, float]], Plan],
    start: Trial,
    part: Flags,
) -> dict[Key, float]:
    """`start` is the trial of the thresholds that the picks fall back on."""
    best = {key: pick.threshold for key, pick in picks.items()}
    moved = {key: pick for key, pick in picks.items() if 0 < pick.start != pick.threshold > 0}
    if not moved:
        return best
    cards = dict.fromkeys(moved, evaluator.card(evaluator.run(plan(best)), part))

    def f1(card: Scorecard, key: Key) -> float:
        return card.f1(picks[key].series, evaluator.by)

    short = [key for key in moved if f1(cards[key], key) < picks[key].f1 - SHORTFALL]
    for _ in range(RETREATS):
        if not short:
            break
        nearer = {key: best[key] * (picks[key].start / best[key]) ** RETREAT_SHARE for key in short}
        again = evaluator.card(evaluator.run(plan(best | nearer)), part)
        short = [key for key in short if f1(again, key) > f1(cards[key], key)]
        for key in short:
            best[key], cards[key] = nearer[key], again

    before = evaluator.card(start, part)
    return best | {
        key: pick.start
        for key, pick in moved.items()
        if not _has_gained(pick, before, cards[key], evaluator.by)
    }


def _has_gained(pick: Pick, before: Scorecard, after: Scorecard, by: str) -> bool:
    if by == "row":
        return after.f1(pick.series, by) >= before.f1(pick.series, by)
    (hits, false_alerts), (old_hits, old_false) = (
        after.pages(pick.series),
        before.pages(pick.series),
    )
    return beats_luck(hits - old_hits, false_alerts - old_false, pick.pool_f1)
