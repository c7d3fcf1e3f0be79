"""The observer's one pass over a batch: counts of all rows, and a trace of the watched series."""

import math

import numpy as np
from numpy.typing import NDArray

from monitor.core.jit import Record, Records, inline, kernel

SCORE_EDGES = (0.25, 1.0, 2.0, 4.0, 9.0, 16.0, 25.0, 36.0, 64.0, 100.0, 1000.0, 10000.0)
_EDGES = np.array(SCORE_EDGES)
HISTORY = 240
POINTS_PER_SECOND = 2
"""Of a faster series, the history keeps the readings that scored highest."""
UNWATCHED = -1

# Counts are one vector, so that a commit adds them in one step. Buckets follow the named places.
READINGS, IGNORED, ANOMALIES, EXPECTED, SCORE_SUM, FIRST_BUCKET = range(6)
COUNTS = FIRST_BUCKET + len(SCORE_EDGES) + 1

MEASURES = ("time", "value", "expected", "low", "high", "score", "threshold")
POINT = np.dtype([(name, "f8") for name in MEASURES])
LATEST = np.dtype(
    [
        ("points", "u8"),  # ever written; the history is a ring
        ("tick", "f8"),  # of the newest point, in units of 1 / POINTS_PER_SECOND
        ("peak_score", "f8"),
        ("earlier_peak", "f8"),
        *POINT.descr,
    ]
)


@kernel
def count(rows: Records, table: Records, profiles: Records, counts: NDArray[np.float64]) -> None:
    anomalies, expected, total = 0, 0.0, 0.0
    threshold, tail = math.nan, 0.0
    for index in range(len(rows)):
        row = rows[index]
        if math.isnan(row.score):
            continue
        bucket = FIRST_BUCKET
        for edge in range(len(_EDGES)):
            bucket += row.score > _EDGES[edge]
        counts[bucket] += 1
        anomalies += row.anomaly
        total += row.score

        profile = profiles[table[row.subject].profile if len(profiles) > 1 else 0]
        if math.isnan(profile.alpha) and row.threshold != threshold:
            threshold, tail = row.threshold, math.erfc(math.sqrt(max(row.threshold, 0.0) / 2))
        alpha = tail if math.isnan(profile.alpha) else profile.alpha
        expected += alpha / 2 if profile.direction else alpha
    counts[READINGS] += len(rows)
    counts[ANOMALIES] += anomalies
    counts[EXPECTED] += expected
    counts[SCORE_SUM] += total


@kernel
def trace(
    rows: Records,
    start: int,
    places: NDArray[np.int16],
    latest: Records,
    history: Records,
    room_for_any: bool,
    room_for_alert: bool,
) -> int:
    """Record rows from `start` on. Stop at one whose series should be watched, and return it."""
    for index in range(start, len(rows)):
        row = rows[index]
        if math.isnan(row.value) and math.isnan(row.score):
            continue
        place = places[row.subject]
        if place == UNWATCHED:
            if room_for_any or (row.alert and room_for_alert):
                return index
            continue
        last = latest[place]
        _copy(row, last)
        if row.score > last.peak_score:
            last.peak_score = row.score

        tick = np.floor(row.time * POINTS_PER_SECOND)
        is_new = tick != last.tick
        last.tick, last.points = tick, last.points + np.uint64(is_new)
        point = history[last.points % np.uint64(HISTORY), place]
        if is_new or not point.score > row.score:
            _copy(row, point)
    return len(rows)


@inline
def _copy(row: Record, point: Record) -> None:
    point.time, point.value = row.time, row.value
    point.score, point.threshold = row.score, row.threshold
    point.expected, point.low, point.high = row.expected, row.low, row.high
