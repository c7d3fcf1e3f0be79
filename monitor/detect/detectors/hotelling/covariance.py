"""Each view's covariance matrix, by Welford's method, and the precision matrix made from it."""

import math

from monitor.core.batch import Floats
from monitor.core.jit import Record, Records, inline, rarely
from monitor.detect.departure.record import DISPLACED
from monitor.detect.detectors.hotelling import sweep as sweeps
from monitor.detect.detectors.hotelling import tails
from monitor.detect.detectors.hotelling.layout import (
    COVARIANCE,
    HELD,
    LEVEL,
    MODE_COUNT,
    PRECISION,
    SHIFT,
    SLOW,
    SUDDEN,
    VIEW_COUNT,
)
from monitor.detect.detectors.reference.resolution import ROUNDING
from monitor.detect.detectors.window import WINDOW

WARM_UP, WARM_UP_PER_CHANNEL = 30, 5
CLIP_STDS = 4.0
SMOOTHING = 1 / 8
MOST_PERSISTENCE = 0.9999
MOST_UNSEEN = 10.0
FEW_CHANNELS = 8
AVERAGED_ROUNDING = 0.01
SEASON_ERROR, RESPONSE_ERROR = 0.02, 0.002
"""As shares of the season's size, and of the range of the modes."""


@inline
def is_warm(mode: Record, size: int) -> bool:
    """The references take the first records of the warm-up."""
    return bool(mode.n >= WARM_UP - WINDOW + WARM_UP_PER_CHANNEL * size)


@inline
def persistence(own: Record) -> float:
    """The lag-1 autocorrelation of a channel's deviations."""
    if own.lag_square <= 0:
        return 0.0
    return float(min(max(own.lag_product / own.lag_square, 0.0), MOST_PERSISTENCE))


@rarely
def restart(group: Record, channels: Records, mode: int) -> None:
    """The next record replaces the mode's matrices, since it is learned at a rate of 1."""
    own = group.modes[mode]
    own.n = own.slow_n = own.weight = own.seconds = 0.0
    for channel in channels:
        kept = channel.modes[mode]
        kept.new_variance, channel.wild = 0.0, 0
        kept.n = kept.slow = kept.smoothed = kept.lagged = kept.lag_product = kept.lag_square = 0.0


@rarely
def restart_all(group: Record, channels: Records) -> None:
    for mode in range(MODE_COUNT):
        restart(group, channels, mode)


@rarely
def relearn(group: Record, channel: Record, variance: float) -> None:
    """Have one channel's covariances start again, while the others go on being judged."""
    for mode in range(MODE_COUNT):
        channel.modes[mode].new_variance, group.modes[mode].stale = variance, True


@inline
def is_imputed(channel: Record, part: Record) -> bool:
    return bool(part.state < HELD or channel.departure.phase >= DISPLACED)


@inline
def repaired(channel: Record, part: Record, sweep: Record, number: int, view: int) -> float:
    """A channel's input, drawn in to what the others predict if it is far from that."""
    if not sweep.is_out[number]:
        return float(sweep.z[number] * sweep.scale[number])
    limit = CLIP_STDS * sweeps.std(sweep, number) * math.sqrt(tails.factor(channel.tails[view]))
    error = min(max(sweeps.error(sweep, number), -limit), limit)
    return sweeps.predicted(sweep, number) + error


@rarely
def learn_scored(
    channels: Records,
    work: Record,
    view: int,
    matrix: Floats,
    rate: float,
    gate: float,
    kept: float,
) -> None:
    """A channel with no usable value counts by its expectation, as in the EM algorithm.

    A record counts as if its T² were at most `gate`. See `QUANTILES` for `kept`.
    """
    sweep, size = work.views[view], len(channels)
    shrink = math.sqrt(min(gate / work.rest[view], 1.0))
    for one in range(size):
        channel, part = channels[one], work.parts[one]
        sweep.raw[one] = math.sqrt(matrix[one, one])
        if is_imputed(channel, part) and sweep.is_out[one]:
            # In the σ that was learned, or the room that `invert` adds would compound.
            z = sweeps.predicted(sweep, one) / sweep.scale[one]
            sweep.column[one] = shrink * z * sweep.raw[one]
        else:
            sweep.column[one] = shrink * repaired(channel, part, sweep, one, view) / math.sqrt(kept)
    welford_update(matrix, sweep.column, rate)
    for one in range(size):
        if sweep.is_out[one] and is_imputed(channels[one], work.parts[one]):
            for other in range(size):
                if sweep.is_out[other] and is_imputed(channels[other], work.parts[other]):
                    unknown = -sweep.matrix[one, other] * sweep.raw[one] * sweep.raw[other]
                    matrix[one, other] += rate * unknown


@rarely
def welford_update(matrix: Floats, deviations: Floats, rate: float) -> None:
    for one in range(len(matrix)):
        weighted = rate * deviations[one]
        for other in range(len(matrix)):
            matrix[one, other] = (1 - rate) * matrix[one, other] + weighted * deviations[other]


@rarely
def invert(group: Record, channels: Records, matrices: Floats, work: Record) -> None:
    """Work out the present mode's precision matrices."""
    size, mode = len(channels), group.modes[group.mode]
    mode.stale = False
    for one in range(size):
        own = channels[one].modes[group.mode]
        if own.new_variance:
            _detach(own, matrices, one)
    # A slow average has had few independent values, so it is given more room.
    few = min(work.span * max(mode.weight, 1 / (mode.slow_n + 1)), 3.0)
    for view in range(VIEW_COUNT):
        sweep = work.views[view]
        wider, borrowed, source = 1.0, 0.0, LEVEL
        if view == SLOW:
            wider, borrowed, source = 1 + 2 * few, few + 0.1, SHIFT
        elif view == SHIFT:  # Many channels have relations that are tight only by chance.
            borrowed = max(size - FEW_CHANNELS, 0) * mode.weight
        for one in range(size):
            for other in range(size):
                sweep.matrix[one, other] = (
                    wider * matrices[view, COVARIANCE, one, other]
                    + borrowed * matrices[source, COVARIANCE, one, other]
                )
            own = channels[one].modes[group.mode]
            variance = sweep.matrix[one, one] * (1 + sweeps.RIDGE)
            if view == SLOW:
                variance += few**2 * matrices[SLOW, COVARIANCE, one, one]
            elif view != SUDDEN and not work.is_slow_known:
                unseen = _unseen_wander(own, mode.weight, work.span)
                variance += unseen * matrices[SHIFT, COVARIANCE, one, one]
            sweep.matrix[one, one] = variance + _floor(group, channels[one], view)
            own.scale[view] = sweep.scale[one] = math.sqrt(sweep.matrix[one, one])
            sweep.pull[one] = 0.0
        for one in range(size):
            for other in range(size):
                sweep.matrix[one, other] /= sweep.scale[one] * sweep.scale[other]
        sweep.size = size
        for one in range(size):
            sweeps.take_out(sweep, one)
        for one in range(size):
            for other in range(size):
                matrices[view, PRECISION, one, other] = -sweep.matrix[one, other]


@inline
def _detach(own: Record, matrices: Floats, number: int) -> None:
    """Forget how one channel goes with the others."""
    for view in range(VIEW_COUNT):
        matrix = matrices[view, COVARIANCE]
        for other in range(len(matrix)):
            matrix[number, other] = matrix[other, number] = 0.0
        matrix[number, number] = own.new_variance
    own.slow = own.smoothed = own.lagged = own.lag_product = own.lag_square = 0.0
    own.new_variance = 0.0


@inline
def _unseen_wander(own: Record, weight: float, span: float) -> float:
    """A sluggish channel shows little of its range in a short history. As a share of that."""
    carried = persistence(own)
    unseen = min(weight * carried**4 / (1 - carried) ** 2, min(2 * span * weight, 1.0) ** 2)
    return MOST_UNSEEN * unseen


@inline
def _floor(group: Record, channel: Record, view: int) -> float:
    reference = channel.reference
    unknown = 2 * reference.scale / (4 + channel.modes[group.mode].n)
    # A reference's floor is mostly for values that repeat. The rest would blur a tight relation.
    rounding = reference.floor**2 * reference.repeats
    rounding *= AVERAGED_ROUNDING if view in (SLOW, SHIFT) else 1.0
    misfit = SEASON_ERROR**2 * channel.seasonality + (RESPONSE_ERROR * channel.span) ** 2
    # Where dozens of spikes have come from one channel or another, two make a channel's routine.
    blips = (channel.blip / CLIP_STDS) ** 2 if tails.routine(group.overall) > 1 else 0.0
    least = (ROUNDING * (abs(reference.origin) + abs(channel.centre))) ** 2
    return float(max(unknown**2 + rounding + misfit + blips + least, 1e-300))
