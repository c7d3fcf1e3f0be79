"""Starting a model from a few readings that outliers cannot mislead, and starting it again."""

import math

from monitor.detect.auto.model import LEVEL, PEAKS, STEP, VIEW_COUNT
from monitor.detect.auto.shifts import is_held
from monitor.detect.auto.views import READINGS_TO_SPEAK, learn_view, note_step, review
from monitor.detect.jit import Record, Records, inline, kernel, rarely
from monitor.detect.window import OUTLIER_MADS, WINDOW, median_and_mad

WARM_UP = 48
SEED_WEIGHT = 4
COLLAPSE = 1e-3
"""Readings that vary by less than this share of the model's noise show that it has gone blind."""
NEW_NOISE = 4.0
KEEP = 1.0


@rarely
def restart(model: Record) -> None:
    """Forget all but the cadence, and seed the level from the window."""
    median, mad = median_and_mad(model.window)
    _forget(model)
    model.origin, model.step, level = median, 0.0, model.views[LEVEL]
    for index in range(WINDOW):
        x = model.window[index]
        if abs(x - median) <= OUTLIER_MADS * mad:
            learn_view(level, x - median - level.mean, math.inf, math.inf)
        note_step(model, abs(x - model.window[index - 1]))
    model.recent, model.age = level.mean, WINDOW
    _assume_white_noise(model, SEED_WEIGHT)


@kernel
def seed_from_moments(
    models: Records, place: int, n: int, mean: float, std: float, step: float
) -> None:
    """Start from a fit that knows only the level, taking the series for white noise."""
    model = models[place]
    model.origin, model.step, model.age, model.warm = mean, step, WARM_UP, True
    model.time = math.nan
    for index in range(WINDOW):
        model.window[index] = mean
    model.views[LEVEL].n, model.views[LEVEL].variance = n, std * std
    _assume_white_noise(model, min(n, READINGS_TO_SPEAK))


@rarely
def _assume_white_noise(model: Record, weight: int) -> None:
    """Start the other spreads from the level's, as if `weight` readings had shown it."""
    variance = model.views[LEVEL].variance
    model.views[STEP].n = model.around_recent.n = weight
    model.views[STEP].variance = model.around_recent.variance = variance
    model.mean_step = math.sqrt(2 / math.pi * variance)
    review(model, 0)


@rarely
def accept(model: Record) -> None:
    """Make the present level the normal one. Seasons and peaks stay if the noise is as it was."""
    noise, known = _window_noise(model), model.views[STEP].std
    if (
        not KEEP
        or not known / NEW_NOISE**2 < noise < known * NEW_NOISE
        or abs(model.shift) > 1e9 * known
    ):
        restart(model)
        return
    if is_held(model):
        model.origin += model.shift
    model.away, model.lag = 0, 0.0
    for index in range(VIEW_COUNT):
        view = model.views[index]
        view.n, view.smoothed = min(view.n, READINGS_TO_SPEAK), view.mean
    review(model, 0)


@rarely
def started_badly(model: Record) -> bool:
    """Whether the first readings, as of a sensor that is starting, were unlike the later ones."""
    median, mad = median_and_mad(model.window)
    level = model.views[LEVEL]
    astray = abs(median - model.origin - level.mean) > OUTLIER_MADS * level.std
    return bool(astray or 0 < OUTLIER_MADS * mad < math.sqrt(level.variance))


@inline
def has_collapsed(model: Record) -> bool:
    smallest = COLLAPSE * model.views[STEP].std
    for index in range(1, WINDOW):
        if not 0 < abs(model.window[index] - model.window[index - 1]) < smallest:
            return False
    return True


@inline
def _window_noise(model: Record) -> float:
    total = 0.0
    for back in range(WINDOW - 1):
        at = (model.newest + WINDOW - back) % WINDOW
        total += abs(model.window[at] - model.window[at - 1])
    return total / (WINDOW - 1)


@inline
def _forget(model: Record) -> None:
    model.recent = model.lag = model.lag_product = model.lag_square = model.shift = 0.0
    model.hour_sum = model.hour_count = model.burst.ratio = 0.0
    model.around_day.n = model.around_day.variance = 0.0
    model.away = model.clipped = 0
    for index in range(VIEW_COUNT):
        view = model.views[index]
        view.n = view.mean = view.variance = view.band = view.smoothed = view.size = 0.0
        for side in range(2):
            tail = view.tails[side]
            tail.reach = tail.rising = 0.0
            for peak in range(PEAKS):
                tail.sizes[peak] = tail.weights[peak] = 0.0
    for hour in range(168):
        model.week[hour].visits = model.day[hour % 24].visits = model.jobs[hour % 24].days = 0
        model.week[hour].mean = model.day[hour % 24].mean = 0.0
