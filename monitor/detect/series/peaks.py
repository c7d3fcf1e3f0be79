"""What is kept for each limit that a series is to be warned of. It is stored in pages."""

import numpy as np

from monitor.core.jit import Record, inline

BUCKETS = 384

HISTORY = np.dtype(
    [
        ("width", "f8"),  # seconds
        ("bucket", "i8"),  # the one being filled, counted from 1970
        ("peak", "f8"),  # of that one
        ("count", "i8"),  # of those that are complete, up to `BUCKETS`
        ("peaks", "f4", (BUCKETS,)),
    ]
)
"""The highest level in each of the last buckets of event time.

A level is the value less the limit, negated for a `min`. So every limit is 0, and is met by rising.
"""

FORECAST = np.dtype(
    [
        ("slot", "i4"),
        ("side", "i1"),  # +1 for `max`, -1 for `min`
        ("phase", "u1"),
        ("strays", "u1"),  # readings in a row whose times were far from `latest`
        ("votes", "u1"),  # estimates in a row that speak for the next phase
        ("limit", "f8"),
        ("horizon", "f8"),
        ("latest", "f8"),
        ("levels", "f8", (2,)),  # of the last readings
        ("voted", "f8"),  # when the first of `votes` was made
        ("began", "f8"),
        ("nearest", "f8"),  # the highest level since then
        ("wait", "f8"),  # seconds to the limit by the slow history, as of its last bucket
        ("new_slope", "f8"),  # a second, on top of what the earlier days did
        ("fast", HISTORY),
        ("slow", HISTORY),
    ]
)
QUIET, WARNING, HANDED_OVER = range(3)


@inline
def peak(history: Record, age: int) -> float:
    """Age 0 is the last complete bucket."""
    return float(history.peaks[(history.bucket - 1 - age) % BUCKETS])


@inline
def add(history: Record, time: float, level: float) -> bool:
    """Return whether a bucket was completed. One with no reading repeats the one before."""
    bucket = np.int64(time // history.width)
    if bucket <= history.bucket:
        history.peak = max(history.peak, level)
        return False
    passed = min(bucket - history.bucket, BUCKETS)
    for age in range(passed):
        history.peaks[(bucket - 1 - age) % BUCKETS] = history.peak
    history.count = min(history.count + passed, BUCKETS)
    history.bucket, history.peak = bucket, level
    return True


@inline
def begin(history: Record, width: float, time: float, level: float) -> None:
    history.width, history.bucket = width, np.int64(time // width)
    history.peak, history.count = level, 0
