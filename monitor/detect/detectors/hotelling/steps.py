"""The values that a channel steps between, found by clustering a sample of its last two weeks.

The sorted sample is cut into pieces by Otsu's method, and neighbours that are not well apart are
joined again. Unlike `reference.levels`, this can tell several speeds from the ramps between them
within a few visits, since it starts afresh each time.
"""

import math

from monitor.core.batch import Floats
from monitor.core.jit import Record, inline, rarely
from monitor.detect.detectors.hotelling.layout import MODE_COUNT, PIECES, SAMPLES
from monitor.detect.detectors.reference.levels import FEWEST_VISITS, MOST_VISITS
from monitor.detect.detectors.reference.record import DAY, DAYS

APART_STDS = 4.0
ABRUPT = 0.6
"""Of the widest step: this much must have been covered within `LONGEST_PASSAGE`."""
LONGEST_PASSAGE = 300.0
FEWEST_SAMPLES = 32
COVERAGE = 0.8
"""The share of the sample that routine steps must hold."""
FIND_EVERY = 8
QUARTILES = 1.349
"""Their distance, in σ."""


@inline
def note(steps: Record, x: float, gap: float) -> None:
    jump = x - steps.recent if steps.size else 0.0
    steps.recent = x - jump * max(1 - gap / LONGEST_PASSAGE, 0.0)
    steps.jump = max(steps.jump, abs(jump))
    # A rounded value flickers between its steps, and a machine stays at them.
    change = x - steps.last if steps.size else 0.0
    undone = min(abs(change), abs(steps.change)) if (change > 0) != (steps.change > 0) else 0.0
    undone = min(undone, steps.range) if steps.size > FEWEST_SAMPLES else undone
    steps.flicker += (undone**2 - steps.flicker) / min(2 * steps.size + 1, SAMPLES)
    steps.last, steps.change = x, change


@inline
def is_due(steps: Record, age: int) -> bool:
    return bool(age % (2 << steps.halvings) == 0)


@rarely
def sample(steps: Record, x: float, episode: int, gap: float) -> bool:
    """Return whether it is time to `find`. `episode` tells one departure from the next, or is 0."""
    if steps.size == SAMPLES:
        # The sample thins out until it covers two weeks, and then its oldest part goes.
        is_long = (2 << steps.halvings) * SAMPLES * gap > DAYS * DAY / 2
        steps.size = SAMPLES - FIND_EVERY if is_long else SAMPLES // 2
        for index in range(steps.size):
            kept = index + FIND_EVERY if is_long else 2 * index + 1
            steps.values[index], steps.episodes[index] = steps.values[kept], steps.episodes[kept]
        steps.halvings += not is_long
        steps.jump *= 1 - FIND_EVERY / SAMPLES / 2
    steps.values[steps.size], steps.episodes[steps.size] = x, episode
    steps.size += 1
    return bool(steps.size % FIND_EVERY == 0 and steps.size >= FEWEST_SAMPLES)


@rarely
def find(steps: Record, work: Record, floor: float) -> None:
    """Set the routine steps. There are none unless two or more hold most of the sample."""
    ordered, edges, size = work.ordered, work.edges, steps.size
    for index in range(size):
        at = index
        while at and ordered[at - 1] > steps.values[index]:
            ordered[at], at = ordered[at - 1], at - 1
        ordered[at] = steps.values[index]
    steps.range = ordered[size - 1 - size // 16] - ordered[size // 16]
    steps.flicker = min(steps.flicker, steps.range**2)
    floor = max(floor, math.sqrt(steps.flicker))
    pieces = _join(ordered, edges, _cut(ordered, edges, size), floor)
    count = covered = 0
    for piece in range(pieces):
        start, stop = edges[piece], edges[piece + 1]
        needed = min(max(size / (stop - start), FEWEST_VISITS), MOST_VISITS)
        median, std = _describe(ordered, start, stop, floor)
        # What has been routine stays so with half the visits.
        if steps.count and abs(median - steps.means[nearest(steps, median)]) < std:
            needed /= 2
        if count < MODE_COUNT and _visits(steps, ordered[start], ordered[stop - 1]) >= needed:
            work.found[0, count], work.found[1, count] = median, std
            count, covered = count + 1, covered + stop - start
    is_stepping = count > 1 and covered >= COVERAGE * size
    for index in range(1, count):
        is_stepping &= steps.jump >= ABRUPT * (work.found[0, index] - work.found[0, index - 1])
    steps.count = count if is_stepping else 0
    for index in range(count):
        steps.means[index], steps.stds[index] = work.found[0, index], work.found[1, index]


@rarely
def nearest(steps: Record, x: float) -> int:
    chosen = 0
    for index in range(steps.count):
        if abs(x - steps.means[index]) < abs(x - steps.means[chosen]):
            chosen = index
    return chosen


@inline
def span(steps: Record) -> float:
    return float(steps.means[steps.count - 1] - steps.means[0]) if steps.count else 0.0


@inline
def widest(steps: Record) -> float:
    std = 0.0
    for index in range(steps.count):
        std = max(std, steps.stds[index])
    return std


@inline
def _cut(ordered: Floats, edges: Record, size: int) -> int:
    """Each cut is the one that most lowers the sum of squares. Return the number of pieces."""
    edges[0], edges[1] = 0, size
    for pieces in range(1, PIECES):
        best, cut = 0.0, 0
        for piece in range(pieces):
            start, stop = edges[piece], edges[piece + 1]
            total = below = 0.0
            for index in range(start, stop):
                total += ordered[index] - ordered[start]
            for index in range(start + 1, stop):
                below += ordered[index - 1] - ordered[start]
                low, high = index - start, stop - index
                apart = (total - below) / high - below / low
                gain = apart * math.sqrt(low * high / (low + high))
                if gain > best and ordered[index] > ordered[index - 1]:
                    best, cut = gain, index
        if not cut:
            return pieces
        at = pieces + 1
        while edges[at - 1] > cut:
            edges[at], at = edges[at - 1], at - 1
        edges[at] = cut
    return PIECES


@inline
def _join(ordered: Floats, edges: Record, pieces: int, floor: float) -> int:
    while True:
        least, weakest = APART_STDS, 0
        for edge in range(1, pieces):
            low, low_std = _describe(ordered, edges[edge - 1], edges[edge], floor)
            high, high_std = _describe(ordered, edges[edge], edges[edge + 1], floor)
            if (high - low) / (low_std + high_std) < least:
                least, weakest = (high - low) / (low_std + high_std), edge
        if not weakest:
            return pieces
        for edge in range(weakest, pieces):
            edges[edge] = edges[edge + 1]
        pieces -= 1


@rarely
def _describe(ordered: Floats, start: int, stop: int, floor: float) -> tuple[float, float]:
    """The median and σ of a piece."""
    quarter = (stop - start) // 4
    spread = (ordered[stop - 1 - quarter] - ordered[start + quarter]) / QUARTILES
    return ordered[(start + stop) // 2], math.hypot(spread, floor)


@inline
def _visits(steps: Record, low: float, high: float) -> int:
    """A departure counts as one visit at most."""
    visits, was_in, counted = 0, False, 0
    for index in range(steps.size):
        is_in, episode = low <= steps.values[index] <= high, steps.episodes[index]
        if is_in and not was_in and (episode == 0 or episode != counted):
            visits, counted = visits + 1, episode
        was_in = is_in
    return visits
