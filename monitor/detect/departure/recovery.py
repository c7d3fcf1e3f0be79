"""Whether a series is back in what was normal before.

Readings are in σ on the departure's side, or for an erratic one, by their size. A CUSUM finds the
run of readings that lie below a third of the departure's level. The series has recovered once that
run is long enough, ends in the normal range, and is significantly below the level. A large shift
meets all three at once; a small or gradual one needs a longer run.
"""

import math

from monitor.core.jit import Record, inline
from monitor.detect.departure.record import (
    BRIEF,
    DISPLACED,
    LEAST_QUIET_READINGS,
    READINGS_TO_DISPLACE,
    Baseline,
    Onset,
    std_of_mean,
)

CLIP_STDS = 8.0
NORMAL_STDS = 3.0
SIGNIFICANT = 4.3
AWAY_STDS = 2.5
FLIPS_TO_BE_ERRATIC = 3
NEGLIGIBLE = 0.02
"""As a share of the departure."""
LONG_OUTAGE = 3 * 3600.0
MEAN_SIZE = math.sqrt(2 / math.pi)


@inline
def begin(departure: Record, onset: Onset) -> None:
    departure.side = departure.loud_side = onset.side
    departure.n, departure.level = onset.readings, min(onset.level, CLIP_STDS)
    departure.recent = departure.level
    departure.variance = departure.cusum = departure.run = departure.run_sum = 0.0
    departure.flips = departure.calm = 0


@inline
def is_unobservable(departure: Record, x: float, baseline: Baseline) -> bool:
    """The normal range has come to a value that stands still, as night does to a dead panel."""
    level = departure.origin + departure.unit * (departure.mean_e + departure.mean_d)
    variance = departure.var_d + 2 * departure.cov + departure.var_e
    return bool(
        departure.phase == DISPLACED
        and not departure.gradual
        and departure.lasted >= LONG_OUTAGE
        and abs(x - baseline.expected) < NORMAL_STDS * baseline.std
        and abs(x - level) < 0.2 * departure.unit * abs(departure.mean_d)
        and variance < (0.1 * departure.mean_d) ** 2
    )


@inline
def has_recovered(
    departure: Record, x: float, baseline: Baseline, unusual: bool, quiet: int
) -> bool:
    residual = (x - baseline.expected) / baseline.std
    if not departure.gradual:
        _follow_side(departure, residual, unusual, quiet)
    away = abs(residual) / MEAN_SIZE - 1 if departure.erratic else residual * departure.side
    away = min(max(away, -CLIP_STDS), CLIP_STDS)
    # Three slow readings leave no time for an average to fall.
    is_slow = quiet == LEAST_QUIET_READINGS
    departure.recent += (away - departure.recent) / (1 if is_slow else 3)
    in_range = departure.recent <= NORMAL_STDS * (1.0 if is_slow else baseline.stds[0])
    departure.calm = 0 if unusual else min(departure.calm + 1, quiet)
    longest = 3 if departure.gradual else 2
    step = min(abs(residual - departure.last_residual), CLIP_STDS * baseline.step_std)
    departure.run_steps = departure.run_steps + step if departure.run else 0.0
    departure.last_residual = min(max(residual, -1e30), 1e30)
    _follow_run(departure, away, baseline, unusual, departure.run >= quiet and not in_range)

    if departure.phase == BRIEF:
        # Readings that jump about are no recovery, even if none of them is far out.
        usual_steps = 1.13 * baseline.step_std * (departure.run - 1)
        if (
            departure.run_steps > (3.0 if is_slow else 2.2) * usual_steps > 0
            and departure.run < 2 * quiet
        ):
            return False
        return bool(departure.run >= quiet or (departure.calm == quiet and in_range))
    if departure.calm == quiet and _is_undone(departure):
        return True
    if not in_range:
        return False
    if departure.run < quiet:
        is_faint = departure.level <= SIGNIFICANT * baseline.stds[longest]
        return bool(is_faint and not departure.gradual and departure.calm == quiet)
    std = std_of_mean(baseline, min(departure.run, baseline.lengths[longest]))
    own_std = 0.7 * (departure.level + 1) if departure.erratic else math.sqrt(departure.variance)
    error = max(std, own_std / math.sqrt(departure.run))
    fall = departure.level - max(departure.run_sum / departure.run, 0.0)
    return bool(fall >= SIGNIFICANT * error or departure.run >= baseline.lengths[longest])


@inline
def _is_undone(departure: Record) -> bool:
    """A series that wanders, as a disk's use does, comes back near where it left but not to it."""
    left = max(abs(departure.last), abs(departure.local))
    return bool(not departure.gradual and left < NEGLIGIBLE * abs(departure.mean_d))


@inline
def _follow_side(departure: Record, residual: float, unusual: bool, quiet: int) -> None:
    side = 1 if residual > 0 else -1
    if abs(residual) > NORMAL_STDS and side != departure.loud_side:
        departure.loud_side, departure.flips = side, min(departure.flips + 1, 255)
        is_early = departure.length < 8 * quiet
        if departure.flips == FLIPS_TO_BE_ERRATIC and is_early and not departure.erratic:
            departure.erratic, departure.n = True, READINGS_TO_DISPLACE
            departure.phase = DISPLACED
            departure.level, departure.variance = NORMAL_STDS, 0.0
    if unusual and side != departure.side and not departure.erratic:
        departure.side, departure.n = side, 0


@inline
def _follow_run(
    departure: Record, away: float, baseline: Baseline, unusual: bool, stalled: bool
) -> None:
    """Extend the run, or end it and learn its readings as the departure's own."""
    limit = max(departure.level / 3, AWAY_STDS if departure.phase == BRIEF else 0.0)
    departure.cusum = 0.0 if unusual else max(departure.cusum + limit - away, 0.0)
    departure.run += 1
    departure.run_sum += away
    # A run that stalls outside the normal range is a lower level of the same fault.
    if departure.cusum > 0 and (departure.gradual or not stalled):
        return
    count, mean = 1.0, away
    if departure.cusum == 0:
        if departure.phase == DISPLACED and not unusual:
            count, mean = departure.run, departure.run_sum / departure.run
        departure.run = departure.run_sum = 0.0
    departure.n += count
    rate = count / max(min(departure.n, baseline.lengths[3 if departure.gradual else 2]), count)
    step = mean - departure.level
    departure.level += rate * step
    departure.variance = (1 - rate) * (departure.variance + rate * step**2)
    is_clear = departure.level > max(SIGNIFICANT * baseline.stds[2], 2.0)
    if departure.n >= READINGS_TO_DISPLACE and is_clear:
        departure.phase = DISPLACED
