"""What is kept of a departure, and what a detector says of each reading in it."""

from typing import NamedTuple

import numpy as np

from monitor.core.jit import Record, inline, rarely

NORMAL, BRIEF, DISPLACED, RETURNING = range(4)

READINGS_TO_DISPLACE = 3
MOST_QUIET_READINGS = 14
LEAST_QUIET_READINGS = 3
QUIET_SECONDS = 9000.0

# Deviations and expected values are in `unit`s from `origin`, so that they suit four bytes.
DEPARTURE = np.dtype(
    [
        ("phase", "u1"),
        ("side", "i1"),
        ("erratic", "?"),  # the noise has grown, rather than the level moved
        ("gradual", "?"),  # it crept in, so only a long average can show that it is over
        ("loud_side", "i1"),  # of the last reading beyond 3σ
        ("flips", "u1"),  # of `loud_side`
        ("calm", "u1"),  # readings in a row that were not unusual, or not at the former level
        ("at_former", "u1"),  # readings in a row at the former level
        ("unit", "f8"),
        ("origin", "f8"),
        ("lasted", "f8"),
        ("length", "f8"),
        ("last_x", "f8"),
        # Its size when it began, and its own local level and noise.
        *((name, "f4") for name in ("size", "size_in_stds", "last", "local", "noise", "jump")),
        # A normal model of its readings in σ, and the run of readings that look recovered.
        *((name, "f8") for name in ("n", "level", "variance", "cusum", "run", "run_sum")),
        *((name, "f4") for name in ("recent", "last_residual", "run_steps")),
        # The regression of deviations on expected values.
        *((name, "f8") for name in ("fitted", "mean_d", "mean_e", "var_d", "var_e", "cov")),
        ("mean_std", "f8"),
        # Sums over the present block of `accept_after` / 2, and the means of the last three.
        *((name, "f8") for name in ("block_time", "block_n", "block_d", "block_e")),
        *((name, "f4") for name in ("block_alive", "blocks", "worst", "since_worst")),
        ("past_d", "f4", (3,)),
        ("past_e", "f4", (3,)),
        # The move that would undo the last new normal, and for how many more seconds it is known.
        *((f"former_{name}", "f8") for name in ("offset", "gain", "pivot", "spread", "for")),
    ],
    align=True,
)


class Baseline(NamedTuple):
    """What is normal for a reading, in `x` units."""

    expected: float
    std: float
    step_std: float
    """The σ of what the last readings do not predict, as a share of `std`."""
    lengths: tuple[float, float, float, float]
    stds: tuple[float, float, float, float]
    """The σ of a mean of that many readings, as a share of `std`. The last two are long means."""
    is_constant: bool
    """Normally it sits at one value."""
    age: float
    """Seconds, with those of the present departure."""


class Onset(NamedTuple):
    """The evidence with which a departure would begin."""

    side: int
    level: float
    """In σ, on that side."""
    readings: float
    erratic: bool
    gradual: bool


@inline
def white_baseline(expected: float, std: float, is_constant: bool, age: float) -> Baseline:
    """For independent readings."""
    stds = (1 / 2, 1 / 4, 1 / 8, 1 / 16)
    return Baseline(expected, std, 1.0, (4.0, 16.0, 64.0, 256.0), stds, is_constant, age)


@inline
def single_onset(x: float, baseline: Baseline) -> Onset:
    """For one unusual reading."""
    deviation = (x - baseline.expected) / baseline.std
    return Onset(1 if deviation > 0 else -1, abs(deviation), 1.0, False, False)


@rarely
def std_of_mean(baseline: Baseline, length: float) -> float:
    std = baseline.stds[0]
    for index in range(1, len(baseline.stds)):
        shorter, longer = baseline.lengths[index - 1], baseline.lengths[index]
        if length > shorter:
            share = min((1 - shorter / length) / (1 - shorter / longer), 1.0)
            std += share * (baseline.stds[index] - baseline.stds[index - 1])
    return std


@inline
def quiet_readings(gap: float) -> int:
    """How many normal readings end an incident: 14, or fewer where they take hours."""
    if gap * MOST_QUIET_READINGS <= QUIET_SECONDS:
        return MOST_QUIET_READINGS
    return max(int(QUIET_SECONDS / gap), LEAST_QUIET_READINGS)


@inline
def is_away(departure: Record) -> bool:
    """Whether the series is displaced, with no sign of recovery."""
    return bool(departure.phase == DISPLACED and (departure.run == 0 or departure.gradual))


@inline
def own_step_std(departure: Record) -> float:
    """The departure's own noise, in its `unit`s, from the mean size of its steps."""
    return float(departure.noise / 1.13)
