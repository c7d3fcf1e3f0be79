"""Adding readings to a window, and giving its statistics when it closes."""

import math

from monitor.core import pauses
from monitor.core.batch import ANOMALOUS, NORMAL, UNKNOWN
from monitor.core.jit import Record, Records, inline, rarely
from monitor.stages.windows import digest, drift, growth, sparse
from monitor.stages.windows.records import (
    ABOVE,
    BINS,
    BUFFERED,
    COUNT,
    DRIFT,
    MAX,
    MEAN,
    MIN,
    QUANTILE,
    SUM,
)

MAX_MAGNITUDE = 1e250
"""Larger values count as this, so that sums stay finite."""
MOST_POSITIVE = 0xFFFF
NO_RATE = math.inf
"""For a counter's first reading, or a reset: it has no value, and yet none is missing."""


@inline
def add(
    window: Record, value: float, label: int, reference: Record, spec: Record, merged: Record
) -> None:
    window.ends_paused = math.isnan(value) and pauses.kind_of(value) > 0
    if window.ends_paused:
        window.held += 1
        return
    window.count += 1
    if label != UNKNOWN:
        window.labelled += 1
        window.anomalous += label
    if not value < NO_RATE:
        window.missing += 1
        window.bins[BINS - 1] += math.isnan(value)
        return
    if window.buffered == BUFFERED:
        flush(window, reference, spec, merged)
        digest.compress(merged, window.digest)
    window.buffer[window.buffered] = min(max(value, -MAX_MAGNITUDE), MAX_MAGNITUDE)
    window.buffered += 1


@rarely
def flush(window: Record, reference: Record, spec: Record, merged: Record) -> None:
    """Count the buffer and empty it. `merged` is left with all of the window's values."""
    digest.sort_buffer(window, merged)
    buffer, size, shares = merged.means, window.buffered, 0
    if size:
        is_first = not window.digest.size
        window.min = buffer[0] if is_first else min(window.min, buffer[0])
        window.max = buffer[size - 1] if is_first else max(window.max, buffer[size - 1])
    positive = int(window.positive)
    for at in range(size):
        window.sum += buffer[at]
        positive += buffer[at] > 0
    window.positive = min(positive, MOST_POSITIVE)
    for statistic in range(spec.size):
        if spec.kinds[statistic] == ABOVE:
            for at in range(size):
                window.above[shares] += buffer[at] > spec.parameters[statistic]
            shares += 1
    drift.count_bins(window, merged, reference)
    digest.merge(merged, window.digest, 1.0)
    window.buffered = 0


@rarely
def report(
    window: Record,
    merged: Record,
    reference: Record,
    spec: Record,
    distance: float,
    rise: float,
    is_whole: bool,
    slot: int,
    group: Record,
    output: Records,
) -> None:
    """Give the statistics that a flushed window has. `rise` is from `sparse.measure`."""
    values, shares = window.count - window.missing, 0
    label = ANOMALOUS if 2 * window.anomalous > window.labelled else NORMAL
    label = UNKNOWN if window.count and not window.labelled else label
    grows, has_mean, has_count, has_drift = growth.is_steady(reference), False, False, False
    for statistic in range(spec.size):
        has_mean |= spec.kinds[statistic] == MEAN
        has_count |= spec.kinds[statistic] == COUNT
        has_drift |= spec.kinds[statistic] == DRIFT
    for statistic in range(spec.size):
        kind, value = spec.kinds[statistic], math.nan
        if kind in (COUNT, SUM):
            total = window.count if kind == COUNT else window.sum
            value = total if is_whole and (kind == COUNT or values or not window.count) else value
        elif kind == DRIFT:
            value = math.nan if grows else rise + distance
        elif not values or (kind in (MEAN, QUANTILE) and growth.has_reset(window, reference)):
            continue
        elif kind == MEAN:
            value = min(max(window.sum / values, window.min), window.max)
        elif kind in (MIN, MAX):
            value = window.min if kind == MIN else window.max
        elif kind == QUANTILE:
            value = digest.quantile(merged, spec.parameters[statistic], window.min, window.max)
        else:
            value, shares = window.above[shares] / values, shares + 1
        if not math.isnan(value):
            row = emit(output, slot, statistic, group.end, value)
            row.label = label
            row.by_chance = kind in (MEAN, QUANTILE) and drift.is_by_chance(value, reference)
            if values and (kind == ABOVE or (kind == SUM and has_count)):
                row.by_chance = drift.is_rolling_back(reference)
            if kind == ABOVE:
                level = spec.parameters[statistic]
                row.by_chance |= drift.is_share_returning(value, level, merged, reference)
            if grows:  # Its percentiles tell what its mean does, but less evenly.
                row.by_chance = kind == QUANTILE and has_mean
            elif group.votes > 0 and has_mean and kind in (MEAN, QUANTILE, DRIFT):
                # A rate follows the day's traffic, of which only the mean's model knows.
                row.by_chance = (kind == DRIFT and not rise) or (
                    kind == QUANTILE and not drift.is_far(value, reference)
                )
                if kind == MEAN and has_drift:
                    row.by_chance = sparse.explains(window, reference.sparse)


@inline
def emit(output: Records, slot: int, statistic: int, time: float, value: float) -> Record:
    output[0].cause += 1
    row = output[output[0].cause]
    row.slot, row.statistic, row.time, row.value = slot, statistic, time, value
    row.by_chance, row.revision = False, 0
    return row


@inline
def clear(window: Record) -> None:
    window.count = window.held = window.anomalous = window.labelled = 0
    drop_values(window)


@inline
def drop_values(window: Record) -> None:
    window.missing, window.buffered, window.sum, window.digest.size = window.count, 0, 0.0, 0
    window.above[:], window.bins[:], window.positive = 0, 0, 0
