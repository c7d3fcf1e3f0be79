"""Welford's method for a mean vector and its covariances, with a robust start."""

import math

from monitor.core.jit import Record, Records, inline, rarely
from monitor.detect.detectors.normal import ROUNDING, WARM_UP
from monitor.detect.detectors.window import OUTLIER_MADS, WINDOW, median_and_mad

WARM_UP_PER_CHANNEL = 5
NEAR = 3.0
DEPARTURES = 3


@inline
def is_warm(group: Record, channels: Records) -> bool:
    active = 0
    for number in range(group.size):
        active += channels[group.members[number]].active > 0
    return bool(group.age >= WARM_UP + WARM_UP_PER_CHANNEL * active)


@inline
def take_value(group: Record, channel: Record, number: int, x: float, brief: bool) -> None:
    """Note a channel's value. `brief` says that no lasting shift is under way."""
    if not channel.active:
        channel.active, channel.last, channel.before, group.age = 1, x, x, 0
    change, channel.last = abs(x - channel.last), x
    if change <= ROUNDING * abs(x):
        return
    # The resolution is learned as in `normal.score_and_learn`.
    if 2 * change < channel.step:
        channel.step = 0.0
    near = abs(x - channel.mean) <= NEAR * math.sqrt(channel.covariance[number])
    if brief and near and (channel.step == 0 or change < channel.step):
        channel.step = change


@rarely
def learn_unscored(group: Record, channels: Records, present: Records, memory: float) -> None:
    """Learn a record of the warm-up or of a fit, unless it holds a gross outlier."""
    if group.age == 0:
        _restart(group, channels)
    for number in range(group.size):
        channel = channels[group.members[number]]
        channel.window[group.age % WINDOW] = channel.last
    group.age += 1
    if group.age > WINDOW and _is_gross(group, channels):
        for number in range(group.size):
            channel = channels[group.members[number]]
            channel.last = channel.before
    else:
        welford_update(group, channels, present, memory)
    if group.age == WINDOW and _has_outliers(group, channels):
        _restart(group, channels)
        for number in range(group.size):
            channel = channels[group.members[number]]
            channel.last = channel.before = channel.mean = median_and_mad(channel.window)[0]


@rarely
def welford_update(group: Record, channels: Records, present: Records, memory: float) -> None:
    group.n += 1
    rate = 1 / min(group.n, memory)
    group.weight = (1 - rate) ** 2 * group.weight + rate**2
    for number in range(group.size):
        one = channels[group.members[number]]
        for earlier in range(number + 1):
            other = channels[group.members[earlier]]
            product = (one.last - one.mean) * (other.last - other.mean)
            one.covariance[earlier] = (1 - rate) * (one.covariance[earlier] + rate * product)
            changes = (one.last - one.before) * (other.last - other.before)
            one.change_covariance[earlier] += rate * (changes - one.change_covariance[earlier])
    for number in range(group.size):
        channel = channels[group.members[number]]
        channel.mean += rate * (channel.last - channel.mean)
        channel.share *= 1 - rate
    for index in range(len(present)):
        channels[present[index].place].share += rate


@inline
def follow_mean(group: Record, channels: Records, present: Records, memory: float) -> None:
    for part in present:
        channels[part.place].mean += part.deviation / min(group.n, memory)


@inline
def _restart(group: Record, channels: Records) -> None:
    group.n = group.weight = group.smoothed = 0.0
    for number in range(group.size):
        channel = channels[group.members[number]]
        channel.mean = channel.before = channel.last
        channel.lagged = channel.smoothed = channel.departures = 0.0
        for other in range(group.size):
            channel.covariance[other] = channel.change_covariance[other] = 0.0


@inline
def _has_outliers(group: Record, channels: Records) -> bool:
    for number in range(group.size):
        window = channels[group.members[number]].window
        median, mad = median_and_mad(window)
        for x in window:
            if abs(x - median) > OUTLIER_MADS * mad:
                return True
    return False


@inline
def _is_gross(group: Record, channels: Records) -> bool:
    """Far from both the model and the latest records, so that a level that stays is learned."""
    for number in range(group.size):
        channel = channels[group.members[number]]
        spread = max(math.sqrt(channel.covariance[number]), channel.step)
        if abs(channel.last - channel.mean) > OUTLIER_MADS * spread:
            median, mad = median_and_mad(channel.window)
            # A channel that rests on one value and keeps leaving it is discrete, not faulty.
            channel.departures += mad == 0
            if abs(channel.last - median) > OUTLIER_MADS * mad and channel.departures <= DEPARTURES:
                return True
    return False
