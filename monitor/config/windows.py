"""Settings for windows, and the names of their statistics."""

import math
import re
from contextlib import suppress
from typing import NamedTuple

STATISTIC = "__statistic__"
"""The label by which a window's series is known. Alerts leave it out."""

DEFAULT_STATS = ("count", "mean", "p50", "p95", "p99", "drift")
MOST_STATS, MOST_ABOVE = 16, 4
SHORTEST_WINDOW = 0.01
LONGEST_DEFAULT_WAIT = 60.0
WINDOW_HINT = "To watch their rate and distribution rather than each one, give --window 5m"


class Statistic(NamedTuple):
    """
    >>> Statistic.parse("p99.9"), Statistic.parse("above:0.8").parameter
    (Statistic(kind='quantile', parameter=0.999), 0.8)
    """

    kind: str
    parameter: float = math.nan

    @classmethod
    def parse(cls, name: str) -> "Statistic":
        if name in ("count", "mean", "sum", "min", "max", "drift"):
            return cls(name)
        if re.fullmatch(r"p(\d\d?(\.\d+)?|100)", name):
            return cls("quantile", float(f"{name[1:]}e-2"))
        with suppress(ValueError):
            if name.startswith("above:") and math.isfinite(level := float(name[6:])):
                return cls("above", level)
        raise ValueError(
            f"stats: {name!r} is not count, mean, sum, min, max, drift, a percentile such as "
            "p95 or p99.9, or a share such as above:0.9"
        )

    @property
    def has_units(self) -> bool:
        """Whether it is on the scale of the readings, so that their limits fit it too."""
        return self.kind in ("mean", "min", "max", "quantile")


def check_windows(window: float | None, wait: float | None, stats: tuple[str, ...] | None) -> None:
    if window is not None and window < SHORTEST_WINDOW:
        raise ValueError("window must be at least 10ms, or never")
    if wait is not None and (math.isinf(wait) or wait > (window or math.inf)):
        raise ValueError("window_wait cannot be longer than window")
    if stats is None:
        return
    kinds = [Statistic.parse(name).kind for name in stats]
    if not 0 < len(set(stats)) == len(stats) <= MOST_STATS:
        raise ValueError(f"stats must name 1 to {MOST_STATS} statistics, each once")
    if kinds.count("above") > MOST_ABOVE:
        raise ValueError(f"stats can hold at most {MOST_ABOVE} shares such as above:0.9")


def windowed_name(name: str, labels: dict[str, str]) -> str | None:
    """For the series of a statistic, the name of what is windowed."""
    statistic = labels.get(STATISTIC)
    return None if statistic is None else name.removesuffix(f".{statistic}")
