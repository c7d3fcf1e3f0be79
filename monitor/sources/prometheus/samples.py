"""An answer's `[[time, "value"], ...]` lists as columns, with no Python object for each sample."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.core.batch import Floats, Integers
from monitor.core.jit import Records, inline, kernel
from monitor.formats.fast.kernels.numbers import JSON, NO_MARK, read_number
from monitor.formats.fast.kernels.tables import DECLINED
from monitor.formats.fast.kernels.words import POINT, Bytes, are_equal, at, is_digit

_QUOTE, _CAPITAL_N = b'"N'
_KEY = b'"values":'
_PADDING = b"\n" * 16
_SHORTEST_SAMPLE = len('0""')
_LEAD = np.dtype([("start", "i8"), ("length", "i8"), ("time", "f8")])
"""The text between two values. Most series have the same, so its time need not be read again."""


class Samples(NamedTuple):
    counts: Integers
    """How many each series has."""
    times: Floats
    values: Floats


def cut_samples(answer: bytes) -> tuple[bytes, list[msgspec.Raw]]:
    """The answer with its lists of samples emptied, and those lists, if written as servers do.

    A JSON parser takes about as long to pass over them as `read_samples` takes to read them.

    >>> rest, lists = cut_samples(b'[{"metric":{},"values":[[60,"1"]]}]')
    >>> rest, bytes(lists[0])
    (b'[{"metric":{},"values":[]}]', b'[[60,"1"]]')
    """
    view, rest, lists, end = memoryview(answer), [], [], 0
    while (key := answer.find(_KEY + b"[[", end)) >= 0:
        start, stop = key + len(_KEY), answer.find(b"}", key)
        # Samples hold no colon, so one would belong to a further key.
        if stop < 0 or answer.find(b":", start, stop) >= 0:
            break
        rest.append(view[end:start])
        lists.append(msgspec.Raw(view[start : (end := stop)]))
    return b"[]".join([*rest, view[end:]]), lists


def read_samples(lists: Sequence[msgspec.Raw]) -> Samples:
    """Raises `ValueError` for lists that are not of samples.

    >>> read = read_samples([b'[[60,"1.5"],[120.5,"NaN"]]', b"[]", b'[ [60, "-Inf"] ]'])
    >>> [column.tolist() for column in read]
    [[2, 0, 1], [60.0, 120.5, 60.0], [1.5, nan, -inf]]
    """
    text = b"".join([*lists, _PADDING])
    ends = np.cumsum([len(each) for each in lists], dtype=np.int64)
    room = len(text) // _SHORTEST_SAMPLE
    counts, times, values = np.zeros(len(lists), np.int64), np.empty(room), np.empty(room)
    declined = np.empty((room, 3), np.int64)
    leads = np.empty(max(map(len, lists), default=0) // _SHORTEST_SAMPLE + 1, _LEAD)
    total, rest = _scan(np.frombuffer(text, np.uint8), ends, counts, times, values, declined, leads)
    if total == DECLINED:
        raise ValueError("not a list of samples")
    for index, start, stop in declined[:rest].tolist():
        values[index] = float(text[start:stop])
    return Samples(counts, times[:total], values[:total])


@kernel
def _scan(
    text: Bytes,
    ends: Integers,
    counts: Integers,
    times: Floats,
    values: Floats,
    declined: Integers,
    leads: Records,
) -> tuple[int, int]:
    """Return how many samples there are, and how many values are left for Python to read."""
    place = total = rest = known = 0
    for series in range(len(ends)):
        end, before = ends[series], total
        while place < end:
            lead = leads[total - before]
            is_known = total - before < known and place + lead.length < end
            if not (is_known and are_equal(text, lead.start, text, place, lead.length)):
                first = place
                while place < end and not is_digit(at(text, place)):
                    place += 1
                if place == end:
                    break
                place, lead.time = read_number(text, place, JSON, POINT, NO_MARK)
                if place == DECLINED:
                    return DECLINED, 0
                lead.start, lead.length = first, _next_quote(text, place, end) + 1 - first
                place, known = first, max(known, total - before + 1)
            start, times[total] = place + lead.length, lead.time
            place, values[total] = read_number(text, start, JSON, POINT, NO_MARK)
            if place == DECLINED or at(text, place) != _QUOTE:
                place, values[total] = _next_quote(text, start, end), math.nan
                if at(text, start) != _CAPITAL_N:
                    declined[rest, 0], declined[rest, 1], declined[rest, 2] = total, start, place
                    rest += 1
            if place >= end:
                return DECLINED, 0
            place, total = place + 1, total + 1
        counts[series] = total - before
    return total, rest


@inline
def _next_quote(text: Bytes, place: int, end: int) -> int:
    while place < end and at(text, place) != _QUOTE:
        place += 1
    return place
