"""The level before the last new normal, to which a series may go back without an incident."""

import math
from typing import NamedTuple

from monitor.core.former_levels import LEAST_MEMORY, MEMORY_PER_AGE
from monitor.core.jit import Record, inline
from monitor.detect.departure import steadiness
from monitor.detect.departure.record import Baseline

FITS_STDS = 5.0
LEAST_SPREAD = 0.03
YOUNG = 5 * 86400.0


class Move(NamedTuple):
    """Takes an expected value e to e + offset + (gain − 1)(e − pivot), and σ to spread · σ."""

    offset: float
    gain: float
    pivot: float
    spread: float


@inline
def moved(move: Move, expected: float) -> float:
    return expected + move.offset + (move.gain - 1) * (expected - move.pivot)


@inline
def accepted_move(departure: Record) -> Move:
    pivot = departure.origin + departure.unit * departure.mean_e
    spread = max(steadiness.spread(departure), LEAST_SPREAD)
    if abs(math.log(spread)) < 2.5 / math.sqrt(2 * departure.fitted):  # It may be chance.
        spread = 1.0
    return Move(departure.unit * departure.mean_d, steadiness.gain(departure), pivot, spread)


@inline
def move_back(departure: Record) -> Move:
    offset, gain = departure.former_offset, departure.former_gain
    return Move(offset, gain, departure.former_pivot, departure.former_spread)


@inline
def remember(departure: Record, baseline: Baseline) -> None:
    move = accepted_move(departure)
    departure.former_offset, departure.former_pivot = -move.offset, move.pivot + move.offset
    departure.former_gain, departure.former_spread = 1 / move.gain, 1 / move.spread
    # A series that began at zero had not started yet, and zero is how its outages will look.
    is_zero = baseline.is_constant and abs(baseline.expected) <= baseline.std
    held = baseline.age - departure.lasted
    departure.former_for = max(0.0 if is_zero else LEAST_MEMORY, MEMORY_PER_AGE * held)
    # A young model that saw one part of a cycle had no level of its own.
    is_inside = abs(move.offset) < 3 * move.spread * baseline.std
    if is_inside and held < YOUNG:
        departure.former_for = 0.0


@inline
def fits(departure: Record, x: float, baseline: Baseline) -> bool:
    """Whether a reading is at the former level, or a gradual change is on its way there."""
    former = moved(move_back(departure), baseline.expected)
    is_near = abs(x - former) <= _reach(departure, baseline)
    is_between = (x > former) != (x > baseline.expected)
    return bool(departure.former_for > 0 and (is_near or (departure.gradual and is_between)))


@inline
def is_nearer(departure: Record, x: float, baseline: Baseline) -> bool:
    return abs(x - moved(move_back(departure), baseline.expected)) < abs(x - baseline.expected)


@inline
def is_approached(departure: Record, x: float, baseline: Baseline) -> bool:
    """A small change can be undone by readings of which none is unusual."""
    distance = abs(x - moved(move_back(departure), baseline.expected))
    limit = min(abs(x - baseline.expected), _reach(departure, baseline)) / 2
    is_away = abs(x - baseline.expected) > 2.5 * baseline.std
    return bool(departure.former_for > 0 and is_away and distance < limit)


@inline
def _reach(departure: Record, baseline: Baseline) -> float:
    """The former level is known only as well as the present one."""
    rounding = 1e-9 * abs(departure.former_offset)
    return float((FITS_STDS * departure.former_spread + 1) * baseline.std + rounding)
