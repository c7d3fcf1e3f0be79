"""What each channel is set against, and which one leads.

A channel begins `SEASONAL`, and is `STEPPED` while it has routine steps. The one with the most
steps leads on trial. If its modes turn out to explain a third of the channels, those are `DRIVEN`,
and each mode gets covariances of its own.
"""

import math

from monitor.core.jit import Record, Records, inline, rarely
from monitor.detect.departure.record import DISPLACED, NORMAL
from monitor.detect.departure.recovery import MEAN_SIZE
from monitor.detect.detectors.hotelling import covariance, modes, residuals, steps, tails, timetable
from monitor.detect.detectors.hotelling.layout import (
    ABSENT,
    DRIVEN,
    MODE_COUNT,
    SEASONAL,
    STEPPED,
    VIEW_COUNT,
)
from monitor.detect.detectors.window import WINDOW

FIRST_SWITCHES, LAST_TRIAL, REVIEW_SWITCHES = 4, 16, 64
LEAST_DRIVEN = 1 / 3


@rarely
def review(group: Record, channels: Records, work: Record, rows: Records, memory: float) -> None:
    """Take in a record that has been learned."""
    has_found = False
    for number in range(len(channels)):
        channel, part = channels[number], work.parts[number]
        if part.state != ABSENT:
            steps.note(channel.steps, rows[part.row].x, channel.reference.gap)
            if steps.is_due(channel.steps, channel.readings):
                has_found |= _sample(group, channel, work, rows[part.row].x)
            channel.readings += 1
    if group.has_modes and channels[group.lead - 1].departure.phase == DISPLACED:
        _replace_faulty_lead(group, channels)
    if has_found:
        _elect(group, channels, memory)
    switches = group.switches
    is_due = switches & (switches - 1) == 0 or switches % REVIEW_SWITCHES == 0
    if group.lead and group.stay == 1 and switches > 1 and is_due:
        _compare(group, channels, memory)


@inline
def _sample(group: Record, channel: Record, work: Record, x: float) -> bool:
    own, reference = channel.steps, channel.reference
    # Until a machine's steps are known, one departure may span many of them.
    is_fault = channel.departure.phase != NORMAL and channel.kind != SEASONAL
    episode = 1 + channel.departed % 255 if is_fault else 0
    if not steps.sample(own, x - channel.modes[group.mode].offset, episode, reference.gap):
        return False
    if channel.kind != DRIVEN:
        own.floor = reference.floor
    steps.find(own, work, own.floor)
    if channel.kind != DRIVEN and (channel.kind == STEPPED) != (own.count > 0):
        std = steps.widest(own) if own.count else reference.scale
        _change(group, channel, STEPPED if own.count else SEASONAL, std)
    if channel.kind != DRIVEN:
        channel.span = steps.span(own)
    return True


@inline
def _elect(group: Record, channels: Records, memory: float) -> None:
    known = 0
    if group.lead:
        if modes.review(group, channels):
            for channel in channels:
                _accept(group, channel)
        known = modes.count(group)
    chosen, best = -1, 0.0
    if group.lead:  # A lead is replaced only by one with more steps, or far sharper ones.
        best = known + _sharpness(channels[group.lead - 1].steps) + 0.15
    for number in range(len(channels)):
        own = channels[number].steps
        merit = own.count + _sharpness(own)
        is_sound = not group.has_modes or channels[number].departure.phase == NORMAL
        is_untried = own.count > channels[number].led_in_vain and number != group.lead - 1
        if is_sound and is_untried and merit > best:
            chosen, best = number, merit
    if chosen >= 0 and _can_take_over(group, channels[chosen]):
        modes.hand_over(group, channels, chosen)
    elif chosen >= 0:
        _drop_modes(group, channels, memory)
        modes.elect(group, channels, chosen)


@inline
def _replace_faulty_lead(group: Record, channels: Records) -> None:
    chosen, best = -1, -1.0
    for number in range(len(channels)):
        if _can_take_over(group, channels[number]) and _sharpness(channels[number].steps) > best:
            chosen, best = number, _sharpness(channels[number].steps)
    if chosen >= 0:
        modes.hand_over(group, channels, chosen)


@inline
def _can_take_over(group: Record, channel: Record) -> bool:
    is_sound = channel.kind == DRIVEN and channel.departure.phase == NORMAL
    return bool(is_sound and channel.steps.count == modes.count(group))


@inline
def _sharpness(own: Record) -> float:
    """From 0 to 0.75. A current shows a change of mode sooner than a temperature does."""
    if not own.count:
        return 0.75
    span = steps.span(own)
    return float(0.75 * max(min(own.jump, span) - steps.widest(own), 0.0) / span)


@inline
def _compare(group: Record, channels: Records, memory: float) -> None:
    """After 4, 8, 16… changes of mode, see which channels the modes drive."""
    if not channels[group.lead - 1].steps.count:  # It moves between the modes, but not in steps.
        _drop_modes(group, channels, memory)
        return
    count = 0
    for channel in channels:
        count += channel.kind == DRIVEN or modes.is_driven(channel)
    is_due = group.switches >= FIRST_SWITCHES
    for number in range(MODE_COUNT):
        mode = group.modes[number]
        is_due &= mode.visits > 1 or not mode.known or group.switches >= LAST_TRIAL
    is_new = is_due and not group.has_modes and count >= max(2, LEAST_DRIVEN * len(channels))
    group.has_modes |= is_new
    for channel in channels:
        if is_due and group.has_modes and channel.kind != DRIVEN and modes.is_driven(channel):
            std = channel.driven_error / group.compared / MEAN_SIZE
            _change(group, channel, DRIVEN, std)
            residuals.start_reference(channel, WINDOW, 0.0, std, 0.0, memory)
        if channel.kind == DRIVEN:
            channel.flat_error /= max(group.compared, 1)
            channel.span = max(channel.highest - channel.lowest, channel.flat_error)
        _clear_errors(channel)
    group.compared = 0.0
    if is_new:
        covariance.restart_all(group, channels)
        tails.clear(group.overall)
        tails.clear(group.breadth)
        for channel in channels:
            channel.departure.former_for = 0.0
    elif not group.has_modes and group.switches >= LAST_TRIAL:
        channels[group.lead - 1].led_in_vain, group.lead = modes.count(group), 0


@inline
def _drop_modes(group: Record, channels: Records, memory: float) -> None:
    for channel in channels:
        if channel.kind == DRIVEN:
            std = channel.span / 2
            residuals.start_reference(channel, WINDOW, channel.average, std, 0.0, memory)
            _change(group, channel, STEPPED if channel.steps.count else SEASONAL, std)
        channel.centre = channel.average = channel.reference.origin + channel.reference.mean
        _clear_errors(channel)
    if group.has_modes:
        covariance.restart_all(group, channels)
    group.has_modes, group.lead = False, 0
    group.has_accepted |= group.timetable.departure.phase != NORMAL
    timetable.clear(group.timetable)


@inline
def _clear_errors(channel: Record) -> None:
    channel.own_error = channel.driven_error = channel.flat_error = 0.0
    channel.lowest, channel.highest = math.inf, -math.inf


@rarely
def _change(group: Record, channel: Record, kind: int, std: float) -> None:
    """Residuals of a new kind have little in common with the old ones."""
    _accept(group, channel)
    channel.kind, channel.departure.former_for = kind, 0.0
    channel.span = steps.span(channel.steps) if kind == STEPPED else 0.0
    for view in range(VIEW_COUNT):
        tails.clear(channel.tails[view])
    covariance.relearn(group, channel, std**2)


@inline
def _accept(group: Record, channel: Record) -> None:
    """End a departure that a new routine may explain. If it does not, another will begin."""
    group.has_accepted |= channel.departure.phase != NORMAL
    channel.departure.phase = NORMAL
