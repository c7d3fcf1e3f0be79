"""Telling gross outliers from tails, sparse counts and second levels.

A series' body starts as the nearer half of its readings, and takes in any reading that is at most
`GAP` times as far from the median as the farthest one so far. A tail has no such gap, however
long it is. What lies past a gap is gross, unless enough readings lie there to make a level.
"""

import numpy as np

from monitor.core.batch import Floats
from monitor.core.jit import Record, Records, allocating_kernel, inline, kernel, rarely

GAP = 10.0
FEW = 30
"""Gaps open by chance among few readings, so at this many the gap must be twice as wide."""
LEVEL_SHARE = 0.01
LEVEL_READINGS = 5
LEVEL_DISTANCE = 1e6
"""Times its share of the readings: how far off a level may be, in reaches of the body."""
SPARSE_READINGS = 3
CONSTANT_REACH = 40.0
"""A constant has no scale of its own. This keeps a rare count, and not a code such as -999."""

_NINES = [10.0**digits - last for digits in range(3, 11) for last in (1, 0.1, 0.01)]
_LIMITS = [2.0**bits - last for bits in (15, 16, 31, 32, 63, 64) for last in (0, 1)]
_CODES = np.unique([*_NINES, *_LIMITS, 999.25, *10.0 ** np.arange(6, 30)])
_FILL_VALUES = 1e30


def looks_like_code(values: Floats) -> Records:
    """Whether values are of the kind that loggers write to mean "no reading".

    >>> looks_like_code(np.array([-9999, 65535, 3.4e38, 1500, 0])).tolist()
    [True, True, True, False, False]
    """
    size = np.abs(values)
    found, large = size >= _FILL_VALUES, np.flatnonzero(size >= _CODES[0])
    found[large] |= _CODES[_CODES.searchsorted(size[large], "right") - 1] == size[large]
    return found


@allocating_kernel
def find_bodies(table: Records, samples: Floats, codes: Records) -> None:
    """Set each series' `centre` and `reach` from its sample."""
    for slot in range(len(table)):
        series = table[slot]
        start, end = series.sample_start, series.sample_start + series.sampled
        if end > start:
            values = _without_codes(samples[start:end], codes[start:end])
            values.sort()
            series.centre = values[len(values) // 2]
            for index in range(len(values)):
                values[index] = abs(values[index] - series.centre)
            values.sort()
            series.gap = GAP * (1 + FEW / series.read)
            series.reach = _reach(values, series)


@allocating_kernel
def _without_codes(sample: Floats, codes: Records) -> Floats:
    """Codes make no level, however many, unless they are nearly all, or a switch's "on"."""
    plain = sample[~codes]
    if 10 * len(plain) <= len(sample):
        return sample
    switch = plain.max() == sample.min() and 20 * len(plain) <= 19 * len(sample)
    return sample if switch else plain


@rarely
def _reach(distances: Floats, series: Record) -> float:
    count = len(distances)
    at = count // 2
    reach: float = distances[at]
    if reach == 0:
        while at < count and distances[at] == 0:
            at += 1
        sparse = count - at >= SPARSE_READINGS
        reach = GAP * distances[(at + count) // 2] if sparse else _constant_reach(series)
    while at < count:
        first = at
        while at < count and distances[at] <= series.gap * distances[max(at - 1, first)]:
            at += 1
        near = distances[first] <= series.gap * reach
        if not (near or _is_level(at - first, count, distances[first], reach, series)):
            break
        reach = max(reach, distances[at - 1])
        at = max(at, first + 1)
    return reach


@inline
def _constant_reach(series: Record) -> float:
    return float(max(abs(series.centre), CONSTANT_REACH))


@inline
def _is_level(size: int, count: int, distance: float, reach: float, series: Record) -> bool:
    share = size / count
    plausible = distance <= max(LEVEL_DISTANCE * share * reach, GAP * abs(series.centre))
    return bool(plausible and share >= LEVEL_SHARE and size >= LEVEL_READINGS)


@inline
def is_gross(series: Record, x: float) -> bool:
    return bool(abs(x - series.centre) > series.gap * series.reach)


@kernel
def widen(table: Records, readings: Records) -> bool:
    """Follow tails past where the sample ended. Return whether any body grew."""
    grew = False
    for index in range(len(readings)):
        series, x = table[readings[index].slot], readings[index].x
        if abs(x - series.centre) > series.reach and not is_gross(series, x):
            series.reach, grew = abs(x - series.centre), True
    return grew
