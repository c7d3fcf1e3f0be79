"""The range that was expected. A reading is outside it exactly when it is flagged."""

import math

from monitor.core.jit import Record, inline
from monitor.detect.detectors.auto.judgement import SCORE_AT_1, Verdict
from monitor.detect.detectors.auto.model import (
    BY_DAY,
    BY_HOUR,
    INNOVATION,
    MISSED_JOB,
    RESIDUAL,
    SEASON_SHIFT,
    STEP,
    SWING,
    VALUE,
)
from monitor.detect.detectors.auto.views import forecast
from monitor.detect.detectors.reference.model import Expectation
from monitor.detect.detectors.reference.record import HIGH, HOUR, LOW
from monitor.detect.records import PLAIN


@inline
def set_results(
    model: Record, row: Record, profile: Record, now: Expectation, verdict: Verdict
) -> None:
    """The range is the residual view's, or for a flagged reading that of the view which saw it."""
    views, reference = model.views, model.reference
    unit = now.std / views.precision[RESIDUAL] * math.sqrt(max(row.threshold, 0.0) / SCORE_AT_1)
    below, above = unit * model.tolerance[LOW], unit * model.tolerance[HIGH]
    row.score, row.cause = SCORE_AT_1 * verdict.ratio**2, verdict.cause
    centre = now.expected
    if row.score > row.threshold:
        centre = _centre(model, now, verdict.cause)
        row.cause |= _seasons_in_use(reference) << SEASON_SHIFT
        below = above = abs(now.y - centre) * math.sqrt(max(row.threshold, 0.0) / row.score)
    else:
        below, above = max(below, 1.05 * (centre - now.y)), max(above, 1.05 * (now.y - centre))
    row.expected = reference.origin + centre
    row.low, row.high = row.expected - below, row.expected + above
    if profile.transform == PLAIN:
        _keep_possible(reference, row)


@inline
def _centre(model: Record, now: Expectation, cause: int) -> float:
    views = model.views
    if cause == VALUE:
        return float(model.reference.mean)
    if cause == STEP:
        return forecast(views.value)
    if cause == INNOVATION:
        return now.expected + now.std * forecast(views.residual)
    if cause == SWING:
        return float(now.expected + now.std * views.residual.average)
    return float(model.reference.seasons.missed_level) if cause == MISSED_JOB else now.expected


@inline
def _seasons_in_use(reference: Record) -> int:
    seasons = reference.seasons
    if reference.levels.in_force or seasons.daily_weight < 0.5:
        return 0
    if seasons.width != HOUR:
        return BY_DAY
    return BY_HOUR | (BY_DAY if seasons.weekly_weight > 0.5 else 0)


@inline
def _keep_possible(reference: Record, row: Record) -> None:
    """A count is never negative, and a share that has reached 1 or 100 never goes past it."""
    least, most = -math.inf, math.inf
    if reference.lowest >= 0 and (row.x >= 0 or row.score > row.threshold):
        least = 0.0
    if reference.highest in (1.0, 100.0) and (row.x <= reference.highest or row.x > row.high):
        most = reference.highest
    row.expected = min(max(row.expected, least), most)
    row.low, row.high = min(max(row.low, least), most), min(max(row.high, least), most)
