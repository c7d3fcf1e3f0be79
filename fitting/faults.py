"""Planting faults in simulated series. Only those that stand clear of the healthy range count."""

import numpy as np

from fitting import shapes
from fitting.series import FAULT, UNCLEAR, YOUNG, Series
from fitting.shapes import DAY, HOUR, MONDAY, SHAPES, Draw

KINDS = (*("spike", "shift", "scale", "sag", "drift") * 2, "outage", "unsteady")
MOST_FAULTS = 16
_FLAT = (shapes.plain, shapes.steady, shapes.rounded, shapes.constant)
_ONLY_RISE = (shapes.bursts, shapes.queue, shapes.counts, shapes.delays)


def simulate(seed):
    draw, shape = Draw(seed), SHAPES[seed % len(SHAPES)]
    healthy, day = shape(draw), max(DAY // draw.gap, 1)
    series = Series(
        "simulated", shape.__name__, MONDAY + draw.time, healthy.copy(), np.zeros(draw.count, int)
    )
    series.truth[: min(max(2 * day, 40), draw.count // 8)] = YOUNG
    settled = min(max(15 * day, 70), draw.count // 2)
    at = settled + draw.random.integers(day + 1)
    spacing = draw.size(max(200, day / 4), max(300, 3 * day)) if day > 1 else 30
    is_short = draw.count < 8 * day
    if is_short or (shape in _FLAT and draw.chance(0.5)):
        at = int(draw.size(40 if shape in _FLAT else 200, max(settled, 201)))
    if is_short:
        day, spacing = 300, draw.size(100, 600)
    recurring = draw.chance(0.35) and draw.random.integers(1, 1 << 30)
    for _ in range(0 if draw.chance(0.15) else MOST_FAULTS):
        if at >= draw.count - 50:
            break
        own = Draw(recurring or draw.random.integers(1 << 30), DAY, 1)
        kind = own.random.choice(KINDS)
        if (is_short and kind == "sag") or (
            kind == "drift" and (is_short or recurring or at < settled or draw.count - at < 4 * day)
        ):
            kind = "shift"
        length = min(_length(kind, own, draw.gap, day), draw.count - at - 20)
        _plant(series, healthy, shape, kind, slice(at, at + length), own, draw)
        at += length + 60 + int(spacing * draw.random.uniform(0.5, 1.5))
        at += 2 * day * (length > day / 4)
    return series


def _length(kind, own, gap, day):
    if kind == "spike":
        return int(own.size(1, 4))
    if kind == "sag":
        return max(int(own.size(2 * HOUR, 12 * HOUR) / gap), 8)
    if kind == "drift":
        return int(own.size(2, 8) * max(day, 8))
    return int(own.size(6, max(day / 3, 12)))


def _plant(series, healthy, shape, kind, span, own, draw):
    """`own` draws what a recurring fault keeps from one time to the next."""
    values, day, length = series.value[span], max(DAY // draw.gap, 1), span.stop - span.start
    low, high = _usual_range(healthy, span.start, day if kind == "drift" else length, day)
    width = 6 * np.std(np.diff(healthy)) if shape is shapes.disk else high - low or 1.0
    sign = 1 if shape in _ONLY_RISE else own.random.choice([-1, 1])
    sign = -1 if shape is shapes.success_rate else sign
    progress = np.arange(1, length + 1) / length
    if kind in ("spike", "shift"):
        size = own.size(1.3, 12) if kind == "spike" else own.size(1, 6)
        size *= 2 if shape in (shapes.bursts, shapes.queue) else 1
        values += sign * width * size * draw.size(0.85, 1.15)
    elif kind == "scale":
        values *= own.size(1.5, 6) ** sign
    elif kind == "sag":
        depth = np.minimum(progress / own.random.uniform(0.3, 1), 1)
        values *= 1 + (own.size(1.6, 4) ** sign - 1) * depth
    elif kind == "outage":
        values[:] = 0
    elif kind == "unsteady":
        values += width / 6 * own.size(3, 8) * draw.random.normal(size=length)
    else:
        running = healthy[span] > 0.3 * healthy.max() if shape is shapes.machine else 1
        values += sign * width * own.size(1, 8) * progress * running

    beyond = np.maximum(values - high, low - values) > (0.1 if kind == "drift" else 0.25) * width
    if shape is shapes.disk:
        beyond = abs(values - healthy[span]) > width
    series.truth[span.start : span.stop + 20] = UNCLEAR
    if len(clear := np.flatnonzero(beyond)) >= min(length, 3):
        # An alert is wanted within 15 minutes of that, or two hours for a drift.
        deadline = clear[0] + max(4, 900 // draw.gap)
        if kind == "drift":
            deadline = clear[min(len(clear) - 1, max(day // 12, 2))] + 1
        series.truth[span.start : span.start + min(length, deadline)] = FAULT


def _usual_range(healthy, at, length, day):
    """Of the healthy values about this time of day, in the last two weeks."""
    margin = max(day // 24, 1) if day > 1 else 3
    starts = at - day * np.arange(15)
    seen = np.concatenate(
        [healthy[max(a - margin, 0) : max(a + length + margin, 0)] for a in starts]
    )
    return seen.min(), seen.max()
