"""Whether a departure has become steady, and so is a new normal.

Deviations are averaged over blocks of half of `accept_after`. An abrupt change is steady once two
blocks agree. A gradual one may be growing too slowly for that to show, so it must set no new
record for four blocks, or for a third of its life.
"""

import math

import numpy as np

from monitor.core.jit import Record, Records, inline, rarely
from monitor.detect.departure.record import (
    DISPLACED,
    MOST_QUIET_READINGS,
    NORMAL,
    Baseline,
    own_step_std,
    std_of_mean,
)
from monitor.detect.records import ARRIVALS, PLAIN

UNTIMED_READINGS = 100.0
"""What stands for `accept_after` where readings have no times."""
LEAST_BLOCK = 4
GROWING = 0.1
"""As a share of the departure."""
NEAR_ZERO = 0.02
"""As a share of the expected value."""
FALSE_ALARMS_AT_MOST = 1000
"""Readings. A shorter chain of exceedances that changes nothing is chance, at a large α."""
TO_ACCEPT = 16
"""The readings from which a level is known that someone has accepted."""


def accept(departures: Records) -> None:
    """Spare them the wait, and the test of steadiness. One that has moved is measured afresh."""
    is_open, var_e = departures["phase"] != NORMAL, departures["var_e"]
    with np.errstate(all="ignore"):
        unexplained = departures["var_d"] - np.where(var_e > 0, departures["cov"] ** 2 / var_e, 0)
    departures["fitted"][is_open & (unexplained > (2 * departures["mean_std"]) ** 2)] = 0.0
    departures["block_time"][is_open] = math.inf


@inline
def begin(departure: Record, x: float) -> None:
    departure.fitted = departure.mean_d = departure.mean_e = departure.mean_std = 0.0
    departure.var_d = departure.var_e = departure.cov = 0.0
    departure.blocks = departure.worst = departure.since_worst = 0.0
    departure.last_x = x
    _clear_block(departure)


@inline
def is_new_normal(departure: Record, row: Record, profile: Record, baseline: Baseline) -> bool:
    deviation = min(max((row.x - baseline.expected) / departure.unit, -1e30), 1e30)
    expected = (baseline.expected - departure.origin) / departure.unit
    _regress(departure, deviation, expected, max(baseline.std / departure.unit, 1e-30))
    departure.block_n += 1
    departure.block_d += deviation
    departure.block_e += expected
    departure.block_time += row.elapsed
    departure.block_alive += _is_alive(departure, row, profile, baseline)
    departure.last_x = row.x

    wait = max(profile.accept_after, profile.hold)
    if math.isnan(row.time) and wait < math.inf:
        wait = UNTIMED_READINGS
    may_recover = 0 < departure.run <= MOST_QUIET_READINGS and not departure.gradual
    if departure.block_time == math.inf:
        return bool(departure.fitted >= TO_ACCEPT and not may_recover)
    is_due = departure.block_time >= wait / 2 and departure.block_n >= LEAST_BLOCK
    if not is_due or may_recover or profile.frozen or row.muted:
        return False
    return _close_block(departure, baseline)


@inline
def gain(departure: Record) -> float:
    """By what factor the series' seasons have grown. It is 1 where they are too small to tell."""
    if departure.var_e <= 0:
        return 1.0
    unexplained = max(departure.var_d - departure.cov**2 / departure.var_e, 0.0)
    ridge = 0.1 * unexplained + (0.01 * departure.mean_d) ** 2
    return float(min(max(1 + departure.cov / (departure.var_e + ridge), 0.05), 20.0))


@inline
def spread(departure: Record) -> float:
    """By what factor its noise has grown."""
    slope = gain(departure) - 1
    variance = departure.var_d - 2 * slope * departure.cov + slope**2 * departure.var_e
    return math.sqrt(max(variance, 0.0)) / float(departure.mean_std)


@inline
def _is_alive(departure: Record, row: Record, profile: Record, baseline: Baseline) -> bool:
    keeps_zero = profile.transform in (PLAIN, ARRIVALS)
    is_small = keeps_zero and abs(row.x) <= NEAR_ZERO * abs(baseline.expected)
    if baseline.is_constant:  # Beside an error code such as -9999, any real value is small.
        is_small &= abs(row.x) <= 4 * departure.unit * own_step_std(departure)
    is_frozen = row.x == departure.last_x and not baseline.is_constant
    return not (row.value == 0 or is_small or is_frozen)


@inline
def _regress(departure: Record, deviation: float, expected: float, std: float) -> None:
    departure.fitted += 1
    rate = 1 / departure.fitted
    d, e = deviation - departure.mean_d, expected - departure.mean_e
    departure.mean_d += rate * d
    departure.mean_e += rate * e
    departure.var_d = (1 - rate) * (departure.var_d + rate * d * d)
    departure.var_e = (1 - rate) * (departure.var_e + rate * e * e)
    departure.cov = (1 - rate) * (departure.cov + rate * d * e)
    departure.mean_std += rate * (std - departure.mean_std)


@rarely
def _close_block(departure: Record, baseline: Baseline) -> bool:
    n, past_d, past_e = departure.block_n, departure.past_d, departure.past_e
    deviation, expected = departure.block_d / n, departure.block_e / n
    # The first reading of a freeze is a change like any other.
    is_dead = departure.block_alive <= 1
    departure.blocks += 1
    steady = departure.blocks >= 2 and _agrees(departure, baseline, deviation, expected)
    for index in (2, 1):
        past_d[index], past_e[index] = past_d[index - 1], past_e[index - 1]
    past_d[0], past_e[0] = deviation, expected
    _clear_block(departure)
    has_moved = departure.phase == DISPLACED and (
        abs(departure.mean_d) > departure.mean_std / 2 or spread(departure) > 1.5
    )
    if steady and not is_dead and (has_moved or departure.length > FALSE_ALARMS_AT_MOST):
        return True
    departure.fitted = min(departure.fitted, n / 2)  # The level to accept is the latest.
    return False


@inline
def _agrees(departure: Record, baseline: Baseline, deviation: float, expected: float) -> bool:
    past_d, past_e, slope = departure.past_d, departure.past_e, gain(departure) - 1
    noise = max(own_step_std(departure) / baseline.step_std, departure.mean_std)
    error = noise * std_of_mean(baseline, departure.block_n)
    size = abs(deviation + past_d[0]) / 2
    if size > max(departure.worst + error / 2, 1.005 * departure.worst):
        departure.worst, departure.since_worst = size, 0
    else:
        departure.since_worst += 1
    if departure.since_worst >= max(4, departure.blocks / 3):
        return True
    if departure.blocks < 4:
        growth = deviation - past_d[0] - slope * (expected - past_e[0])
        tolerance = 2.5 * math.sqrt(2) * error
        # Within a day, a leak can pass for a season that has grown. A day apart, it cannot.
        if departure.blocks == 3:
            rise = abs(deviation) - abs(past_d[1])
        else:
            rise = abs(departure.local) - departure.size
        if min(abs(deviation - past_d[0]), rise) > tolerance + GROWING * size:
            return False
    else:  # Whole days, between which a daily cycle cancels.
        growth = (deviation + past_d[0] - past_d[1] - past_d[2]) / 2
        growth -= slope * (expected + past_e[0] - past_e[1] - past_e[2]) / 2
        tolerance = 2 * error
    # A steady rise adds 1 / blocks of its size in a block.
    negligible = size * min(0.05, 0.2 / departure.blocks)
    return bool(abs(growth) <= max(tolerance, negligible) and not departure.gradual)


@inline
def _clear_block(departure: Record) -> None:
    departure.block_time = departure.block_n = departure.block_alive = 0.0
    departure.block_d = departure.block_e = 0.0
