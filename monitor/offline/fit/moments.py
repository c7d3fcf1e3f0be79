"""Each series' maximum-likelihood mean and deviation, without its gross outliers.

As in numpy, the mean comes first and the squared deviations from it second. Both sums are
compensated, so neither an offset nor the number of readings costs any digits.
"""

import math

import numpy as np

from monitor.core.batch import Floats
from monitor.core.jit import Record, Records, inline, kernel
from monitor.detect.detectors.reference.resolution import ROUNDING
from monitor.offline.fit.outliers import find_bodies, is_gross, looks_like_code, widen
from monitor.offline.spool import Spool

READING = np.dtype([("x", "f8"), ("slot", "i4")])

_SUM = np.dtype([("rounded", "f8"), ("lost", "f8")])
MOMENTS = np.dtype(
    [
        ("read", "i8"),
        ("passed", "i8"),
        ("sample_start", "i8"),
        ("sample_size", "i8"),
        ("sampled", "i8"),
        ("centre", "f8"),
        ("reach", "f8"),  # the distance from `centre` of the farthest reading that is kept
        ("gap", "f8"),
        ("n", "i8"),
        ("values", _SUM),
        ("squares", _SUM),
        ("mean", "f8"),
        ("std", "f8"),
        ("min", "f8"),
        ("max", "f8"),
        ("previous", "f8"),
        ("step", "f8"),
        ("farthest", "f8"),  # of the outliers
    ]
)

SAMPLE_SIZES = (64, 4096)
SAMPLED_IN_ALL = 4_000_000
_GOLDEN = (math.sqrt(5) - 1) / 2


def measure(readings: Spool, slots: int) -> Records:
    """Return a `MOMENTS` record for each slot. Its `read` less its `n` were set aside."""
    table = np.zeros(slots, MOMENTS)
    samples = _sample(table, readings)
    find_bodies(table, samples, looks_like_code(samples))
    while sum(widen(table, chunk) for chunk in readings):
        pass
    table["min"], table["max"], table["previous"] = math.inf, -math.inf, math.nan
    table["farthest"] = table["centre"]
    for chunk in readings:
        _add_values(table, chunk)
    # Clipped, since rounding must not give a constant a mean that differs from it.
    table["mean"] = np.clip(_average(table["values"], table["n"]), table["min"], table["max"])
    for chunk in readings:
        _add_squares(table, chunk)
    table["std"] = np.sqrt(_average(table["squares"], table["n"]))
    return table


def _average(sums: Records, counts: Records) -> Floats:
    average: Floats = (sums["rounded"] + sums["lost"]) / np.where(counts, counts, np.nan)
    return average


def _sample(table: Records, readings: Spool) -> Floats:
    for chunk in readings:
        _count(table, chunk)
    sizes = np.minimum(table["read"], np.clip(SAMPLED_IN_ALL // max(len(table), 1), *SAMPLE_SIZES))
    table["sample_size"], table["sample_start"] = sizes, np.cumsum(sizes) - sizes
    samples = np.empty(sizes.sum())
    for chunk in readings:
        _pick(table, chunk, samples)
    return samples


@kernel
def _count(table: Records, readings: Records) -> None:
    for index in range(len(readings)):
        table[readings[index].slot].read += 1


@kernel
def _pick(table: Records, readings: Records, samples: Floats) -> None:
    """Take one reading from each stretch of a series, at a place that no period keeps step with."""
    for index in range(len(readings)):
        series = table[readings[index].slot]
        series.passed += 1
        turn = series.sampled * _GOLDEN
        due = (series.sampled + turn - math.floor(turn)) * series.read
        if series.passed * series.sample_size > due and series.sampled < series.sample_size:
            samples[series.sample_start + series.sampled] = readings[index].x
            series.sampled += 1


@kernel
def _add_values(table: Records, readings: Records) -> None:
    for index in range(len(readings)):
        series, x = table[readings[index].slot], readings[index].x
        if is_gross(series, x):
            if abs(x - series.centre) > abs(series.farthest - series.centre):
                series.farthest = x
            continue
        series.n += 1
        _add(series["values"], x)
        series["min"], series["max"] = min(series["min"], x), max(series["max"], x)
        change, series.previous = abs(x - series.previous), x
        if change > ROUNDING * abs(x) and (series.step == 0 or change < series.step):
            series.step = change


@kernel
def _add_squares(table: Records, readings: Records) -> None:
    for index in range(len(readings)):
        series, x = table[readings[index].slot], readings[index].x
        if not is_gross(series, x):
            _add(series.squares, (x - series["mean"]) ** 2)


@inline
def _add(total: Record, term: float) -> None:
    """Knuth's two-sum, which finds exactly what an addition rounds away."""
    rounded = total.rounded + term
    taken = rounded - total.rounded
    total.lost += (total.rounded - (rounded - taken)) + (term - taken)
    total.rounded = rounded
