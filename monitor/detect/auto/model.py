"""What `auto` keeps for a series. A change of layout or meaning needs a new `VERSION`."""

import numpy as np

from monitor.detect.window import WINDOW

VERSION = 1

LEVEL, STEP, SWING, SURGE, DRIFT, WEEK = range(6)
VIEW_COUNT = 6
SHIFT = VIEW_COUNT
"""The cause of a score that comes from a held shift rather than from a view."""

PEAKS = 4

TAIL = np.dtype(
    [
        ("reach", "f8"),  # the deviation that scores the default threshold
        ("rising", "f8"),  # the peak of the excursion under way
        ("sizes", "f8", (PEAKS,)),
        ("weights", "f4", (PEAKS,)),
        ("rested", "u1"),  # reviews since `rising` last rose
    ]
)

VIEW = np.dtype(
    [
        ("n", "f8"),
        ("mean", "f8"),
        ("variance", "f8"),
        ("std", "f8"),  # as of the last review, and never below the sensor's resolution
        ("band", "f8"),  # the reach before the tail correction; 0 while the view is silent
        ("baseline", "f8"),  # for the present reading; NaN where the view has none
        ("smoothed", "f8"),  # the moving average of the value less the baseline
        ("size", "f8"),  # the present reading's deviation, signed
        ("cost", "f4"),
        ("tails", TAIL, (2,)),  # low, high
    ]
)

SLOT = np.dtype([("mean", "f8"), ("visits", "u1")])

JOB = np.dtype([("ratio", "f4"), ("minute", "u1"), ("days", "u1")])

SPREAD = np.dtype([("n", "f8"), ("variance", "f8")])

MODEL = np.dtype(
    [
        ("age", "i8"),  # readings since the last restart
        ("origin", "f8"),  # all other levels are relative to it
        ("step", "f8"),  # the sensor's resolution, or 0 if unknown
        ("time", "f8"),
        ("gap", "f8"),  # the usual seconds between readings
        ("recent", "f8"),  # the slow moving average
        ("lag", "f8"),  # the last reading less `recent`
        ("lag_product", "f8"),
        ("lag_square", "f8"),
        ("carry", "f8"),  # the share of `lag` that carries over to the next reading
        ("mean_step", "f8"),  # the step view's mean absolute deviation
        ("shift", "f8"),  # the mean distance of a held shift
        ("around_recent", SPREAD),
        ("around_day", SPREAD),
        ("hour", "i8"),  # local, since the epoch
        ("hour_sum", "f8"),
        ("hour_count", "f8"),
        ("views", VIEW, (VIEW_COUNT,)),
        ("window", "f8", (WINDOW,)),
        ("newest", "u1"),  # in `window`
        ("away", "u1"),  # readings in a row that were far from the anchor
        ("clipped", "u1"),  # readings in a row that were clipped, outside any incident
        ("warm", "?"),
        ("burst", JOB),  # in the present hour
        ("jobs", JOB, (24,)),
        ("day", SLOT, (24,)),
        ("week", SLOT, (168,)),
    ]
)
