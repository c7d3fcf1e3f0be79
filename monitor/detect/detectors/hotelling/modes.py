"""A machine's operating modes, such as stopped, slow and fast, and how its channels follow them.

The modes are the routine levels of one channel, the lead. Each has an indicator, which is averaged
at six rates, and each channel is regressed on those features by recursive least squares. That gives
its value in each mode, and the lag with which it gets there.
"""

import math

from monitor.core.jit import Record, Records, inline, rarely
from monitor.detect.departure.record import DISPLACED
from monitor.detect.detectors.hotelling import covariance, steps
from monitor.detect.detectors.hotelling.layout import (
    ABSENT,
    DRIVEN,
    FEATURES,
    LAG_COUNT,
    MODE_COUNT,
    SEASONAL,
)
from monitor.detect.detectors.hotelling.steps import APART_STDS, LONGEST_PASSAGE
from monitor.detect.detectors.reference.levels import FEWEST_VISITS, FITS
from monitor.detect.detectors.reference.record import HOUR

LONGEST_LAG = 3 * HOUR
UNKNOWN = 1e4
"""The prior variance of a response, as a multiple of the noise's."""
SETTLING = 2
YOUNG_VISITS = 4
"""Until then a mode learns every value, since all channels share one `uncertainty`."""
RUN_LENGTH = 16.0
FAR = 0.25
"""In the choice of a mode, the most that one channel's error counts, as a share of its range."""


@inline
def count(group: Record) -> int:
    known = 0
    for number in range(MODE_COUNT):
        known += group.modes[number].known
    return known


@rarely
def elect(group: Record, channels: Records, number: int) -> None:
    """Make a channel the lead, and learn every response anew."""
    reference = channels[number].reference
    group.lead = number + 1
    group.switches = 0
    group.stay = group.passage = group.longest_passage = group.compared = group.led = 0.0
    group.lag_ratio = max(LONGEST_LAG / reference.gap, 32.0) ** (-1 / (LAG_COUNT - 1))
    for mode in range(MODE_COUNT):
        group.modes[mode].known = False
        _forget(group, channels, mode)
    review(group, channels)
    group.setting = _nearest(group, channels[number].steps.values[channels[number].steps.size - 1])[
        0
    ]
    for at in range(FEATURES):
        group.features[at] = at // LAG_COUNT == group.setting


@inline
def hand_over(group: Record, channels: Records, number: int) -> None:
    """Make a channel the lead of the same modes, at the values where it settles in each."""
    channel, group.lead = channels[number], number + 1
    for mode in range(MODE_COUNT):
        settled = channel.centre + channel.modes[mode].offset
        for lag in range(LAG_COUNT):
            settled += channel.response[mode * LAG_COUNT + lag]
        step = steps.nearest(channel.steps, settled)
        group.modes[mode].level, group.modes[mode].std = (
            channel.steps.means[step],
            channel.steps.stds[step],
        )


@rarely
def review(group: Record, channels: Records) -> bool:
    """Keep the modes in step with the lead's steps. Return whether there is a new one."""
    own, kept, is_new = channels[group.lead - 1].steps, 0, False
    for index in range(own.count):
        level, std = own.means[index], own.stds[index]
        number = _nearest(group, level)[0]
        mode = group.modes[number]
        if not mode.known or abs(level - mode.level) > APART_STDS * max(std, mode.std):
            for number in range(MODE_COUNT):
                mode = group.modes[number]
                if not mode.known:
                    break
            if mode.known:
                continue
            _forget(group, channels, number)
            is_new = True
        mode.known, mode.level, mode.std, kept = True, level, std, kept | 1 << number
    for number in range(MODE_COUNT if kept else 0):
        group.modes[number].known = kept >> number & 1
    return is_new


@rarely
def follow(group: Record, channels: Records, work: Record, rows: Records) -> None:
    """Find the record's mode, and what each channel's response predicts."""
    part = work.parts[group.lead - 1]
    mode, fits = group.setting, True
    if part.state != ABSENT:
        mode, fits = _nearest(group, rows[part.row].x)
    if group.has_modes and group.modes[mode].visits > FEWEST_VISITS:
        mode = _vote(group, channels, work, rows, mode)
    if mode != group.setting:
        group.setting, group.stay = mode, 0.0
        group.switches += 1
        group.modes[mode].visits += 1
    if group.has_modes and mode != group.mode:
        group.mode = mode
        for channel in channels:
            channel.is_behind = True
    group.stay += 1
    work.fits = fits
    _time_passage(group, work, fits, channels[group.lead - 1].reference.gap)
    _advance(group, work)
    for number in range(len(channels)):
        work.parts[number].driven = _predict(channels[number], group.features)


@rarely
def learn(group: Record, channels: Records, work: Record, rows: Records, memory: float) -> None:
    group.led, group.compared = group.led + 1, group.compared + 1
    gain, inverse = work.gain, 1 / (1 + work.leverage)
    for one in range(FEATURES):
        share = gain[one] * inverse
        for other in range(FEATURES):
            group.uncertainty[one, other] -= share * gain[other]
    group.uncertainty[group.setting * LAG_COUNT, group.setting * LAG_COUNT] += 1 / memory**2
    for number in range(len(channels)):
        channel, part = channels[number], work.parts[number]
        if part.state == ABSENT:
            continue
        error = rows[part.row].x - part.driven - channel.modes[group.mode].offset
        limit = 2 * max(channel.steps.range, channel.span) + 20 * part.std
        error = min(max(error, -limit), limit)
        is_settled = channel.kind == DRIVEN and group.modes[group.setting].visits > YOUNG_VISITS
        if is_settled and channel.departure.phase >= DISPLACED:
            error = 0.0
        elif is_settled and not work.is_passage and work.trust > 0.9:
            error += min(max(part.repaired - part.residual, -limit), limit)
        if not work.is_passage:
            channel.driven_error += abs(error) * math.sqrt(inverse)
            channel.own_error += min(abs(part.residual), limit)
            channel.flat_error += min(abs(rows[part.row].x - channel.average), limit)
        channel.average += min(max(rows[part.row].x - channel.average, -limit), limit) / min(
            group.led, memory
        )
        if work.leverage < 0.5:
            channel.lowest = min(channel.lowest, part.driven)
            channel.highest = max(channel.highest, part.driven)
        for feature in range(FEATURES):
            channel.response[feature] += gain[feature] * inverse * error


@inline
def is_driven(channel: Record) -> bool:
    """Whether the modes explain most of a channel, and about as much as its own levels do."""
    is_no_worse = channel.kind == SEASONAL or channel.driven_error <= 1.5 * channel.own_error
    return bool(2.5 * channel.driven_error < channel.flat_error and is_no_worse)


@inline
def _predict(channel: Record, features: Record) -> float:
    total = 0.0
    for feature in range(FEATURES):
        total += channel.response[feature] * features[feature]
    return float(channel.centre + total)


@inline
def _predict_next(group: Record, channel: Record, mode: int) -> float:
    """For the record at hand, if that is in `mode`."""
    expected, rate = _predict(channel, group.features) + channel.modes[mode].offset, 1.0
    for lag in range(LAG_COUNT):
        for other in range(MODE_COUNT):
            at = other * LAG_COUNT + lag
            expected += channel.response[at] * rate * ((other == mode) - group.features[at])
        rate *= group.lag_ratio
    return float(expected)


@rarely
def _nearest(group: Record, x: float) -> tuple[int, bool]:
    chosen, least = group.setting, math.inf
    for number in range(MODE_COUNT):
        if group.modes[number].known and abs(x - group.modes[number].level) < least:
            chosen, least = number, abs(x - group.modes[number].level)
    return chosen, (least / group.modes[chosen].std) ** 2 < FITS


@inline
def _vote(group: Record, channels: Records, work: Record, rows: Records, led: int) -> int:
    """The lead's mode, unless the others fit another far better: then the lead is at fault."""
    chosen, least = led, math.inf
    for turn in range(MODE_COUNT):
        mode, misfit = (led + turn) % MODE_COUNT, 0.0
        if turn and not (group.modes[mode].known and group.modes[mode].visits > FEWEST_VISITS):
            continue
        for number in range(len(channels)):
            channel, part = channels[number], work.parts[number]
            is_voter = channel.kind == DRIVEN and channel.span > 0 and number != group.lead - 1
            if is_voter and part.state != ABSENT:
                error = rows[part.row].x - _predict_next(group, channel, mode)
                misfit += min(abs(error) / channel.span, FAR)
        if not turn and misfit <= FAR:
            break
        if misfit < least:
            chosen, least = mode, misfit if turn else 0.4 * misfit
    return chosen


@inline
def _time_passage(group: Record, work: Record, fits: bool, gap: float) -> None:
    """A machine takes a while to change its mode. How long is learned from those that ended."""
    allowed = 2 * group.longest_passage
    longest = max(LONGEST_PASSAGE / gap, SETTLING)
    if not fits:
        group.passage += 1
    elif group.passage:
        if group.stay <= group.passage + 1:
            group.longest_passage = max(group.longest_passage, min(group.passage, longest))
        group.passage = 0.0
    # Other channels may coast for longer than the lead.
    settling = SETTLING + allowed + min(allowed, longest)
    work.is_passage = 0 < group.passage <= allowed or group.stay <= settling


@inline
def _advance(group: Record, work: Record) -> None:
    features, rate = group.features, 1.0
    for lag in range(LAG_COUNT):
        for mode in range(MODE_COUNT):
            at = mode * LAG_COUNT + lag
            features[at] += rate * ((mode == group.setting) - features[at])
            if features[at] < 1e-30:  # Subnormal numbers are slow.
                features[at] = 0.0
        rate *= group.lag_ratio
    for one in range(FEATURES):
        work.gain[one] = 0.0
    for one in range(FEATURES):
        for other in range(FEATURES):
            work.gain[other] += group.uncertainty[one, other] * features[one]
    leverage = 0.0
    for one in range(FEATURES):
        leverage += work.gain[one] * features[one]
    work.leverage = max(leverage, 0.0)
    # Errors come in runs, so a response is less certain than least squares would have it.
    if group.has_modes:
        work.trust = 1 / math.sqrt(1 + RUN_LENGTH * work.leverage)


@rarely
def _forget(group: Record, channels: Records, mode: int) -> None:
    if group.has_modes:
        covariance.restart(group, channels, mode)
    group.modes[mode].visits = 0.0
    for at in range(mode * LAG_COUNT, (mode + 1) * LAG_COUNT):
        for other in range(FEATURES):
            group.uncertainty[at, other] = group.uncertainty[other, at] = 0.0
        group.uncertainty[at, at] = UNKNOWN
        for channel in channels:
            channel.response[at] = 0.0
    for channel in channels:
        if group.has_modes:
            channel.modes[mode].offset = channel.modes[mode].former_offset = 0.0
