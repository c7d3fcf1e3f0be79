"""The records of a joint model. `GROUP` and `CHANNEL` are stored: see `migrations.PAGES`."""

import numpy as np

from monitor.detect.detectors.window import WINDOW

MAX_CHANNELS = 64

GROUP = np.dtype(
    [
        ("n", "f8"),
        ("weight", "f8"),  # as in `normal.MODEL`
        ("age", "i8"),  # records since the last restart
        ("smoothed", "f8"),  # that view's T², a record ago
        ("size", "i8"),
        ("members", "i8", (MAX_CHANNELS,)),  # places in the table of channels
    ]
)

CHANNEL = np.dtype(
    [
        ("active", "f8"),  # 1 once it has had a value
        ("mean", "f8"),
        ("step", "f8"),  # as in `normal.MODEL`
        ("share", "f8"),  # of the records in which it has a value
        ("last", "f8"),  # its latest value, which stands in for missing ones in learning
        ("before", "f8"),  # `last`, a record ago
        ("lagged", "f8"),  # its clipped deviation, a record ago
        ("smoothed", "f8"),
        ("departures", "f8"),  # far from a resting value, while it was learned unscored
        ("window", "f8", (WINDOW,)),
        ("covariance", "f8", (MAX_CHANNELS,)),  # with each earlier channel, and itself
        ("change_covariance", "f8", (MAX_CHANNELS,)),  # the same, of changes between records
    ]
)

LINK = np.dtype([("group", "i4"), ("channel", "i4")])
"""For the slot of a channel: its group's slot, and its number in the group."""

PRESENT = np.dtype(
    [
        ("number", "i8"),
        ("place", "i8"),
        ("row", "i8"),
        ("deviation", "f8"),
        ("level", "f8"),  # the whitened deviation
        ("smoothed", "f8"),  # each view's whitened value, and the inverse of its variance
        ("smoothed_weight", "f8"),
        ("sudden", "f8"),
        ("sudden_weight", "f8"),
    ]
)
"""Scratch, for each channel that has a value in the record at hand."""
