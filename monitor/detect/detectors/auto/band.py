"""The range that was expected. A reading is outside it exactly when it is flagged."""

import math

from monitor.core.jit import Record, inline
from monitor.detect.departure.record import NORMAL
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
    reference = model.reference
    row.score, row.cause = SCORE_AT_1 * verdict.ratio**2, verdict.cause
    width = math.sqrt(max(row.threshold, 0.0) * (1 / SCORE_AT_1))
    if row.score > row.threshold:
        centre = _centre(model, now, verdict.cause)
        reach = abs(now.y - centre) * width / verdict.ratio
        low, high = centre - reach, centre + reach
        row.cause |= _seasons_in_use(reference) << SEASON_SHIFT
    else:
        centre, low, high = _ordinary_range(model, now, width)
        # The tolerances are those of a spike at the last review, and this may be a job.
        beyond = now.y + 0.05 * (now.y - centre)
        low, high = min(low, beyond), max(high, beyond)
    row.expected = reference.origin + centre
    row.low, row.high = reference.origin + low, reference.origin + high
    if profile.transform == PLAIN:
        _keep_possible(reference, row)


@inline
def _ordinary_range(model: Record, now: Expectation, width: float) -> tuple[float, float, float]:
    """Where both the reference and the last readings allow it to be."""
    views, tolerance = model.views, model.tolerance
    std = width * now.std / views.precision[RESIDUAL]
    low, high = now.expected - std * tolerance[0, LOW], now.expected + std * tolerance[0, HIGH]
    if model.departure.phase != NORMAL:
        return now.expected, low, high
    centre = min(max(now.expected + now.std * forecast(views.residual), low), high)
    std = width * now.std / views.precision[INNOVATION]
    low, high = (
        max(low, centre - std * tolerance[1, LOW]),
        min(high, centre + std * tolerance[1, HIGH]),
    )
    return centre, low, high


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
