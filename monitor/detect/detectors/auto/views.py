"""Ten views of a reading, each a normal model learned by Welford's method.

With y the value and r its residual from the reference, in σ:

    VALUE        y − mean                   SHORT    r, averaged over 3 readings
    STEP         y − its forecast           MEDIUM   over 12
    RESIDUAL     r                          LONG     over an hour, or 36 readings
    INNOVATION   r − its forecast           SLOW     over 12 hours, or 96 readings
    SWING        r over 2 readings − r over 24
    UNREST       the innovation's size, averaged over 12 readings

A forecast is a recent average, plus the share of the last reading's distance from it that carries.
"""

import math

import numpy as np

from monitor.core.jit import Record, inline, rarely
from monitor.detect.departure.recovery import MEAN_SIZE
from monitor.detect.detectors.auto.model import (
    INNOVATION,
    LONG,
    MEDIUM,
    RESIDUAL,
    SHORT,
    SLOW,
    STEP,
    SWING,
    UNREST,
    VALUE,
    VIEW_COUNT,
)
from monitor.detect.detectors.reference.model import CLIP_STDS
from monitor.detect.detectors.reference.record import HIGH, HOUR, LOW

RECENT_READINGS = 24
VOLATILITY_READINGS = 48
AVERAGE_CLIP = 8.0
FOLLOW_CLIP = 16.0
BODY_STDS = 4.0
MAX_Z = 1e15
LEAST_DRIFT_STD = 0.15
"""A long average can show a change of a fraction of σ, which nobody would be paged for."""
DRIFT_STDS = 2.5
DRIFT_PACE = 0.2
"""While the slow view is this far out, learning slows to this, so a drift cannot hide itself."""


@inline
def clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@rarely
def start(views: Record, first: int, n: float, variance: float) -> None:
    """Start the views from `first` on. Those of the value begin at `variance`."""
    for view in range(first, VIEW_COUNT):
        own = view < RESIDUAL
        views.n[view], views.variance[view] = (n if view == VALUE else 4) * own, variance * own
        views.input[view] = views.mean[view] = 0.0
    for view in range(VIEW_COUNT):
        views.z[view] = views.sum[view] = views.squares[view] = 0.0
        views.extreme[LOW, view] = views.extreme[HIGH, view] = 0.0
    views.second, views.fourth, views.scale = 1.0, 3.0, 0.0
    views.count, views.volatility, views.is_behind = 0.0, 1.0, first > 0
    views.fast = views.residual.average = views.residual.lag = 0.0
    views.residual.product = views.residual.square = 0.0
    if first == 0:
        views.value.average = views.value.lag = views.value.product = views.value.square = 0.0


@inline
def forecast(own: Record) -> float:
    return float(own.average + own.carry * own.lag)


@inline
def catch_up(views: Record, y: float, r: float) -> None:
    """The last readings say nothing of this one."""
    views.value.average, views.residual.average, views.fast = y, r, r
    views.value.lag = views.residual.lag = 0.0
    views.is_behind = False


@inline
def resume(views: Record, y: float, r: float, std: float) -> None:
    """`catch_up`, less the part of the residual that is noise, which will not carry on."""
    noise = clip(r, 3.0) * min((views.precision[RESIDUAL] / views.precision[INNOVATION]) ** 2, 1.0)
    catch_up(views, y - noise * std, r - noise)


@inline
def measure(views: Record, reference: Record, y: float, r: float, averaging: bool) -> float:
    """Set each view's z, and return the largest in size."""
    inputs, innovation = views.input, r - forecast(views.residual)
    inputs[VALUE], inputs[STEP] = y - reference.mean, y - forecast(views.value)
    swing = (views.fast + r) / 2 - views.residual.average
    inputs[SWING], inputs[RESIDUAL] = swing * max(reference.scale, reference.floor), r
    # Noise comes in spells, so the recent noise counts for more than half.
    inputs[INNOVATION] = innovation / (0.4 + 0.6 * max(views.volatility, 0.6))
    if averaging:
        size = min(abs(innovation) * views.precision[INNOVATION], AVERAGE_CLIP)
        inputs[UNREST] += views.rate[UNREST] * (size - inputs[UNREST])
        inputs[SHORT] += views.rate[SHORT] * (clip(r, 4 * AVERAGE_CLIP) - inputs[SHORT])
        for view in (MEDIUM, LONG, SLOW):
            inputs[view] += views.rate[view] * (clip(r, AVERAGE_CLIP) - inputs[view])
    largest = 0.0
    for view in range(VIEW_COUNT):
        z = clip((inputs[view] - views.mean[view]) * views.precision[view], MAX_Z)
        views.z[view], largest = z, max(largest, abs(z))
    return largest


@inline
def follow(views: Record, mean: float, y: float, r: float, clipped: bool, learning: bool) -> None:
    """Move the forecasts on. Even a frozen model does: they are its input, not its knowledge."""
    size = min(abs(r - forecast(views.residual)) * views.precision[INNOVATION], AVERAGE_CLIP)
    views.volatility += (size / MEAN_SIZE - views.volatility) * (1 / VOLATILITY_READINGS)
    if clipped and abs(views.z[VALUE]) > FOLLOW_CLIP:
        y = mean + math.copysign(FOLLOW_CLIP / views.precision[VALUE], y - mean)
    r = clip(r, FOLLOW_CLIP) if clipped else r
    rate = views.forecast_rate if learning else 0.0
    _follow_forecast(views.value, y, rate)
    _follow_forecast(views.residual, r, rate)
    views.fast = (views.fast + r) / 2


@inline
def note_extremes(views: Record) -> None:
    for view in range(VIEW_COUNT):
        views.extreme[HIGH, view] = max(views.extreme[HIGH, view], views.z[view])
        views.extreme[LOW, view] = max(views.extreme[LOW, view], -views.z[view])


@inline
def learn(views: Record) -> None:
    """Add the reading to the sums that `review` takes in."""
    views.count += 1
    if abs(views.z[INNOVATION]) < BODY_STDS and views.n[INNOVATION] > 32:
        square = views.z[INNOVATION] ** 2
        views.second += views.forecast_rate * (square - views.second)
        views.fourth += views.forecast_rate * (square**2 - views.fourth)
    for view in range(VIEW_COUNT):
        limit = np.float32(CLIP_STDS if view < LONG else CLIP_STDS / 2)  # As z is, for speed.
        z = min(max(views.z[view], -limit), limit)
        views.sum[view] += z
        views.squares[view] += np.float64(z) * z


@inline
def samples(views: Record, view: int) -> float:
    """How many independent values a view has learned."""
    return float(views.n[view] * views.rate[view] / (2 - views.rate[view]))


@inline
def heaviness(views: Record) -> float:
    """The innovations' kurtosis as a multiple of a normal law's, as far as it is significant.

    Spikes are left out, so that a fault which recurs cannot pass for heavy tails.
    """
    kurtosis = views.fourth / views.second**2 if views.second > 1e-6 else 3.0
    return float(max((kurtosis - 3 * math.sqrt(24 * views.forecast_rate)) / 3, 1.0))


@inline
def is_drifting(views: Record) -> bool:
    return bool(abs(views.z[SLOW]) > DRIFT_STDS and samples(views, SLOW) >= 4)


@rarely
def review(views: Record, reference: Record) -> None:
    """Take in the readings since the last review, and work out each view's σ."""
    for view in range(SHORT):
        views.rate[view] = 1.0
    views.rate[UNREST], views.rate[SHORT], views.rate[MEDIUM] = 1 / 12, 1 / 3, 1 / 12
    views.rate[LONG] = min(reference.gap / HOUR, 1 / 36) if reference.gap < HOUR else 1 / 24
    views.rate[SLOW] = min(reference.gap / (12 * HOUR), 1 / 96)
    memory = max(2 * reference.memory, 4 * reference.scale_memory)
    pace = DRIFT_PACE if is_drifting(views) else 1.0
    _follow_scale(views, reference)
    for view in range(VIEW_COUNT):
        if views.count:
            own_pace = pace if view == SLOW else pace**2
            _merge(views, view, max(memory, 48 / views.rate[view]), own_pace)
        variance = max(views.variance[view], _least_variance(views, reference, view))
        views.precision[view] = 1 / math.sqrt(variance)
    views.count, views.forecast_rate = 0.0, 1 / min(views.n[INNOVATION] + 8, memory)
    for own in (views.value, views.residual):
        own.carry = clip(own.product / own.square, 1.0) if own.square > 0 else 0.0


@inline
def change_level(views: Record, before: int, after: int, departed: bool) -> None:
    """Slow changes are followed at each level apart, since wear shows only while it runs."""
    for index, view in enumerate((LONG, SLOW)):
        views.by_level[before, index] = (
            views.before_departure[index] if departed else views.input[view]
        )
        views.input[view] = views.before_departure[index] = views.by_level[after, index]
    views.is_behind = True


@inline
def _follow_scale(views: Record, reference: Record) -> None:
    """A σ that shrinks as the seasons are learned leaves the steps as large as they were."""
    if reference.scale < 0.9 * views.scale and not reference.levels.in_force:
        grown = views.variance[INNOVATION] * (views.scale / reference.scale) ** 2
        most = min(views.variance[STEP] / reference.scale**2, 0.8)
        views.variance[INNOVATION] = max(views.variance[INNOVATION], min(grown, most))
        views.scale = reference.scale
    views.scale = max(views.scale, reference.scale)


@inline
def _follow_forecast(own: Record, value: float, rate: float) -> None:
    if rate:
        own.product += rate * (own.lag * (value - own.average) - own.product)
        own.square += rate * (own.lag**2 - own.square)
    own.average += (value - own.average) * (1 / RECENT_READINGS)
    own.lag = value - own.average


@inline
def _merge(views: Record, view: int, memory: float, pace: float) -> None:
    """Welford's update for a group of readings (Chan, Golub and LeVeque, 1979)."""
    std = 1 / views.precision[view]
    shift, square = views.sum[view] / views.count, views.squares[view] / views.count
    views.n[view] += views.count
    rate = pace * views.count / min(views.n[view], memory)
    views.mean[view] += rate * shift * std
    added = rate * (square - rate * shift**2) * std**2
    views.variance[view] = (1 - rate) * views.variance[view] + added
    views.sum[view] = views.squares[view] = 0.0


@inline
def _least_variance(views: Record, reference: Record, view: int) -> float:
    """For most views, what white noise would give."""
    if view < RESIDUAL:
        return float(reference.floor**2)
    if view == INNOVATION:
        return float(max(reference.floor / max(reference.scale, reference.floor), 0.01) ** 2)
    white = views.rate[view] / (2 - views.rate[view])
    if view == UNREST:
        return float(2 * white * (1 - MEAN_SIZE**2))
    # Growth that stalls leaves a small bias.
    return float(max(white, (0.25 if reference.trend.slope else LEAST_DRIFT_STD) ** 2))
