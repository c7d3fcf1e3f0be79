"""What `auto` keeps for a series. A change of layout or meaning needs a new `VERSION`."""

import numpy as np

from monitor.detect.departure.record import DEPARTURE
from monitor.detect.detectors.reference.record import LEVEL_COUNT, REFERENCE

VERSION = 2

VIEW_COUNT = 10
VALUE, STEP, SWING, RESIDUAL, INNOVATION, UNREST, SHORT, MEDIUM, LONG, SLOW = range(VIEW_COUNT)
VIEW_NAMES = (
    *("value", "step", "swing", "residual", "innovation"),
    *("unrest", "short", "medium", "long", "slow"),
)
MISSED_JOB, ZERO = VIEW_COUNT, VIEW_COUNT + 1
"""Causes of a score that are not views."""

BAND_VIEWS = (RESIDUAL, INNOVATION)
BY_HOUR, BY_DAY = 1, 2
SEASON_SHIFT, CAUSE_MASK = 4, 15
"""Above its cause, `row.cause` has bits for the seasons that shape the expected value."""

RANKS = 24
"""What has happened this often is routine."""


def _each_view(*names: str) -> list[tuple[str, str, tuple[int]]]:
    return [(name, "f8", (VIEW_COUNT,)) for name in names]


# A recent average, and how much of the last reading's distance from it carries over.
FORECAST = np.dtype([(name, "f8") for name in ("average", "lag", "carry", "product", "square")])

VIEWS = np.dtype(
    [
        *_each_view("input", "mean", "precision"),  # the last is 1 / σ
        *((name, "f4", (VIEW_COUNT,)) for name in ("z", "sum", "squares")),  # since the review
        ("extreme", "f4", (2, VIEW_COUNT)),  # by side, since the review
        ("rate", "f4", (VIEW_COUNT,)),  # of the moving averages
        ("value", FORECAST),
        ("residual", FORECAST),
        *((name, "f8") for name in ("fast", "volatility", "count", "forecast_rate", "scale")),
        *((name, "f8") for name in ("second", "fourth")),  # moments of the innovation's z
        ("is_behind", "?"),  # the forecasts have missed some readings
        *_each_view("variance"),
        ("n", "f4", (VIEW_COUNT,)),
        ("by_level", "f4", (LEVEL_COUNT, 2)),  # the long averages of the levels not in use
        ("before_departure", "f4", (3,)),  # the long averages, and the volatility
    ],
    align=True,
)

# The sizes of past excursions, as log₂ z, by side and view.
PEAKS = np.dtype(
    [
        *((name, "f4", (2, VIEW_COUNT)) for name in ("rising", "recent", "earlier")),
        ("reviews", "u1", (2, VIEW_COUNT)),  # since the excursion under way began
        ("scale", "f8"),  # the σ that they are in
        ("faded", "f8"),  # the part of a step that is yet to be taken off `ranked`
        ("ranked", "u1", (2, VIEW_COUNT, RANKS)),
    ],
    align=True,
)

# What every reading touches comes first, to share cache lines.
MODEL = np.dtype(
    [
        ("tolerance", "f4", (2, 2)),  # of `BAND_VIEWS` by side, as of the last review
        ("cause", "i2"),  # of the open departure
        ("far_run", "i2"),  # readings in a row that were far out
        ("cause_tolerance", "f4"),
        ("departed", "i8"),  # the slot in which it began
        ("accepted", "i8"),  # the slot in which the present normal began
        ("views", VIEWS),
        ("reference", REFERENCE),
        ("departure", DEPARTURE),
        ("peaks", PEAKS),
    ],
    align=True,
)
HOT_BYTES = MODEL.fields["reference"][1] + REFERENCE.fields["seasons"][1] + 192  # type: ignore[index]
