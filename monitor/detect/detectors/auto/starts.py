"""Starting a model from a few readings that outliers cannot mislead, and starting it again."""

import math

from monitor.core.jit import Record, Records, inline, kernel, rarely
from monitor.detect.detectors.auto.bands import READINGS_TO_SPEAK, review
from monitor.detect.detectors.auto.model import LEVEL, PEAKS, STEP, VIEW_COUNT
from monitor.detect.detectors.auto.views import reading_before, refine_resolution, welford_update
from monitor.detect.detectors.normal import ROUNDING
from monitor.detect.detectors.window import OUTLIER_MADS, WINDOW, median_and_mad

WARM_UP = 48
SEED_WEIGHT = 4
COLLAPSE = 1e-3
"""Changes below this share of what the model takes for noise show that it has gone blind."""
NOISIER = 4.0
CALMER = 16.0
"""A new normal whose noise differs by more than these factors is a different series."""
FARTHEST_SHIFT = 1e9
"""In σ. Moving the origin further would lose the digits that matter."""


@rarely
def restart(model: Record) -> None:
    """Forget all but the cadence, and seed the level from the window."""
    median, mad = median_and_mad(model.window)
    _forget(model)
    model.origin, level = median, model.views[LEVEL]
    for index in range(WINDOW):
        x = model.window[index]
        if abs(x - median) <= OUTLIER_MADS * mad:
            welford_update(level, x - median - level.mean, math.inf, math.inf)
        refine_resolution(model, abs(x - model.window[index - 1]))
    model.recent, model.age = level.mean, WINDOW
    _assume_white_noise(model, SEED_WEIGHT)


@kernel
def seed_from_moments(
    models: Records, place: int, n: int, mean: float, std: float, resolution: float
) -> None:
    """Start from a fit that knows only the level."""
    model = models[place]
    _forget(model)
    model.origin, model.resolution = mean, resolution
    model.age, model.warm, model.time = WARM_UP, True, math.nan
    for index in range(WINDOW):
        model.window[index] = mean
    model.views[LEVEL].n, model.views[LEVEL].variance = n, std * std
    _assume_white_noise(model, min(n, READINGS_TO_SPEAK))


@rarely
def accept(model: Record, shift: float) -> None:
    """Move the normal level by `shift`. Seasons and peaks stay if the noise is as it was."""
    known, model.former = model.views[STEP].std, -shift
    alike = known / CALMER < _mean_change(model) < known * NOISIER
    if not alike or abs(shift) > FARTHEST_SHIFT * known:
        restart(model)
        return
    model.origin += shift
    model.away, model.ignored, model.lag = 0, 0, 0.0
    for index in range(VIEW_COUNT):
        view = model.views[index]
        view.n, view.smoothed = min(view.n, READINGS_TO_SPEAK), view.mean
    review(model, 0)


@rarely
def accept_unannounced(model: Record) -> None:
    """Follow a shift that opened no incident: a job's, or one that the rules pass over."""
    level, median = model.views[LEVEL], median_and_mad(model.window)[0]
    model.recent = level.mean
    accept(model, median - model.origin - level.mean)


@inline
def is_lost(model: Record) -> bool:
    """Whether the model no longer fits, with no incident whose end would restart it."""
    return bool((model.age == WARM_UP and _started_badly(model)) or _has_collapsed(model))


@inline
def drop_false_resolution(model: Record, x: float, change: float) -> None:
    """A tiny change in a flat series shows that what passed for its resolution was an outlier."""
    tiny = ROUNDING * abs(x) < change < COLLAPSE * model.resolution
    if tiny and median_and_mad(model.window)[1] == 0:
        restart(model)
        model.resolution = 0.0
        review(model, 0)


@rarely
def _started_badly(model: Record) -> bool:
    """Whether the first readings, as of a sensor that is starting, were unlike the later ones."""
    median, mad = median_and_mad(model.window)
    level = model.views[LEVEL]
    astray = abs(median - model.origin - level.mean) > OUTLIER_MADS * level.std
    return bool(astray or 0 < OUTLIER_MADS * mad < math.sqrt(level.variance))


@inline
def _has_collapsed(model: Record) -> bool:
    smallest = COLLAPSE * model.views[STEP].std
    for index in range(1, WINDOW):
        if not 0 < abs(model.window[index] - model.window[index - 1]) < smallest:
            return False
    return True


@inline
def _mean_change(model: Record) -> float:
    total = 0.0
    for back in range(WINDOW - 1):
        total += abs(reading_before(model, back) - reading_before(model, back + 1))
    return total / (WINDOW - 1)


@inline
def _assume_white_noise(model: Record, weight: int) -> None:
    """Start the other spreads from the level's, as if `weight` readings had shown it."""
    variance = model.views[LEVEL].variance
    model.views[STEP].n = model.around_recent.n = weight
    model.views[STEP].variance = model.around_recent.variance = variance
    model.mean_step = math.sqrt(2 / math.pi * variance)
    review(model, 0)


@rarely
def _forget(model: Record) -> None:
    model.recent = model.lag = model.lag_product = model.lag_square = model.resolution = 0.0
    model.hour_sum = model.hour_count = model.hour_ratio = model.bursts = model.shift = 0.0
    model.slot_unit = model.around_day.n = model.around_day.variance = 0.0
    model.away = model.ignored = model.burst_ends = 0
    for index in range(VIEW_COUNT):
        view = model.views[index]
        view.n = view.mean = view.variance = view.band = view.smoothed = 0.0
        for side in range(2):
            tail = model.tails[index, side]
            view.reach[side] = tail.rising = 0.0
            for peak in range(PEAKS):
                tail.weights[peak] = 0.0
    for hour in range(168):
        day, week = model.day[hour % 24], model.week[hour]
        day.mean = week.mean = 0.0
        day.visits = week.visits = day.job_days = 0
