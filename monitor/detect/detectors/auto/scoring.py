"""From deviations to a score on the χ² scale, and to the range that was expected.

A *ratio* is a deviation over its tolerance, so 1 scores the default threshold.
"""

import math

from monitor.core.jit import Record, inline
from monitor.detect.detectors.auto.model import SHIFT, STEP, VIEW_COUNT
from monitor.detect.detectors.auto.tails import reach_towards

UNION = 7.0
"""Lowers small scores, since several views have several chances to exceed a low threshold."""
SCALE = 29.5889
"""Makes a ratio of 1 score 23.93."""
MAX_RATIO = 1e15
JUST_OVER = 1.01


@inline
def ratio_to_score(ratio: float) -> float:
    square = SCALE * ratio * ratio
    return square * square / (square + UNION)


@inline
def score_to_ratio(score: float) -> float:
    score = max(score, 0.0)
    return math.sqrt((score + math.sqrt(score * (score + 4 * UNION))) / (2 * SCALE))


@inline
def worst_view(model: Record, direction: int) -> tuple[float, int]:
    """The largest ratio in a direction that counts, and its view."""
    ratio, worst = 0.0, STEP
    for index in range(VIEW_COUNT):
        view = model.views[index]
        if view.band and view.deviation * direction >= 0:
            reach = reach_towards(model, index, view.deviation > 0)
            if abs(view.deviation) > ratio * reach:
                ratio, worst = min(abs(view.deviation) / reach, MAX_RATIO), index
    return ratio, worst


@inline
def score_views(model: Record, row: Record, ratio: float, worst: int, allowance: float) -> None:
    """The range is that of the view which fired. Otherwise it is the step view's, the steadiest."""
    row.score = ratio_to_score(ratio / allowance)
    shown = worst if row.score > row.threshold else STEP
    view, width = model.views[shown], allowance * score_to_ratio(row.threshold)
    row.cause, row.expected = shown, model.origin + view.baseline + view.mean
    row.low = row.expected - width * reach_towards(model, shown, False)
    row.high = row.expected + width * reach_towards(model, shown, True)


@inline
def score_shift(row: Record, expected: float, band: float) -> None:
    """Score a held shift against the old level. The views set how far it is past the threshold."""
    limit = score_to_ratio(row.threshold)
    severity = max(score_to_ratio(row.score), JUST_OVER * limit)
    row.score = ratio_to_score(min(abs(row.x - expected) / band, severity))
    row.cause, row.expected = SHIFT, expected
    row.low, row.high = expected - limit * band, expected + limit * band
