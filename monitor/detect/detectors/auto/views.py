"""The views: each is a normal model of the value's smoothed distance from one baseline.

Here `y` is the reading less the model's origin, and `clipped` is `y` kept near the level, so that
one wild reading cannot drag an average.
"""

import math

from monitor.core.jit import Record, inline
from monitor.detect.detectors.auto.bands import rounding_error
from monitor.detect.detectors.auto.kinds import KINDS
from monitor.detect.detectors.auto.model import (
    DRIFT,
    LEVEL,
    STEP,
    SURGE,
    SWING,
    UNREST,
    VIEW_COUNT,
    WEEK,
)
from monitor.detect.detectors.auto.seasons import slot_mean
from monitor.detect.detectors.window import WINDOW

RECENT_RATE = 0.036
CLIP_STDS = 9.5
LEARN_STDS = 6.1
STEP_CLIP_STDS = 7.75
"""Deviations are learned up to this."""
READINGS_TO_CLIP = 32


@inline
def reading_before(model: Record, back: int) -> float:
    return float(model.window[(model.newest + WINDOW - back) % WINDOW])


@inline
def count_repeats(model: Record) -> int:
    """How many readings in the window equal the one before."""
    repeats = 0
    for back in range(WINDOW - 1):
        repeats += reading_before(model, back) == reading_before(model, back + 1)
    return repeats


@inline
def clip_to_level(model: Record, y: float) -> float:
    level = model.views[LEVEL]
    limit = CLIP_STDS * level.std
    return float(min(max(y, level.mean - limit), level.mean + limit))


@inline
def measure(model: Record, y: float, clipped: float) -> None:
    """Set each view's baseline, and the reading's deviation in that view."""
    views = model.views
    views[STEP].baseline = model.recent + model.carry * model.lag
    views[SWING].baseline = views[SURGE].baseline = views[UNREST].baseline = model.recent
    views[DRIFT].baseline = slot_mean(model, model.day[model.hour % 24])
    views[WEEK].baseline = slot_mean(model, model.week[model.hour % 168])
    for index in range(VIEW_COUNT):
        view = views[index]
        deviation = y - view.baseline - view.mean
        if math.isnan(deviation):
            deviation = 0.0
        elif index > STEP:
            # An average counts only as far as the reading itself bears it out.
            average = _smooth(view, index, clipped) - view.mean
            deviation = min(max(average, min(deviation, 0.0)), max(deviation, 0.0))
        view.deviation = deviation


@inline
def learn_views(model: Record, clipped: float, exceeded: bool, memory: float) -> None:
    level, step = model.views[LEVEL], model.views[STEP]
    # The noise is learned from ordinary readings alone, or a recurring fault would become noise.
    if not exceeded:
        learned = welford_update(step, step.deviation, STEP_CLIP_STDS * step.std, memory)
        model.mean_step += (abs(learned) - model.mean_step) / min(step.n, memory)
    welford_update(level, level.deviation, LEARN_STDS * level.std, memory)
    for index in range(SWING, VIEW_COUNT):
        view = model.views[index]
        if not math.isnan(view.baseline):
            limit = LEARN_STDS * view.std if view.n >= READINGS_TO_CLIP else math.inf
            welford_update(view, _smooth(view, index, clipped) - view.mean, limit, memory)
    rate = 1 / min(level.n, memory)
    model.lag_product += rate * (model.lag * (clipped - model.recent) - model.lag_product)
    model.lag_square += rate * (model.lag**2 - model.lag_square)


@inline
def follow(model: Record, clipped: float) -> None:
    """Move the averages on. Even a frozen model does: they are its input, not its knowledge."""
    for index in range(SWING, VIEW_COUNT):
        view = model.views[index]
        if not math.isnan(view.baseline):
            view.smoothed = _smooth(view, index, clipped)
    model.recent += RECENT_RATE * (clipped - model.recent)
    model.lag = clipped - model.recent


@inline
def catch_up(model: Record, clipped: float) -> None:
    """After a break, a smooth series may be anywhere. A rough one is still where it was."""
    roughness = (model.views[STEP].std / model.views[LEVEL].std) ** 2
    model.recent += max(1 - roughness, 0.0) * (clipped - model.recent)
    model.lag = clipped - model.recent


@inline
def welford_update(view: Record, deviation: float, limit: float, memory: float) -> float:
    """Learn a deviation, clipped at `limit`, and return what was learned."""
    deviation = min(max(deviation, -limit), limit)
    view.n += 1
    rate = 1 / min(view.n, memory)
    view.mean += rate * deviation
    view.variance = (1 - rate) * (view.variance + rate * deviation**2)
    return deviation


@inline
def refine_resolution(model: Record, change: float) -> bool:
    """Take the change between two readings for the resolution, if it is the finest yet."""
    finer = change > rounding_error(model) and not 0 < model.resolution <= change
    if finer:
        model.resolution = change
    return bool(finer)


@inline
def _smooth(view: Record, index: int, clipped: float) -> float:
    distance = clipped - view.baseline
    # Unrest averages the distance's size, and takes the side of the present reading.
    before = math.copysign(view.smoothed, distance) if index == UNREST else view.smoothed
    return float(before + KINDS[index].rate * (distance - before))
