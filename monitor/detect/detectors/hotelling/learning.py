"""What a record teaches: the covariances and averages, the responses, and the references."""

import math

from monitor.core.batch import Floats
from monitor.core.jit import Record, Records, inline, rarely
from monitor.detect.detectors.hotelling import (
    covariance,
    jobs,
    kinds,
    modes,
    residuals,
    tails,
    views,
)
from monitor.detect.detectors.hotelling import sweep as sweeps
from monitor.detect.detectors.hotelling.covariance import CLIP_STDS, SMOOTHING
from monitor.detect.detectors.hotelling.layout import (
    ABSENT,
    COVARIANCE,
    HELD,
    JUDGED,
    LEVEL,
    MODE_COUNT,
    SHIFT,
    SLOW,
    SUDDEN,
    VIEW_COUNT,
)
from monitor.detect.detectors.hotelling.quantiles import SHIFTED_PACE
from monitor.detect.detectors.window import OUTLIER_MADS, WINDOW

REVIEW_EVERY = 16
DRIFT = 2.5**2
DRIFT_PACE = 0.2
FROZEN_STDS = 3.0
WILD_RUNS = 3
RELEARN_PER_CHANNEL = 16


@rarely
def learn(
    group: Record,
    channels: Records,
    matrices: Floats,
    work: Record,
    rows: Records,
    profile: Record,
    quantiles: Records,
) -> None:
    mode, memory = group.modes[group.mode], profile.memory
    reference, rate = channels[0].reference, 0.0
    if work.is_learning and not (work.is_passage and group.has_modes):
        mode.n, mode.slow_n = mode.n + 1, mode.slow_n + 1
        # Early records count for less, since their residuals came from a poorer reference.
        rate = 1 / min((mode.n + 1) / 2, max(reference.scale_memory, memory))
        mode.weight = (1 - rate) ** 2 * mode.weight + rate**2
        size = len(channels)
        mode.stale |= mode.n < 8 * size + 64 or mode.n % max(REVIEW_EVERY, 2 * size) == 0
    if work.is_warm:
        if rate:
            longest = 2 * max(reference.memory, memory)
            _learn_covariances(group, channels, matrices, work, quantiles, rate, longest)
        _follow_averages(group, channels, work, profile.frozen, rate)
    elif rate:
        _learn_unscored(group, channels, matrices, work, rate)
    if not work.is_learning:
        return

    for each in range(MODE_COUNT):
        group.modes[each].seconds += rows[work.first].elapsed
    if work.is_warm:
        views.note_tails(channels, work)
    if group.lead and (work.fits or work.is_passage):
        modes.learn(group, channels, work, rows, max(reference.memory, memory))
    for number in range(len(channels)):
        channel, part = channels[number], work.parts[number]
        if part.state != ABSENT:
            part.repaired = part.repaired if work.is_warm or rate else 0.0
            is_drifting = work.is_warm and _is_drifting(channel, work, number)
            variance = jobs.unlearned_variance(channel, part, group.mode)
            if variance > 0:
                covariance.relearn(group, channel, variance)
                # That guess is soon forgotten only if the mode is taken to be young.
                mode.n = min(mode.n, RELEARN_PER_CHANNEL * (len(channels) + 4))
            residuals.learn(channel, part, rows[part.row], DRIFT_PACE if is_drifting else 1.0)
    for number in range(len(channels)):
        part = work.parts[number]
        if part.state != ABSENT and int(channels[number].reference.age) % REVIEW_EVERY == 0:
            residuals.review(group, channels, number, rows[part.row].gap, memory)
    if group.records % tails.FADE_EVERY == 0:
        _fade(group, channels, tails.fading(group.records, rows[work.first].gap))
    kinds.review(group, channels, work, rows, memory)


@inline
def _is_drifting(channel: Record, work: Record, number: int) -> bool:
    limit = DRIFT * tails.factor(channel.tails[SLOW])
    return bool(work.is_slow_known and sweeps.contribution(work.views[SLOW], number) > limit)


@inline
def _learn_covariances(
    group: Record,
    channels: Records,
    matrices: Floats,
    work: Record,
    quantiles: Records,
    rate: float,
    longest: float,
) -> None:
    """A fault that creeps in would widen them and so hide itself, and is learned slowly."""
    points, is_drifting = quantiles[work.count], False
    for number in range(len(channels)):
        is_judged = work.parts[number].state == JUDGED
        is_drifting |= is_judged and _is_drifting(channels[number], work, number)
    slow_rate = 1 / min((group.modes[group.mode].slow_n + 2) / 3, longest)
    for view in range(VIEW_COUNT):
        own_rate, kept = slow_rate if view == SLOW else rate, 1.0
        if not work.is_fitting:
            own_rate *= DRIFT_PACE**2 if view == SLOW and is_drifting else 1.0
            own_rate *= SHIFTED_PACE if view != SUDDEN and work.fresh[SHIFT] > points.shifted else 1
            kept = points.kept if view == SHIFT else 1.0
        gate = points.usual * tails.factor(group.tails[view])
        matrix = matrices[view, COVARIANCE]
        covariance.learn_scored(channels, work, view, matrix, own_rate, gate, kept)


@inline
def _follow_averages(
    group: Record, channels: Records, work: Record, frozen: bool, rate: float
) -> None:
    """Even a frozen model does: they are its input, not its knowledge."""
    level, n = work.views[LEVEL], group.modes[group.mode].n
    for number in range(len(channels)):
        channel, part = channels[number], work.parts[number]
        own = channel.modes[group.mode]
        # A faint departure that has outlasted all that came before it may be a start-up drift.
        is_faint = abs(own.displacement) < CLIP_STDS * sweeps.std(level, number)
        is_doubtful = is_faint and 2 * channel.departure.length > n and not work.is_slow_known
        is_followed = part.state == HELD and is_doubtful and not frozen
        if covariance.is_imputed(channel, part) and level.is_out[number] and not is_followed:
            value = sweeps.predicted(level, number)
        else:
            value = covariance.repaired(channel, part, level, number, LEVEL)
            if part.state == JUDGED and not channel.is_behind:
                _learn_lag(own, value, rate, level.scale[number])
        part.repaired = own.slow + value
        own.slow += value / min(work.span, n)
        if frozen:
            limit = FROZEN_STDS * (own.scale[LEVEL] + own.scale[SLOW])
            own.slow = min(max(own.slow, -limit), limit)
        if part.state < HELD:
            own.smoothed += SMOOTHING * (value - own.smoothed)
        else:
            own.lagged = part.residual - own.slow
        channel.is_behind = part.state < HELD


@rarely
def _learn_unscored(
    group: Record, channels: Records, matrices: Floats, work: Record, rate: float
) -> None:
    """During a warm-up, a missing or wild value is taken to be the channel's last one."""
    for number in range(len(channels)):
        channel, part = channels[number], work.parts[number]
        own = channel.modes[group.mode]
        if abs(part.residual - own.slow) > OUTLIER_MADS * part.std + channel.span:
            # A channel that keeps leaving its value is discrete, not faulty.
            channel.wild = min(channel.wild + (not channel.is_behind), WILD_RUNS + 1)
            part.state = min(part.state, HELD if channel.wild <= WILD_RUNS else JUDGED)
        channel.is_behind = part.state != JUDGED
        if part.state != JUDGED:
            part.residual = own.slow + own.lagged
        part.repaired, deviation = part.residual, part.residual - own.slow
        own.smoothed += SMOOTHING * (deviation - own.smoothed)
        for view in range(VIEW_COUNT):
            work.views[view].column[number] = views.input_of(own, part, view)
        _learn_lag(own, deviation, rate, math.inf)
        own.slow += deviation / min(work.span, group.modes[group.mode].n + WINDOW)
        own.lagged = part.residual - own.slow
    for view in range(VIEW_COUNT):
        covariance.welford_update(matrices[view, COVARIANCE], work.views[view].column, rate)


@inline
def _learn_lag(own: Record, deviation: float, rate: float, scale: float) -> None:
    lagged = min(max(own.lagged, -CLIP_STDS * scale), CLIP_STDS * scale)
    own.n += rate > 0
    own.lag_product += rate * (lagged * deviation - own.lag_product)
    own.lag_square += rate * ((lagged**2 + deviation**2) / 2 - own.lag_square)


@inline
def _fade(group: Record, channels: Records, share: float) -> None:
    tails.fade(group.overall, share)
    tails.fade(group.breadth, share)
    for view in range(VIEW_COUNT):
        tails.fade(group.tails[view], share)
    for channel in channels:
        channel.blip *= share
        for view in range(VIEW_COUNT):
            tails.fade(channel.tails[view], share)
