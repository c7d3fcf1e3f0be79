"""What `monitor calibrate` has learned of a series: an offset to each view's tolerance, by side.

An offset is in doublings. Few series have any, so they are kept apart from the models.
"""

import numpy as np

from monitor.core.errors import ConfigError
from monitor.core.jit import Record, Records, inline
from monitor.core.model import Offsets
from monitor.detect.detectors.auto.model import VIEW_COUNT, VIEW_NAMES

SIDE_NAMES = ("low", "high")
LARGEST = 8.0

FACTORS = np.dtype([("place", "i8"), ("factor", "f8", (2, VIEW_COUNT))])
"""In order of the model's place. The last record is for the series that have none."""


@inline
def factors_of(table: Records, place: int) -> Record:
    low, high = 0, len(table) - 1
    while low < high:
        middle = (low + high) // 2
        if table[middle].place < place:
            low = middle + 1
        else:
            high = middle
    return table[low if table[low].place == place else len(table) - 1]


def as_table(by_place: dict[int, Offsets]) -> Records:
    table = np.ones(len(by_place) + 1, FACTORS)
    table["place"] = [*sorted(by_place), -1]
    for factor, place in zip(table["factor"], sorted(by_place), strict=False):
        for side, views in by_place[place].items():
            for view, offset in views.items():
                factor[SIDE_NAMES.index(side), VIEW_NAMES.index(view)] = 2.0**offset
    return table


def check(offsets: Offsets) -> None:
    for side, views in offsets.items():
        for view, offset in views.items():
            if side not in SIDE_NAMES or view not in VIEW_NAMES or not abs(offset) <= LARGEST:
                raise ConfigError(
                    f"offsets: {side}.{view} must name a side (low, high) and a view "
                    f"({', '.join(VIEW_NAMES)}), and be within ±{LARGEST:g}"
                )
