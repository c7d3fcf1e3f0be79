"""Which channels are at fault, and their departures.

Each channel at fault has a departure of its own, from what the sound channels predict of it. So the
state machine sees a real value: a dead channel is dead, and a former level is one that it had.
"""

import math

from monitor.core.jit import Record, Records, inline, rarely
from monitor.detect.departure import former, machine
from monitor.detect.departure.record import (
    NORMAL,
    RETURNING,
    Baseline,
    Onset,
    is_away,
    single_onset,
)
from monitor.detect.detectors.hotelling import covariance, residuals, tails, views
from monitor.detect.detectors.hotelling import sweep as sweeps
from monitor.detect.detectors.hotelling.covariance import SMOOTHING
from monitor.detect.detectors.hotelling.layout import (
    EXCUSED,
    JUDGED,
    LEVEL,
    MODE_COUNT,
    SHIFT,
    SLOW,
    SUDDEN,
    VIEW_COUNT,
)
from monitor.detect.detectors.reference import model as references
from monitor.detect.records import ACCEPTED, RECOVERED, RETURNED, UNCHANGED

AT_FAULT = 3.0**2
WIDENING = 1 / 8
"""The power of its tail's factor by which a spiky channel's normal range is wider."""
CONSTANT = 0.9
NEW_SPREAD = 1.5
"""A new normal whose noise has grown by this factor has relations of its own to learn."""


@rarely
def blame(group: Record, channels: Records, work: Record, quantiles: Records) -> None:
    """Take channels out of the record's view until the rest are calm, and `suspect` some."""
    sweep, room = (
        work.views[work.farthest],
        tails.factor(group.tails[work.farthest]) * work.tolerance,
    )
    while True:
        rest, count = sweeps.remainder(sweep)
        if not (count and rest > quantiles[count].calm * room):
            break
        sweeps.take_out(sweep, views.largest_term(sweep)[0])
    for number in range(len(channels) if work.is_broad else 0):
        if not sweep.is_out[number] and sweep.z[number] ** 2 > views.FAR:
            sweeps.take_out(sweep, number)
    suspect(channels, work)


@rarely
def suspect(channels: Records, work: Record) -> None:
    """Those that stand out, or else the farthest. They no longer explain any other."""
    largest = 0.0
    for number in range(len(channels)):
        largest = max(largest, evidence(channels, work, number))
    for number in range(len(channels)):
        own = evidence(channels, work, number)
        work.parts[number].is_suspect = own > 0 and own >= min(AT_FAULT * work.tolerance, largest)
        for view in range(VIEW_COUNT):
            sweep = work.views[view]
            if work.parts[number].is_suspect and not sweep.is_out[number]:
                sweeps.take_out(sweep, number)


@rarely
def evidence(channels: Records, work: Record, number: int) -> float:
    channel = channels[number]
    if work.parts[number].state != JUDGED or (work.farthest == SUDDEN and channel.is_behind):
        return 0.0
    return views.term(channel, work, number, work.farthest)


@rarely
def follow(
    group: Record,
    channels: Records,
    work: Record,
    number: int,
    row: Record,
    series: Record,
    profile: Record,
) -> int:
    """Take a record into one channel's departure, and return what changed."""
    channel, part = channels[number], work.parts[number]
    departure, own = channel.departure, channel.modes[group.mode]
    was_normal = departure.phase == NORMAL
    onset, baseline = _describe(channel, own, work, number, row.x)
    square = ((row.x - baseline.expected) / baseline.std) ** 2
    is_far = square > work.limit * tails.factor(channel.tails[LEVEL])
    unusual = part.is_suspect or (is_far and not was_normal)
    if not was_normal and not own.is_faulty:
        # A fault that shows while a pump runs is not over because the pump has stopped.
        is_shown = views.term(channel, work, number, SHIFT) > work.limit and not departure.gradual
        if not (unusual or is_shown) or departure.phase == RETURNING:
            return UNCHANGED
    for mode in range(MODE_COUNT if was_normal else 0):
        channel.modes[mode].is_faulty = False
    own.is_faulty = True
    step = sweeps.error(work.views[LEVEL], number) - own.displacement
    own.displacement += step / min(work.span, departure.length + 1)
    if group.has_modes:
        departure.former_offset, departure.former_gain = own.former_offset, 1.0

    sudden = views.term(channel, work, number, SUDDEN) > work.limit and not channel.is_behind
    kept = row.score, row.threshold
    row.score, row.threshold = 1.0 if unusual else 0.0, 0.5
    change = machine.follow(departure, row, series, profile, baseline, onset, sudden)
    row.score, row.threshold = kept
    row.shifted = is_away(departure)
    if was_normal:
        channel.departed, own.displacement = channel.reference.seasons.slot, 0.0
    if change in (RECOVERED, ACCEPTED, RETURNED):
        _end(channel, group.mode, work, number, change)
    if change in (ACCEPTED, RETURNED):
        work.parts[number].state, work.has_moved = EXCUSED, True
        _move(group, channels, channel, change, row.gap, profile.memory)
    return change


@inline
def _describe(
    channel: Record, own: Record, work: Record, number: int, x: float
) -> tuple[Onset, Baseline]:
    is_new, is_suspect = channel.departure.phase == NORMAL, work.parts[number].is_suspect
    if is_new:
        marginal = math.sqrt(work.parts[number].wander)
        channel.wander = min(sweeps.std(work.views[SLOW], number), marginal)
    if is_new and is_suspect and _has_crept(channel, work, number):
        return _gradual_start(channel, own, work, number, x)
    baseline = _baseline(channel, work, number, x, is_new)
    if work.farthest == SHIFT and is_suspect:
        shift = sweeps.error(work.views[SHIFT], number) / baseline.std
        return Onset(1 if shift > 0 else -1, abs(shift), 1 / SMOOTHING, False, False), baseline
    return single_onset(x, baseline), baseline


@inline
def _has_crept(channel: Record, work: Record, number: int) -> bool:
    slow, shift = work.views[SLOW], work.views[SHIFT]
    if work.farthest == SLOW:
        return True
    is_far = views.term(channel, work, number, SLOW) > AT_FAULT
    most = sweeps.error(slow, number) / sweeps.error(shift, number) > 0.5
    return bool(work.farthest == SHIFT and work.is_slow_known and is_far and most)


@inline
def _gradual_start(
    channel: Record, own: Record, work: Record, number: int, x: float
) -> tuple[Onset, Baseline]:
    """What has crept into the slow average is part of the fault."""
    crept = sweeps.error(work.views[SLOW], number)
    own.slow -= crept
    own.smoothed += crept
    channel.departure.gradual, channel.wander = True, sweeps.std(work.views[SLOW], number)
    baseline = _baseline(channel, work, number, x - crept, False)
    return Onset(
        1 if crept > 0 else -1, abs(crept) / baseline.std, work.span, False, True
    ), baseline


@rarely
def _baseline(channel: Record, work: Record, number: int, x: float, is_new: bool) -> Baseline:
    slow = 0.0 if is_new else views.wander(channel, work)
    std = math.hypot(sweeps.std(work.views[LEVEL], number), slow) / work.trust
    widening = (tails.factor(channel.tails[LEVEL]) * work.tolerance) ** WIDENING
    # As shares of the variance: what lasts for hours, and for some records.
    lasting = (slow / std) ** 2
    smooth = min((sweeps.std(work.views[SHIFT], number) / std) ** 2, 1 - lasting)
    stds = (
        math.sqrt(0.2 + 0.8 * (lasting + smooth)),
        math.sqrt(lasting + smooth),
        math.sqrt(lasting + smooth / 2),
        math.sqrt(lasting + smooth / 4),
    )
    return Baseline(
        x - sweeps.error(work.views[LEVEL], number) / work.trust,
        std * widening,
        min(sweeps.std(work.views[SUDDEN], number) / std, 1.0),
        (4.0, 16.0, 64.0, 256.0),
        stds,
        channel.reference.repeats > CONSTANT,
        channel.reference.seconds,
    )


@inline
def _end(channel: Record, mode: int, work: Record, number: int, change: int) -> None:
    """Take the departure out of the averages."""
    departure, shift = channel.departure, work.views[SHIFT]
    for each in range(MODE_COUNT):
        channel.modes[each].smoothed *= not channel.modes[each].is_faulty
    channel.modes[mode].smoothed = sweeps.predicted(shift, number) if shift.is_out[number] else 0.0
    if change == RECOVERED:
        channel.relapse_until = channel.readings + work.span
        if channel.reference.repeats > CONSTANT:
            size = departure.unit * departure.size
            channel.blip, channel.last_blip = max(channel.blip, min(size, channel.last_blip)), size


@rarely
def _move(
    group: Record, channels: Records, channel: Record, change: int, gap: float, memory: float
) -> None:
    """To its new normal, or back to its former one."""
    departure, is_accepted = channel.departure, change == ACCEPTED
    group.has_accepted |= is_accepted
    for view in range(VIEW_COUNT):
        channel.tails[view].rising = 0.0
    by = former.accepted_move(departure) if is_accepted else former.move_back(departure)
    channel.accepted = channel.departed if is_accepted else channel.accepted
    if group.has_modes:
        for mode in range(MODE_COUNT):
            own = channel.modes[mode]
            moved = own.displacement * own.is_faulty if is_accepted else own.former_offset
            own.offset, own.former_offset = own.offset + moved, -moved
    elif not references.move(channel.reference, by, channel.accepted, not is_accepted):
        residuals.start_from_window(group, channels, channel, gap, memory)
    # A cycle's weight learns nothing in a departure. If it has no past, one hour would set it.
    seasons = channel.reference.seasons
    seasons.daily_square = seasons.daily_square or (2 * channel.reference.scale) ** 2
    if is_accepted and by.spread > NEW_SPREAD:
        usual = channel.modes[group.mode].scale[LEVEL]
        std = by.spread * departure.mean_std * departure.unit
        covariance.relearn(group, channel, std**2 + usual**2)
