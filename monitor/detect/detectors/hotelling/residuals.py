"""Each channel by itself: what is expected of it, and the teaching of its reference."""

import math

from monitor.core.jit import Record, Records, inline, rarely
from monitor.detect.departure.record import BRIEF, DISPLACED, NORMAL
from monitor.detect.detectors.hotelling import covariance, jobs, steps
from monitor.detect.detectors.hotelling.layout import (
    ABSENT,
    DRIVEN,
    EXCUSED,
    HELD,
    JUDGED,
    LEVEL,
    SEASONAL,
    STEPPED,
)
from monitor.detect.detectors.reference import model as references
from monitor.detect.detectors.reference import resolution, schedule, seasons
from monitor.detect.detectors.reference.model import Expectation
from monitor.detect.detectors.reference.record import CLEAN, HOUR
from monitor.detect.detectors.window import WINDOW

FAR_STDS = 3.5
LONGEST_JOB = 20 * HOUR
YOUNG = 256
CLEAR_CYCLE = 0.6


@rarely
def start(channel: Record, gap: float, memory: float) -> None:
    """Start a channel from the moments in `start`."""
    moments, channel.reference.gap = channel.start, gap
    start_reference(channel, moments.n, moments.mean, moments.std, moments.step, memory)
    _start_steps(channel)
    moments.n = 0.0


@rarely
def expect(
    group: Record, channels: Records, work: Record, number: int, row: Record, memory: float
) -> None:
    """Set a channel's residual, and its part in the record."""
    channel, part = channels[number], work.parts[number]
    reference, departure, x = channel.reference, channel.departure, row.x
    part.base = channel.modes[group.mode].offset + (part.driven if channel.kind == DRIVEN else 0.0)
    is_passing = work.is_passage and channel.kind != SEASONAL
    row.x = x - part.base
    if is_passing and channel.kind == DRIVEN and abs(row.x) <= 2 * channel.span:
        row.x = reference.window[reference.newest]
    part.change = references.remember(reference, row)
    row.x = x
    if reference.age <= WINDOW:
        if reference.age == WINDOW:
            start_from_window(group, channels, channel, row.gap, memory)
        part.state = ABSENT
        return

    departed_for = departure.lasted + 1 if departure.phase != NORMAL else 0.0
    own = channel.modes[group.mode]
    before, slot = _seasonal(reference, 1.0), reference.seasons.slot
    spread = math.sqrt(reference.scale**2 + channel.seasonality) + reference.floor
    phase, _ = references.keep_time(reference, row, spread, work.is_learning, departed_for)
    # A faint cycle is mostly the noise of one mode, which would swamp a quieter one.
    if channel.kind == DRIVEN and seasons.daily_strength(reference.seasons) < CLEAR_CYCLE:
        reference.seasons.curve[1] = math.nan
    now = references.expect(reference, x - part.base, phase)
    part.y, part.expected, part.std = now.y, now.expected, now.std
    part.seasonal, part.spread, part.phase = now.seasonal, now.spread, now.phase
    part.residual = now.y - now.expected
    part.state = JUDGED if departure.phase == NORMAL else HELD
    jobs.keep_time(channel, row.local)
    if channel.kind == STEPPED:
        part.residual = (
            x - part.base - channel.steps.means[steps.nearest(channel.steps, x - part.base)]
        )
    elif slot + 1 == reference.seasons.slot:
        _absorb_redraw(own, part, _seasonal(reference, 0.0) - before, work.is_slow_known)
    noise = max(now.std, own.scale[LEVEL])
    if reference.seasons.missed:
        _report_missed_job(channel, part)
    elif is_passing and abs(part.residual) <= 2 * channel.span:
        part.state = EXCUSED
    elif channel.kind != STEPPED and abs(part.residual - own.slow) > FAR_STDS * noise:
        outlasts = departure.phase == DISPLACED and departure.lasted > LONGEST_JOB
        if not outlasts and schedule.is_routine(reference.seasons, now.y, now.expected, phase):
            part.state, part.is_job = EXCUSED, True


@inline
def _report_missed_job(channel: Record, part: Record) -> None:
    """As one record that falls short by the job's size."""
    own = channel.reference.seasons
    is_late = abs(part.y - own.missed_level) < abs(part.y - own.missed_base)
    if channel.kind == SEASONAL and part.state == JUDGED and not is_late:
        part.residual += own.missed_base - own.missed_level
    own.missed = 0.0


@inline
def _seasonal(reference: Record, phase: float) -> float:
    return seasons.expected(reference, phase) + float(reference.bias)


@inline
def _absorb_redraw(own: Record, part: Record, jump: float, is_slow_judged: bool) -> None:
    """The seasons' curve is drawn again each hour. A jump in it alone is no news of the channel."""
    step = part.residual - own.slow - own.smoothed
    is_drift = is_slow_judged and abs(own.slow - jump) > abs(own.slow)
    if abs(step + jump) < abs(step) and not is_drift:
        own.slow -= jump


@rarely
def learn(channel: Record, part: Record, row: Record, pace: float) -> None:
    """The reference learns the repaired residual, so that all the channels' means move together."""
    reference, departure = channel.reference, channel.departure
    departed = departure.phase != NORMAL
    held = departed and (departure.phase >= DISPLACED or departure.run == 0)
    if part.state == EXCUSED and not part.is_job and channel.kind == DRIVEN:
        part.y = part.expected + part.repaired
    # A job that is shorter than a slot would be smeared across it.
    channel.job_lasted = channel.job_lasted + row.elapsed if part.is_job else 0.0
    is_blip = (part.is_job and channel.job_lasted < HOUR) or (held and departure.phase == BRIEF)
    how = seasons.how_held(departure.lasted) if held else CLEAN
    seasons.note(reference.seasons, part.y, part.phase, is_blip, how)
    if is_blip:
        reference.seasons.level_count += 1
        reference.seasons.level_sum += part.expected + part.repaired
    y = part.y if channel.kind == STEPPED else part.expected + part.repaired
    now = Expectation(y, part.expected, part.std, part.seasonal, part.spread, part.phase, 0.0)
    seen = Expectation(part.y, part.expected, part.std, part.seasonal, part.spread, part.phase, 0.0)
    references.note(reference, row.x - part.base, seen, part.change, departed, held)
    is_repeat = part.change == 0 and resolution.may_be_frozen(reference, row.x)
    scale = reference.scale
    references.learn_scale(reference, now, pace, 0.0)
    ahead = 0.0 if departed else min(max(part.repaired / part.std, -1.0), 1.0)
    references.learn_mean(reference, now, pace, ahead * row.elapsed)
    if held or is_repeat or part.state == EXCUSED:
        reference.scale = scale
    swing = (part.seasonal - reference.bias - reference.mean) ** 2
    channel.seasonality += (swing - channel.seasonality) / min(
        reference.age, reference.scale_memory
    )


@rarely
def review(group: Record, channels: Records, number: int, gap: float, memory: float) -> None:
    """What changes slowly is worked out every few readings."""
    channel = channels[number]
    reference, age = channel.reference, int(channel.reference.age)
    references.review(reference, gap, memory)
    if age <= YOUNG and references.has_started_badly(reference, age == 2 * WINDOW):
        start_from_window(group, channels, channel, gap, memory)
        reference.age = age


@rarely
def start_from_window(
    group: Record, channels: Records, channel: Record, gap: float, memory: float
) -> None:
    reference = channel.reference
    reference.gap = gap or reference.gap
    references.start_from_window(reference)
    references.review(reference, 0.0, memory)
    channel.seasonality, channel.departure.phase = 0.0, NORMAL
    if channel.kind != DRIVEN:
        _start_steps(channel)
    covariance.restart_all(group, channels)


@rarely
def start_reference(
    channel: Record, n: float, mean: float, std: float, step: float, memory: float
) -> None:
    reference = channel.reference
    for index in range(WINDOW):
        reference.window[index] = mean
    references.start(reference, mean, n, std, max(std, step))
    reference.age, reference.time, channel.seasonality = YOUNG + 1, math.nan, 0.0
    # Readings that vary by less than their step must repeat.
    reference.repeats = min((step / (2 * std)) ** 2, 1.0) if std else 1.0
    references.review(reference, 0.0, memory)


@inline
def _start_steps(channel: Record) -> None:
    channel.kind, channel.span, channel.steps.count, channel.steps.size = SEASONAL, 0.0, 0, 0
    channel.centre = channel.average = channel.reference.origin + channel.reference.mean


@inline
def restart(channel: Record, constant: float) -> None:
    """The channel's values have a new meaning, in which they may so far have been `constant`."""
    channel.departure.phase, channel.departure.former_for = NORMAL, 0.0
    channel.reference.age, channel.kind = 0, SEASONAL
    if not math.isnan(constant):
        channel.start.n, channel.start.mean = YOUNG, constant
        channel.start.std = channel.start.step = 0.0
