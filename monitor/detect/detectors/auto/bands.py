"""From the views' moments to their bands. This is reviewed every few readings, not at each."""

import math

from monitor.core.jit import Record, inline, rarely
from monitor.detect.detectors.auto.kinds import KINDS
from monitor.detect.detectors.auto.model import LEVEL, STEP, VIEW_COUNT, WEEK
from monitor.detect.detectors.auto.tails import age_tail, tolerance
from monitor.detect.detectors.normal import ROUNDING

REVIEW_EVERY = 16
READINGS_TO_SPEAK = 64
WEEK_SECONDS_TO_SPEAK = 43200.0
"""A few night hours would make the days look wild."""

FLOOR_STDS = 5.5
"""No band is narrower than this in white noise, which keeps Gaussian data under α."""
FLOOR_DOUBT = 10.0
BAND_DOUBT = 80.0
"""After n readings, a floor or band is wider by the factor 1 + doubt / n."""

USUAL_GAP = 300.0
SHORTEST_GAP = 85.0
LIFE_BY_GAP = -1.3
"""The exponent by which a record's life follows the gap between readings."""
MAX_SMOOTHNESS = 8.0
HEAVY_EXCESS = 0.07
"""By how much σ exceeds a Gaussian's of the same mean deviation, at a heaviness of 1."""
MAX_HEAVINESS = 11.0
PLAIN_HEAVINESS = 1.0
"""Below this, the noise counts as Gaussian."""


@inline
def rounding_error(model: Record) -> float:
    return float(max(ROUNDING * (abs(model.origin) + abs(model.recent)), 1e-300))


@inline
def spread_to_std(model: Record, variance: float, noise: float) -> float:
    # Half the resolution keeps quantised and sparse series quiet.
    return max(math.sqrt(variance + (noise * model.resolution / 2) ** 2), rounding_error(model))


@rarely
def review(model: Record, readings: int) -> None:
    """Work out each view's σ, band and reach, and age its peaks by `readings`."""
    for index in range(VIEW_COUNT):
        view = model.views[index]
        view.std = spread_to_std(model, view.variance, KINDS[index].noise)
    carry = model.lag_product / model.lag_square if model.lag_square > 0 else 0.0
    model.carry, model.heaviness = min(max(carry, -1.0), 2.0), _heaviness(model)
    if not model.warm:
        return

    noise = model.views[STEP].std
    log_gap = math.log(max(model.gap, SHORTEST_GAP) / USUAL_GAP)
    log_smoothness = math.log(min(max(model.views[LEVEL].std / noise, 1.0), MAX_SMOOTHNESS))
    record_life = math.exp(LIFE_BY_GAP * log_gap)
    for index in range(VIEW_COUNT):
        view, kind = model.views[index], KINDS[index]
        if view.band == 0 and not _may_speak(model, index):
            continue
        stds = kind.stds * math.exp(kind.by_gap * log_gap + kind.by_smoothness * log_smoothness)
        floor = FLOOR_STDS * min(view.std, kind.noise * noise) * (1 + FLOOR_DOUBT / view.n)
        if index == STEP:  # Gaussian steps need no more than the floor, from the start.
            band = floor + min(model.heaviness, 1.0) * (stds * view.std - floor)
        else:
            band = stds * view.std * (1 + BAND_DOUBT / view.n)
        view.band = max(band, floor, FLOOR_STDS * rounding_error(model))
        fade = math.exp(-readings / (kind.life * (record_life if kind.record else 1.0)))
        for side in range(2):
            if readings:
                age_tail(model.tails[index, side], fade, kind.record)
            # One step a review towards the deviation that equals its own tolerance.
            view.reach[side] = tolerance(model, index, side, max(view.reach[side], view.band))


@inline
def _may_speak(model: Record, index: int) -> bool:
    n = model.views[index].n
    young = index == WEEK and n * model.gap < WEEK_SECONDS_TO_SPEAK
    return bool(index <= STEP or (n >= READINGS_TO_SPEAK and not young))


@inline
def _heaviness(model: Record) -> float:
    """Near 0 if the noise is Gaussian, where peaks excuse nothing and a fault alerts each time."""
    gaussian_std = math.sqrt(math.pi / 2) * model.mean_step
    excess = math.sqrt(model.views[STEP].variance) / gaussian_std - 1 if gaussian_std > 0 else 0.0
    return float(min((max(excess, 0.0) / HEAVY_EXCESS) ** 2, MAX_HEAVINESS))
