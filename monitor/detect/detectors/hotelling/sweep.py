"""Taking channels out of T² one at a time, by the sweep operator.

With P the precision matrix and g = P z, T² = zᵀg. Taking channel j out lowers T² by g²ⱼ / Pⱼⱼ, and
leaves the precision matrix of the rest. Each channel's row then gives its regression on those that
are still in. Sweeping every channel inverts a matrix (Goodnight, American Statistician 33, 1979).
"""

import math

from monitor.core.batch import Floats
from monitor.core.jit import Record, inline, rarely

LARGEST_Z = 1e4
"""A larger one would drown the other channels in rounding errors. `overflow` keeps the rest."""
RIDGE = 1e-6
"""The share of a channel's variance that stays its own, even if it is a copy of another."""


@inline
def put(sweep: Record, number: int, value: float, scale: float) -> None:
    z = value / scale
    sweep.z[number], sweep.scale[number] = min(max(z, -LARGEST_Z), LARGEST_Z), scale
    sweep.overflow[number] = max(abs(z) / LARGEST_Z, 1.0)


@rarely
def begin(sweep: Record, precision: Floats) -> None:
    """Call it after `put` for each channel."""
    size = sweep.size = len(precision)
    for one in range(size):
        sweep.pull[one], sweep.is_out[one] = 0.0, False
    for one in range(size):
        z = sweep.z[one]
        for other in range(size):
            sweep.matrix[one, other] = precision[one, other]
            sweep.pull[other] += precision[one, other] * z


@rarely
def take_out(sweep: Record, number: int) -> None:
    matrix, column, size = sweep.matrix, sweep.column, sweep.size
    inverse, pull = 1 / max(matrix[number, number], RIDGE), sweep.pull[number]
    for one in range(size):
        column[one] = matrix[number, one]
    for one in range(size):
        share = column[one] * inverse
        sweep.pull[one] -= share * pull
        for other in range(size):
            matrix[one, other] -= share * column[other]
    for one in range(size):
        matrix[one, number] = matrix[number, one] = column[one] * inverse
    matrix[number, number], sweep.pull[number] = -inverse, pull * inverse
    sweep.is_out[number] = True


@inline
def remainder(sweep: Record) -> tuple[float, int]:
    """The T² of the channels that are still in, and their count."""
    total, count = 0.0, 0
    for number in range(sweep.size):
        if not sweep.is_out[number]:
            total, count = total + sweep.z[number] * sweep.pull[number], count + 1
    return max(total, 0.0), count


@inline
def contribution(sweep: Record, number: int) -> float:
    """A channel's z², given the others that are in. For one that is in, T² would fall by this."""
    pull = sweep.pull[number] * sweep.overflow[number]
    return float(min(pull * pull / abs(sweep.matrix[number, number]), 1e60))


@inline
def error(sweep: Record, number: int) -> float:
    """How far a channel is from what the others that are in predict, in its own units."""
    pull = sweep.pull[number] * sweep.scale[number] * sweep.overflow[number]
    return float(pull if sweep.is_out[number] else pull / sweep.matrix[number, number])


@inline
def std(sweep: Record, number: int) -> float:
    """The σ of `error`."""
    pivot = sweep.matrix[number, number]
    return float(sweep.scale[number] * math.sqrt(-pivot if sweep.is_out[number] else 1 / pivot))


@inline
def predicted(sweep: Record, number: int) -> float:
    """For a channel that is out."""
    return float((sweep.z[number] - sweep.pull[number]) * sweep.scale[number])
