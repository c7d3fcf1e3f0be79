"""The records of a reference. They are stored: see `state.migrations`."""

import numpy as np

from monitor.detect.detectors.window import WINDOW

HOUR = 3600.0
DAY = 86400.0
DAYS = 14
SLOTS = 24 * DAYS
WEEK = 168
CLEAN, HELD, HELD_LONG, VOID = range(4)
"""A slot was outside any departure; in its first day; in a later one; or is not to be kept."""
LEVEL_COUNT = 6
UNRELATED = 128.0
"""A past extreme that is this many times farther out excuses nothing: it may be an error code."""
LOW, HIGH = 0, 1
"""The index of a side."""


def _numbers(*names: str) -> list[tuple[str, str]]:
    return [(name, "f8") for name in names]


# One hour of history, or one day at daily readings. See `history` for the coding.
SLOT = np.dtype([("mean", "f4"), ("reach", "u2", (2,))])

# What earlier visits say of one slot. Extremes are negated on the low side.
OUTLOOK = np.dtype(
    [
        *_numbers("daily", "weekly"),
        ("routine", "f8", (2,)),  # the extreme that is reached on a schedule
        ("day_extremes", "f4", (2, 2)),  # by side: the farthest two of the last seven days
        ("week_extremes", "f4", (2, 2)),  # and of the last two weeks
    ]
)

SEASONS = np.dtype(
    [
        ("slot", "i8"),  # the present one, counted from the epoch in local time
        *_numbers("width", "centre"),  # its seconds, and where in it readings fall on average
        *_numbers("daily_weight", "weekly_weight"),
        *_numbers("step"),  # by how much this slot tends to differ from the last
        ("curve", "f8", (3,)),  # the seasons' part of the expected value: before, now and next
        ("spreads", "f4", (3,)),  # likewise, σ as a share of the series' `scale`
        ("visits", "f4"),
        *_numbers("phase_sum", "level_sum", "low", "high", "spread_sum"),
        *((name, "f4") for name in ("count", "level_count", "spread_count")),
        ("held", "u1"),  # of the present slot
        *_numbers("missed", "missed_level", "missed_base"),  # see `schedule.find_missed_job`
        *_numbers("unit", "daily_offset"),
        *_numbers("daily_product", "daily_square", "weekly_product", "weekly_square"),
        ("outlooks", OUTLOOK, (3,)),
        ("spread", "f4", (24,)),
        ("history", SLOT, (SLOTS,)),
    ],
    align=True,
)

LEVEL = np.dtype(
    [
        *_numbers("mean", "variance", "inverse_std"),
        *((name, "f4") for name in ("n", "weight", "skewness", "kurtosis", "visits")),
        ("routine", "?"),
        ("counted", "?"),  # it has had its one visit of the present departure
    ],
    align=True,
)

LEVELS = np.dtype(
    [
        ("current", "u1"),  # the level of the last reading
        ("chosen", "u1"),  # the last routine one
        ("stay", "u1"),  # readings at the current one
        ("in_force", "?"),
        *_numbers("seasonal_error", "span"),
        ("each", LEVEL, (LEVEL_COUNT,)),
    ],
    align=True,
)

TREND = np.dtype([*_numbers("slope", "sum", "count"), ("day", "i8"), ("means", "f8", (DAYS + 1,))])

REFERENCE = np.dtype(
    [
        *_numbers("age", "seconds", "gap", "time"),
        *_numbers("origin", "n", "mean", "bias", "memory"),
        *_numbers("scale", "scale_n", "scale_memory"),
        # The median size of a change, how many were seen, and the share of readings with none.
        *_numbers("change", "last_deviation"),
        *((name, "f4") for name in ("changes", "like_changes", "repeats", "run")),
        *_numbers("floor"),  # of any σ
        *_numbers("lowest", "highest", "nearest_zero"),
        ("zeros", "f4"),
        ("newest", "i4"),
        ("window", "f8", (WINDOW,)),
        ("levels", LEVELS),
        ("trend", TREND),
        ("seasons", SEASONS),
    ],
    align=True,
)
