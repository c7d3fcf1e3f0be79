"""Two weeks of each hour's mean and extremes, in eight bytes an hour."""

import math
from typing import Any

import numpy as np

from monitor.core.jit import Record, inline
from monitor.detect.detectors.reference.record import HELD, HELD_LONG, HIGH, LOW, SLOTS, WEEK

_LARGEST = 1e37
_SIGN = 0x8000

Largest = tuple[float, float, float, float]
NONE: Largest = (-math.inf, -math.inf, -math.inf, -math.inf)


@inline
def store(seasons: Record, slot: int, mean: float, low: float, high: float, how: int) -> None:
    """Values are kept in the series' own `unit`, so that its units change no rounding."""
    kept, unit = seasons.history[slot % SLOTS], seasons.unit or 1.0
    kept.mean = min(max(mean / unit, -_LARGEST), _LARGEST)
    kept.reach[LOW], kept.reach[HIGH] = (
        _shorten((mean - low) / unit),
        _shorten((high - mean) / unit),
    )
    hold(seasons, slot, how)


@inline
def hold(seasons: Record, slot: int, how: int) -> None:
    """It is kept in the sign bits, which no size needs."""
    reach = seasons.history[slot % SLOTS].reach
    reach[LOW] = reach[LOW] & ~_SIGN | (_SIGN if how >= HELD else 0)
    reach[HIGH] = reach[HIGH] & ~_SIGN | (_SIGN if how == HELD_LONG else 0)


@inline
def held(seasons: Record, slot: int) -> int:
    reach = seasons.history[slot % SLOTS].reach
    return int(reach[LOW] >= _SIGN) + int(reach[HIGH] >= _SIGN)


@inline
def is_confirmed(seasons: Record, slot: int) -> bool:
    """Whether an hour was outside any departure in either of the last two weeks."""
    return is_clean(seasons, slot - WEEK) or is_clean(seasons, slot - 2 * WEEK)


@inline
def is_clean(seasons: Record, slot: int) -> bool:
    return not (held(seasons, slot) or math.isnan(mean(seasons, slot)))


@inline
def is_own_echo(seasons: Record, slot: int, step: int) -> bool:
    """A departure that outlasts a day would meet its own hours, and take itself for a cycle."""
    return step < WEEK and held(seasons, slot) == HELD_LONG


@inline
def forget(seasons: Record, slot: int) -> None:
    seasons.history[slot % SLOTS].mean = math.nan


@inline
def mean(seasons: Record, slot: int) -> float:
    """NaN if the slot is empty."""
    return float(seasons.unit * seasons.history[slot % SLOTS].mean)


@inline
def extreme(seasons: Record, slot: int, side: int) -> float:
    """The slot's highest value, or its lowest negated."""
    kept = seasons.history[slot % SLOTS]
    return float(seasons.unit * (sign(side) * kept.mean + _lengthen(kept.reach[side])))


@inline
def sign(side: int) -> float:
    return 2.0 * side - 1


@inline
def keep_largest(largest: Largest, value: float) -> Largest:
    """The four largest values so far, in order, without a branch."""
    first, second, third, fourth = largest
    return (
        max(first, value),
        max(second, min(first, value)),
        max(third, min(second, value)),
        max(fourth, min(third, value)),
    )


@inline
def _shorten(size: float) -> Any:
    """The upper half of a float32, rounded up."""
    return (np.float32(min(abs(size), _LARGEST)).view(np.uint32) + 0xFFFF) >> 16


@inline
def _lengthen(code: Any) -> float:
    return float(np.uint32((code & ~_SIGN) << 16).view(np.float32))
