"""What `auto` keeps for a series. A change of layout or meaning needs a new `VERSION`."""

import numpy as np

from monitor.detect.detectors.window import WINDOW

VERSION = 1

VIEW_COUNT = 7
LEVEL, STEP, SWING, SURGE, UNREST, DRIFT, WEEK = range(VIEW_COUNT)
SHIFT = VIEW_COUNT
"""The cause of a score that comes from a held shift rather than from a view."""

PEAKS = 4

VIEW = np.dtype(
    [
        ("n", "f8"),
        ("mean", "f8"),
        ("variance", "f8"),
        ("std", "f8"),  # as of the last review, and never below the sensor's resolution
        ("band", "f8"),  # the tolerance before the tail correction; 0 while the view is silent
        ("reach", "f8", (2,)),  # the tolerance after it, below and above
        ("baseline", "f8"),  # for the present reading; NaN where the view has none
        ("smoothed", "f8"),  # the moving average of the value less the baseline
        ("deviation", "f8"),  # of the present reading
    ]
)

TAIL = np.dtype(
    [
        ("rising", "f8"),  # the peak of the excursion under way
        ("rested", "u1"),  # reviews since it last rose
        ("sizes", "f8", (PEAKS,)),
        ("weights", "f4", (PEAKS,)),
    ]
)

WEEK_SLOT = np.dtype([("mean", "f4"), ("visits", "u1")])
DAY_SLOT = np.dtype([("job_ratio", "f4"), ("job_days", "u1"), *WEEK_SLOT.descr])
SPREAD = np.dtype([("n", "f8"), ("variance", "f8")])

# What every reading touches comes first, to share cache lines.
MODEL = np.dtype(
    [
        ("age", "i8"),  # readings since the last restart
        ("origin", "f8"),  # all other levels are relative to it
        ("resolution", "f8"),  # the finest change seen, or 0
        ("time", "f8"),
        ("gap", "f8"),  # the usual seconds between readings
        ("recent", "f8"),  # the value's moving average
        ("lag", "f8"),  # the last reading less `recent`
        ("lag_product", "f8"),
        ("lag_square", "f8"),
        ("carry", "f8"),  # the share of `lag` that carries over to the next reading
        ("mean_step", "f8"),  # the step view's mean absolute deviation
        ("heaviness", "f8"),
        ("shift", "f8"),  # the mean distance of a held shift
        ("former", "f8"),  # the level before the last new normal
        ("around_recent", SPREAD),
        ("around_day", SPREAD),
        ("hour", "i8"),  # local, since the epoch
        ("hour_sum", "f8"),
        ("hour_count", "f8"),
        ("hour_ratio", "f8"),  # the largest
        ("slot_unit", "f8"),  # of the slots' means, so that four bytes serve any magnitude
        ("bursts", "f8"),  # of exceedances, in about the last day
        ("burst_ends", "i8"),  # the age from which an exceedance starts another burst
        ("newest", "u1"),  # in `window`
        ("away", "u1"),  # readings in a row that were far from the anchor
        ("ignored", "u1"),  # readings in a row that were clipped, outside any incident
        ("warm", "?"),
        ("views", VIEW, (VIEW_COUNT,)),
        ("window", "f8", (WINDOW,)),
        ("day", DAY_SLOT, (24,)),
        ("week", WEEK_SLOT, (168,)),
        ("tails", TAIL, (VIEW_COUNT, 2)),
    ]
)
HOT_BYTES = MODEL.fields["day"][1]  # type: ignore[index]
