"""How far a term of T² routinely goes: the memory of its tail.

Sizes are in units of what Gaussian noise passes once in 150,000 records, so such noise leaves next
to nothing here. An excursion is remembered once it has ended, so a drift cannot excuse itself.
"""

import math

from monitor.core.jit import Record, inline, rarely
from monitor.detect.detectors.hotelling.layout import RANKS
from monitor.detect.detectors.reference.record import DAY

RARE_STDS = 4.5
CALM_RECORDS = 16
LONGEST_EXCURSION = 64
"""Spikes may follow each other too closely for any calm between them."""
MARGIN = 2.0
FADE_EVERY = 64
MEMORY_DAYS = 30


@inline
def factor(tail: Record) -> float:
    """By how much the term is divided."""
    return 1.0 + float(tail.excess)


@inline
def routine(tail: Record) -> float:
    """The squared size that two dozen excursions have reached, or 1."""
    return float(max(tail.peaks[RANKS - 1], 1.0) ** 2)


@inline
def fading(records: int, gap: float) -> float:
    """What is left of a peak after `FADE_EVERY` records. A young model forgets its start."""
    half_life = min(max(3000.0, MEMORY_DAYS * DAY / (gap or 60.0)), 4 * records + 1000)
    return float(0.5 ** (FADE_EVERY / half_life))


@inline
def note(tail: Record, square: float, departed: bool) -> None:
    """Take in a record's squared size. A departure counts once, however long it lasts."""
    if square > 1:
        tail.rising, tail.calm = max(tail.rising, math.sqrt(min(square, 1e30))), 0
    if tail.rising:
        tail.length += 1
        tail.calm += 1
        is_over = tail.calm > CALM_RECORDS or (tail.length > LONGEST_EXCURSION and square < 0.25)
        if is_over and not departed:
            _remember(tail)


@rarely
def fade(tail: Record, share: float) -> None:
    if tail.peaks[0] > 1:
        for rank in range(RANKS):
            tail.peaks[rank] *= share
        _weigh(tail)


@rarely
def clear(tail: Record) -> None:
    tail.excess = tail.rising = tail.length = tail.calm = 0.0
    for rank in range(RANKS):
        tail.peaks[rank] = 0.0


@rarely
def _remember(tail: Record) -> None:
    peaks, size, rank = tail.peaks, tail.rising, RANKS - 1
    tail.rising = tail.length = 0.0
    if size > peaks[rank]:
        while rank and peaks[rank - 1] < size:
            peaks[rank], rank = peaks[rank - 1], rank - 1
        peaks[rank] = size
        _weigh(tail)


@rarely
def _weigh(tail: Record) -> None:
    """A heavy tail has many small peaks for each large one. A fault that recurs has not."""
    usual, second = max(tail.peaks[RANKS - 1], 1.0), tail.peaks[1]
    small = 0
    for rank in range(RANKS):
        small += usual < tail.peaks[rank] < min(2 * usual, second / 1.2)
    reach = max(min(second, usual * math.sqrt(1 + small)), 1.0)
    tail.excess = (reach * min(reach, MARGIN)) ** 2 - 1
