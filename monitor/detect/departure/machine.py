"""The transitions of a departure. The package's docstring has their table."""

from monitor.core.jit import Record, inline, rarely
from monitor.detect.departure import former, recovery, steadiness
from monitor.detect.departure.record import (
    BRIEF,
    DISPLACED,
    NORMAL,
    READINGS_TO_DISPLACE,
    RETURNING,
    Baseline,
    Onset,
    own_step_std,
    quiet_readings,
    single_onset,
)
from monitor.detect.records import ACCEPTED, FIRING, RECOVERED, RETURNED, SUPERSEDED, UNCHANGED

WORSE = 8.0
"""So that a fault which is ten times worse counts, whatever the noise."""
SEPARATE_STDS = 8.0
JUMP_DECAY = 0.995


@inline
def is_needed(departure: Record, row: Record, series: Record) -> bool:
    """Whether `follow` could have anything to do. Most readings are spared it."""
    return bool(
        row.score > row.threshold
        or departure.phase != NORMAL
        or departure.former_for > 0
        or series.anomaly.phase == FIRING
    )


@rarely
def follow(
    departure: Record,
    row: Record,
    series: Record,
    profile: Record,
    baseline: Baseline,
    onset: Onset,
    sudden: bool,
) -> int:
    """Take in a scored row, and return what changed.

    With `sudden`, the detector finds the reading unusual beside those just before it.
    """
    unusual = row.score > row.threshold
    departure.former_for -= row.elapsed
    if departure.phase == NORMAL:
        if unusual or former.is_approached(departure, row.x, baseline):
            _begin(departure, row.x, baseline, onset)
        elif series.anomaly.phase == FIRING:
            # The incident is older than the model, as after a change of detector.
            _begin(departure, row.x, baseline, onset)
            departure.size = max(abs(series.anomaly.peak - row.value) / departure.unit, 1.0)
        return UNCHANGED

    departure.length += 1
    departure.lasted += row.elapsed
    quiet = quiet_readings(row.gap)
    if departure.phase == RETURNING:
        return _follow_return(departure, row.x, baseline, unusual, quiet)
    if _is_worse(departure, row.x, baseline, unusual, sudden, quiet):
        _begin_again(departure, row.x, baseline)
        return SUPERSEDED
    if recovery.is_unobservable(departure, row.x, baseline):
        return UNCHANGED
    if recovery.has_recovered(departure, row.x, baseline, unusual, quiet):
        departure.phase = NORMAL
        return RECOVERED
    if steadiness.is_new_normal(departure, row, profile, baseline):
        former.remember(departure, baseline)
        departure.phase = NORMAL
        return ACCEPTED
    return UNCHANGED


@rarely
def _begin(departure: Record, x: float, baseline: Baseline, onset: Onset) -> None:
    deviation = x - baseline.expected
    departure.phase = DISPLACED if onset.readings >= READINGS_TO_DISPLACE else BRIEF
    departure.erratic, departure.gradual = onset.erratic, onset.gradual
    departure.unit, departure.origin = max(abs(deviation), baseline.std), baseline.expected
    departure.lasted = departure.length = departure.noise = departure.jump = 0.0
    departure.size = 1.0
    departure.size_in_stds = min(max(abs(deviation) / baseline.std, 3.0), 1e30)
    departure.last = departure.local = deviation / departure.unit
    departure.at_former = 0
    recovery.begin(departure, onset)
    steadiness.begin(departure, x)
    if former.fits(departure, x, baseline):
        departure.phase = RETURNING


@inline
def _begin_again(departure: Record, x: float, baseline: Baseline) -> None:
    """A spike on top of a shift leaves what is known of the shift."""
    onset = single_onset(x, baseline)
    if departure.phase == DISPLACED:
        level, erratic = departure.level, departure.erratic
        onset = Onset(
            1 if departure.side > 0 else -1, level, departure.n, erratic, departure.gradual
        )
    _begin(departure, x, baseline, onset)


@inline
def _follow_return(
    departure: Record, x: float, baseline: Baseline, unusual: bool, quiet: int
) -> int:
    if unusual and not former.fits(departure, x, baseline):
        _begin(departure, x, baseline, single_onset(x, baseline))
    elif former.is_nearer(departure, x, baseline):
        departure.at_former, departure.calm = departure.at_former + 1, 0
        if departure.at_former >= quiet:
            departure.phase, departure.former_for = NORMAL, 0.0
            return RETURNED
    else:
        departure.at_former = 0
        departure.calm = 0 if unusual else departure.calm + 1
        if departure.calm == READINGS_TO_DISPLACE:
            departure.phase = NORMAL
    return UNCHANGED


@inline
def _is_worse(
    departure: Record, x: float, baseline: Baseline, unusual: bool, sudden: bool, quiet: int
) -> bool:
    deviation = min(max((x - baseline.expected) / departure.unit, -1e30), 1e30)
    in_stds = min(abs(x - baseline.expected) / baseline.std, 1e30)
    # A fault often takes a few readings to reach its size.
    settling = departure.length < quiet // 4
    if settling:
        departure.size = max(departure.size, abs(deviation))
        departure.size_in_stds = max(departure.size_in_stds, in_stds)
    # In both measures, since a season changes one of them by itself.
    grown = abs(deviation) >= WORSE * departure.size and in_stds >= WORSE * departure.size_in_stds

    step = abs(deviation - departure.last)
    jump = min(step, abs(deviation - departure.local))
    outward = abs(deviation) > abs(departure.local) or deviation * departure.local < 0
    noise = max(own_step_std(departure), baseline.step_std * baseline.std / departure.unit)
    separate = (
        sudden
        and outward
        and departure.phase == DISPLACED
        and departure.length >= quiet
        and jump > max(SEPARATE_STDS * noise, 2 * departure.jump)
    )
    if outward and not settling and (unusual or departure.run == 0):
        departure.jump = max(departure.jump, jump)
    departure.jump *= JUMP_DECAY
    departure.noise += (step - departure.noise) / min(departure.length, 64)
    departure.local += (deviation - departure.local) / 4
    departure.last = deviation
    return bool(unusual and (grown or separate))
