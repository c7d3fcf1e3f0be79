"""Four views of a record's residuals r, each with a T² of its own.

    SLOW    r, averaged over hours
    LEVEL   d = r − that average
    SUDDEN  what the last d does not predict of d
    SHIFT   d, averaged over 8 records: the MEWMA of Lowry et al. (Technometrics 34, 1992)

A T² is split into a term for each channel that stands out and one for the rest, and each term is
divided by the factor of its own tail.
"""

import math

from monitor.core.batch import Floats
from monitor.core.jit import Record, Records, inline, rarely
from monitor.detect.departure.record import DISPLACED, NORMAL, READINGS_TO_DISPLACE, RETURNING
from monitor.detect.detectors.hotelling import covariance, jobs, tails
from monitor.detect.detectors.hotelling import sweep as sweeps
from monitor.detect.detectors.hotelling.covariance import SMOOTHING
from monitor.detect.detectors.hotelling.layout import (
    COVARIANCE,
    EXCUSED,
    HELD,
    JUDGED,
    LEVEL,
    PRECISION,
    SHIFT,
    SLOW,
    SUDDEN,
    VIEW_COUNT,
)
from monitor.detect.detectors.reference.record import DAY, HOUR

STANDS_OUT = 3.5**2
FAR = 3.0**2
SLOW_HOURS = 4
LONGEST_JOB = 4 * HOUR
MOST_SPANS = 16.0
"""Until a channel's slow average is known, it is taken for a random walk up to this length."""


@inline
def slow_span(gap: float) -> float:
    """How many records the slow average covers."""
    return min(max(SLOW_HOURS * HOUR / (gap or 60.0), 32.0), 256.0)


@inline
def is_slow_known(mode: Record, span: float, timed: bool) -> bool:
    """It takes days to see how far a healthy machine wanders."""
    return bool(mode.slow_n >= 6 * span and (mode.seconds >= 2 * DAY or not timed))


@rarely
def measure(
    group: Record, channels: Records, matrices: Floats, work: Record, quantiles: Records
) -> None:
    work.unexplained = 0.0
    for view in range(VIEW_COUNT):
        sweep, trust = work.views[view], work.trust if view in (SUDDEN, LEVEL) else 1.0
        for number in range(len(channels)):
            channel, part = channels[number], work.parts[number]
            own = channel.modes[group.mode]
            if view == SHIFT and part.state >= HELD:
                value = covariance.repaired(channel, part, work.views[LEVEL], number, LEVEL)
                own.smoothed += SMOOTHING * (value - own.smoothed)
            if view == SLOW:
                part.wander = matrices[SLOW, COVARIANCE, number, number]
            value = input_of(own, part, view) if part.state >= HELD else 0.0
            sweeps.put(sweep, number, trust * value, own.scale[view])
        sweeps.begin(sweep, matrices[view, PRECISION])
        _split(group, channels, work, view)
        work.rest[view], count = sweeps.remainder(sweep)
        tail = group.tails[view]
        work.fresh[view] += work.rest[view] / tails.factor(tail)
        if work.is_learning:
            tails.note(tail, work.rest[view] / quantiles[count].rare, False)


@inline
def breadth(work: Record, size: int) -> float:
    """Σ log(|z| / 3) over the channels that are far out, but for the farthest."""
    total = largest = 0.0
    for number in range(size):
        square = work.views[LEVEL].z[number] ** 2
        if square > FAR and work.parts[number].state == JUDGED:
            own = math.log(square / FAR) / 2
            total, largest = total + own, max(largest, own)
    return total - largest


@inline
def wander(channel: Record, work: Record) -> float:
    """How far a channel in a departure may have moved by itself since its slow average stopped."""
    spans = min(channel.departure.length / work.span, 1.0 if work.is_slow_known else MOST_SPANS)
    return float(channel.wander * (1.0 if channel.departure.gradual else math.sqrt(2 * spans)))


@inline
def input_of(own: Record, part: Record, view: int) -> float:
    if view == SLOW:
        return float(own.slow)
    if view == SHIFT:
        return float(own.smoothed)
    carried = covariance.persistence(own) * own.lagged if view == SUDDEN else 0.0
    return float(part.residual - own.slow - carried)


@inline
def _split(group: Record, channels: Records, work: Record, view: int) -> None:
    sweep, size = work.views[view], len(channels)
    work.fresh[view] = work.held[view] = 0.0
    for number in range(size):
        if work.parts[number].state < HELD or (view == SUDDEN and channels[number].is_behind):
            sweeps.take_out(sweep, number)
    for number in range(size):
        if work.parts[number].state == HELD and not sweep.is_out[number]:
            work.parts[number].term = _held_term(channels[number], group.mode, work, number, view)
            work.held[view] += work.parts[number].term
            sweeps.take_out(sweep, number)
    while True:
        worst, largest = largest_term(sweep)
        if largest <= STANDS_OUT:
            break
        work.unexplained += largest if view == LEVEL else 0.0
        work.parts[worst].term = largest / tails.factor(channels[worst].tails[view])
        work.fresh[view] += work.parts[worst].term
        sweeps.take_out(sweep, worst)
    for number in range(size if view == LEVEL else 0):
        if sweep.is_out[number] and work.parts[number].state >= HELD:
            _excuse_job(channels[number], group.mode, work, number)


@inline
def _excuse_job(channel: Record, mode: int, work: Record, number: int) -> None:
    sweep, part, departure = work.views[LEVEL], work.parts[number], channel.departure
    square, error = sweeps.contribution(sweep, number), sweeps.error(sweep, number)
    # A lasting fault must not pass for a job of every hour.
    is_lasting = departure.phase != NORMAL and departure.lasted > LONGEST_JOB
    is_on_top = abs(error) > 3 * abs(channel.modes[mode].displacement) and not departure.erratic
    if square <= STANDS_OUT or (is_lasting and not is_on_top):
        return
    if jobs.is_routine(channel, error, part.phase):
        if part.state == JUDGED:
            work.fresh[LEVEL] -= part.term
        else:
            work.held[LEVEL] -= part.term
        part.state, part.is_job = EXCUSED, True
    if work.is_learning and square > tails.RARE_STDS**2 and channel.hour:
        jobs.note(channel, error)


@inline
def _held_term(channel: Record, mode: int, work: Record, number: int, view: int) -> float:
    departure, sweep = channel.departure, work.views[view]
    # An average lags behind a recovery.
    is_stale = view == SHIFT and departure.run >= READINGS_TO_DISPLACE and not departure.gradual
    if view in (SLOW, SUDDEN) or departure.phase == RETURNING or is_stale:
        return 0.0
    variance, moved = sweeps.std(sweep, number) ** 2, wander(channel, work) ** 2
    square, factor = sweeps.contribution(sweep, number), tails.factor(channel.tails[view])
    own = square / max(1 + moved / variance, factor)
    if view == SHIFT and departure.phase == DISPLACED and not departure.erratic:
        # The departure's own mean has less noise than the moving average.
        share = max(16 / (departure.length + 1), 0.25)
        shift = min(abs(channel.modes[mode].displacement), 2 * abs(sweeps.error(sweep, number)))
        own = max(own, shift**2 / (share * variance * factor + moved))
    return float(own)


@rarely
def largest_term(sweep: Record) -> tuple[int, float]:
    worst, largest = -1, -1.0
    for number in range(sweep.size):
        size = -1.0 if sweep.is_out[number] else sweeps.contribution(sweep, number)
        if size > largest:
            worst, largest = number, size
    return worst, largest


@inline
def note_tails(channels: Records, work: Record) -> None:
    for number in range(len(channels)):
        channel = channels[number]
        for view in range(VIEW_COUNT):
            sweep, is_seen = work.views[view], work.parts[number].state == JUDGED
            is_seen &= sweep.is_out[number] > 0 and not (view == SUDDEN and channel.is_behind)
            size = sweeps.contribution(sweep, number) if is_seen else 0.0
            departed = channel.departure.phase != NORMAL
            tails.note(channel.tails[view], size / tails.RARE_STDS**2, departed)


@rarely
def term(channel: Record, work: Record, number: int, view: int) -> float:
    """A channel's z² given the sound ones, over the factor of its tail."""
    return sweeps.contribution(work.views[view], number) / tails.factor(channel.tails[view])


@inline
def departed_share(channel: Record, work: Record, number: int) -> float:
    return max(term(channel, work, number, LEVEL), term(channel, work, number, SHIFT))
