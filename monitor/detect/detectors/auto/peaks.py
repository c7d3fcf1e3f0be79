"""How far each view has gone before, on each side: the memory of a series' tails.

An excursion is remembered only once it has ended, so a drift cannot excuse itself, and a departure
counts once however long it lasts. Sizes are log₂ z, and fade.
"""

import math

import numpy as np

from monitor.core.jit import Record, inline, rarely
from monitor.detect.detectors.auto.model import LONG, RANKS, VIEW_COUNT
from monitor.detect.detectors.reference.history import sign
from monitor.detect.detectors.reference.record import DAY, HIGH, LOW, UNRELATED

STEPS = 8
"""Of `ranked`, to a doubling."""
EXCURSION_STDS = 2.5
RECENT_HALF_LIFE, EARLIER_HALF_LIFE, RANKED_HALF_LIFE = 150, 1000, 3000
"""In readings. The last is at least `RANKED_DAYS`."""
RANKED_DAYS = 30
LARGEST_RECENT = 9.0


@inline
def ranked(peaks: Record, side: int, view: int, rank: int) -> float:
    return float((peaks.ranked[side, view, rank] - peaks.faded) * (1 / STEPS))


@inline
def routine(peaks: Record, side: int, view: int, rank: int, size: float) -> float:
    """`ranked`, without the peaks so far past `size` that they must be of another kind."""
    for index in range(RANKS):
        if ranked(peaks, side, view, index) - size < math.log2(UNRELATED):
            return ranked(peaks, side, view, index + rank) if index + rank < RANKS else 0.0
    return 0.0


@rarely
def clear(peaks: Record, first: int) -> None:
    for side in (LOW, HIGH):
        for view in range(first, VIEW_COUNT):
            peaks.rising[side, view] = peaks.recent[side, view] = peaks.earlier[side, view] = 0.0
            peaks.reviews[side, view] = 0
            for rank in range(RANKS):
                peaks.ranked[side, view, rank] = 0


@rarely
def review(peaks: Record, views: Record, reference: Record, readings: int, departed: bool) -> None:
    _fade(peaks, reference, readings)
    for side in (LOW, HIGH):
        for view in range(VIEW_COUNT):
            extreme, views.extreme[side, view] = views.extreme[side, view], 0.0
            if extreme > EXCURSION_STDS:
                peaks.rising[side, view] = max(peaks.rising[side, view], extreme)
            if peaks.rising[side, view] and not departed:
                peaks.reviews[side, view] = min(peaks.reviews[side, view] + 1, 4)
                is_over = extreme < EXCURSION_STDS - (view >= LONG)
                # Spikes may follow each other too closely for a whole review to be calm.
                if is_over or (peaks.reviews[side, view] == 4 and sign(side) * views.z[view] < 1):
                    remember(peaks, side, view, math.log2(peaks.rising[side, view]))


@rarely
def end_excursions(peaks: Record, views: Record) -> None:
    for side in (LOW, HIGH):
        for view in range(VIEW_COUNT):
            extreme = max(peaks.rising[side, view], views.extreme[side, view])
            views.extreme[side, view] = 0.0
            if extreme > EXCURSION_STDS:
                remember(peaks, side, view, math.log2(extreme))


@rarely
def remember(peaks: Record, side: int, view: int, size: float) -> None:
    peaks.rising[side, view], peaks.reviews[side, view] = 0.0, 0
    peaks.recent[side, view] = max(peaks.recent[side, view], min(size, LARGEST_RECENT))
    peaks.earlier[side, view] = max(peaks.earlier[side, view], min(size, LARGEST_RECENT))
    sizes, code, rank = (
        peaks.ranked[side, view],
        min(round(STEPS * size + peaks.faded), 255),
        RANKS - 1,
    )
    if code > sizes[rank]:
        while rank and sizes[rank - 1] < code:
            sizes[rank], rank = sizes[rank - 1], rank - 1
        sizes[rank] = code


@inline
def _fade(peaks: Record, reference: Record, readings: int) -> None:
    # A peak that was measured against a far smaller σ would excuse far more than its like.
    scale, shrunk = max(reference.scale, reference.floor), 0.0
    if scale > 2 * peaks.scale > 0:
        shrunk = min(math.log2(scale / peaks.scale), 64.0)
    if shrunk or not 0 < peaks.scale < scale:
        peaks.scale = scale
    for side in (LOW, HIGH):
        for view in range(VIEW_COUNT):
            recent = peaks.recent[side, view] - readings / RECENT_HALF_LIFE - shrunk
            earlier = peaks.earlier[side, view] - readings / EARLIER_HALF_LIFE - shrunk
            peaks.recent[side, view], peaks.earlier[side, view] = max(recent, 0), max(earlier, 0)
    # A young model's peaks are mostly its own errors.
    half_life = min(
        max(RANKED_HALF_LIFE, RANKED_DAYS * DAY / reference.gap), 2 * reference.age + 200
    )
    peaks.faded += STEPS * (readings / half_life + shrunk)
    if peaks.faded >= 1:
        steps = int(peaks.faded)
        peaks.faded -= steps
        for side in (LOW, HIGH):
            for view in range(VIEW_COUNT):
                for rank in range(RANKS):
                    peaks.ranked[side, view, rank] = max(
                        np.int64(peaks.ranked[side, view, rank]) - steps, 0
                    )
