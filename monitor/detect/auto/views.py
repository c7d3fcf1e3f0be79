"""The views: each is a normal model of the value's smoothed distance from one baseline."""

import math

import numpy as np

from monitor.detect.auto.model import LEVEL, STEP, VIEW_COUNT
from monitor.detect.auto.tails import review_tail
from monitor.detect.jit import Record, inline, rarely

VIEWS = np.array(
    [
        (1.0, 4.3, -0.1, -0.1, 1.0, 0.8, 1800.0, True, 0.0),  # level
        (1.0, 6.3, 0.03, 0.05, 1.0, 0.9, 1500.0, False, 0.0),  # step
        (0.57, 18.0, 0.0, -0.47, 0.7, 0.0, 1000.0, False, 0.0),  # swing
        (0.055, 4.4, 0.0, -0.1, 0.2, 20.0, 6000.0, True, 0.0),  # surge
        (0.027, 4.5, -0.18, 0.1, 0.15, 0.1, 400.0, False, 0.0),  # drift
        (1.0, 4.9, -0.2, 0.0, 1.3, 3.8, 10000.0, True, 12.0),  # week
    ],
    [
        ("rate", "f8"),  # of the moving average; 1 is the reading itself
        ("stds", "f8"),  # the band, on a rough series that is read every five minutes
        ("by_gap", "f8"),  # the exponent by which the band follows the gap between readings
        ("by_smoothness", "f8"),  # and the series' smoothness
        ("noise", "f8"),  # the most that white noise moves the view, in its own σ
        ("cost", "f8"),  # the weight of past peaks
        ("life", "f8"),  # of a peak, in readings
        ("record", "?"),  # see `tails`
        ("hours", "f8"),  # of learning before the view may speak
    ],
)

FLOOR_STDS = 5.5
"""No band is narrower than this in white noise, which keeps Gaussian data under α."""
FLOOR_DOUBT = 10.0
BAND_DOUBT = 110.0
"""After n readings, a floor or band is wider by the factor 1 + doubt / n."""
CLIP_STDS = 7.0
STEP_CLIP_STDS = 6.0
READINGS_TO_CLIP = 32
READINGS_TO_SPEAK = 64

REVIEW_EVERY = 16
USUAL_GAP = 300.0
SHORTEST_GAP = 80.0
LIFE_BY_GAP = -1.4
MAX_SMOOTHNESS = 8.0
MAX_HEAVINESS = 2.5
HEAVINESS_POWER = 5.25
HEAVINESS_BEND = 1.5
ROUNDING = 1e-15


@inline
def learn_view(view: Record, deviation: float, limit: float, memory: float) -> float:
    """Welford's update, with the deviation clipped at `limit`. Return what was learned."""
    deviation = min(max(deviation, -limit), limit)
    view.n += 1
    rate = 1 / min(view.n, memory)
    view.mean += rate * deviation
    view.variance = (1 - rate) * (view.variance + rate * deviation**2)
    return deviation


@inline
def rounding_error(model: Record) -> float:
    return float(max(ROUNDING * (abs(model.origin) + abs(model.recent)), 1e-300))


@inline
def note_step(model: Record, change: float) -> bool:
    """Take the change between two readings for the resolution, if it is the finest yet."""
    finer = change > rounding_error(model) and (model.step == 0 or change < model.step)
    if finer:
        model.step = change
    return bool(finer)


@rarely
def review(model: Record, readings: int) -> None:
    """Work out the bands from the moments. `readings` have passed since the last review."""
    for index in range(VIEW_COUNT):
        view = model.views[index]
        # Half a step keeps quantised and sparse series quiet.
        grain = VIEWS[index].noise * model.step / 2
        view.std = max(math.sqrt(view.variance + grain**2), rounding_error(model))
    carry = model.lag_product / model.lag_square if model.lag_square > 0 else 0.0
    model.carry = min(max(carry, -1.0), 2.0)
    if not model.warm:
        return

    noise = model.views[STEP].std
    log_gap = math.log(max(model.gap, SHORTEST_GAP) / USUAL_GAP)
    log_smoothness = math.log(min(max(model.views[LEVEL].std / noise, 1.0), MAX_SMOOTHNESS))
    heaviness, record_life = _heaviness(model), math.exp(LIFE_BY_GAP * log_gap)
    for index in range(VIEW_COUNT):
        view, kind = model.views[index], VIEWS[index]
        if view.band == 0 and index > STEP and not _may_speak(view, kind, model.gap):
            continue
        stds = kind.stds * math.exp(kind.by_gap * log_gap + kind.by_smoothness * log_smoothness)
        band = stds * view.std * (1 if index == STEP else 1 + BAND_DOUBT / view.n)
        floor = FLOOR_STDS * min(view.std, kind.noise * noise) * (1 + FLOOR_DOUBT / view.n)
        view.band = max(band, floor, FLOOR_STDS * rounding_error(model))
        view.cost = kind.cost * (1.0 if kind.record else heaviness)
        fade = math.exp(-readings / (kind.life * (record_life if kind.record else 1.0)))
        for side in range(2):
            review_tail(view, view.tails[side], fade, kind.record)


@inline
def _may_speak(view: Record, kind: Record, gap: float) -> bool:
    return bool(view.n >= READINGS_TO_SPEAK and view.n * gap >= kind.hours * 3600)


@inline
def _heaviness(model: Record) -> float:
    """Near 0 if the noise is Gaussian, where peaks excuse nothing and a fault alerts each time."""
    gaussian_std = math.sqrt(math.pi / 2) * model.mean_step
    ratio = math.sqrt(model.views[STEP].variance) / gaussian_std if gaussian_std > 0 else 1.0
    return float((min(max(ratio, 1.0), MAX_HEAVINESS) ** HEAVINESS_POWER - 1) ** HEAVINESS_BEND)
