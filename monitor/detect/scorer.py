"""What a detector provides: the models of its series, and a pass over each batch."""

from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name
from typing import Any, ClassVar, NamedTuple

import numpy as np

from monitor.config.policy import Policy
from monitor.core.batch import Integers
from monitor.core.errors import ConfigError
from monitor.core.jit import Record, Records
from monitor.core.model import Offsets, SeriesFit
from monitor.core.table import Table

SCORERS = {
    "auto": "monitor.detect.detectors.auto:Auto",
    "normal": "monitor.detect.detectors.normal:Normal",
    "hotelling": "monitor.detect.detectors.hotelling:Hotelling",
    "score": "monitor.detect.detectors.score:GivenScore",
    "river": "monitor.detect.detectors.river:River",
}
"""Imported on first use, so that only the kernels in use are loaded."""


class Work(NamedTuple):
    """One batch, as a detector sees it. The arrays' records are those of `records`."""

    rows: Records
    series: Records
    profiles: Records
    events: Records
    record: Integers
    """For each row, a number that it shares with the other readings of its record."""


class Cause(NamedTuple):
    phrase: str
    """Goes before "since 02:51": "high", or "low for a Tuesday at 14:00"."""
    channels: list[str] | None = None


class Scorer:
    """Holds one record of `dtype` for each of its series, at the place `series.model`.

    A zeroed record is a model that has seen nothing.
    """

    dtype: ClassVar[np.dtype[np.void]]
    multivariate: ClassVar[bool] = False
    """It scores a record's channels as one series, which it adds with the channel `JOINT`.

    The last row of each record gets that series as its `subject`, and the others get -1.
    """

    is_robust: ClassVar[bool] = False
    """`fit` gives it gross outliers too, since it can tell a job from a glitch."""

    def __init__(self, name: str, code: int, catalog: Any) -> None:
        self.name = name
        self.code = code
        self.catalog = catalog
        self.table = Table(self.dtype)

    @classmethod
    def check(cls, name: str) -> None:
        """Raise `ConfigError` if the detector cannot be used under this name."""

    def ready(self) -> None:
        """Called before each batch, while series may still be added."""

    def scan(self, work: Work) -> None:
        """Score, judge and then learn each row whose `detector` is `code` and whose `x` is set."""
        raise NotImplementedError

    def repeated_scan(self, work: Work) -> Callable[[], None]:
        """`scan`, for arrays that are filled again for each call."""
        return partial(self.scan, work)

    def enrol(self, slots: Integers) -> Integers:
        """Make blank models for new series, and return their places."""
        return self.table.allocate(len(slots))

    def seed(self, place: int, fit: SeriesFit, frozen: bool) -> None:
        """Start a model from a fit, which may be another detector's. Ignore one of no use."""

    def set_offsets(self, place: int, given: Offsets | None) -> None:
        """Put a series' calibration in force, whatever its model has learned. Only `auto` does."""

    def export(self, place: int) -> dict[str, Any]:
        """The fields of a `SeriesFit` from which `seed` rebuilds the model."""
        return {}

    def describe(self, row: Record, index: int) -> Cause:
        """Why row `index` of the last batch raised an alert."""
        return Cause("low" if row["value"] < row["low"] else "high")

    def accept(self, place: int) -> bool:
        """Have the model take its departure as the new normal. Return False if it has no level."""
        return False

    def release(self, places: Integers) -> None:
        self.table.release(places)

    def dump(self, places: Integers) -> bytes:
        return self.table.dump(places)

    def load(self, count: int, stored: bytes) -> Integers:
        """Take back `count` models from `dump`, and return their new places."""
        places = self.table.allocate(count)
        self.table.load(places, stored)
        return places

    @property
    def has_extras(self) -> bool:
        """False if `dump_extras` would give nothing for any model."""
        return type(self).dump_extras is not Scorer.dump_extras

    def dump_extras(self, places: Integers) -> bytes:
        """What a few of the models keep outside `table`."""
        return b""

    def load_extras(self, places: Integers, stored: bytes) -> None:
        """Called after `load`, if `dump_extras` gave anything."""


def scorer_class(detector: str) -> type[Scorer]:
    found: type[Scorer] = resolve_name(SCORERS[detector.partition(":")[0]])
    return found


def is_multivariate(detector: str) -> bool:
    return scorer_class(detector).multivariate


def check_detectors(policy: Policy) -> None:
    """Raise `ConfigError` unless each detector that the settings name can be built."""
    rules = enumerate(policy.detection.rules)
    named = {"detector": policy.detector} | {f"rules[{at}]": rule.detector for at, rule in rules}
    for key, detector in named.items():
        if detector and detector.startswith("river:"):
            scorer_class(detector).check(detector)
        elif detector and (detector not in SCORERS or detector == "river"):
            known = ", ".join(SCORERS).replace(", river", " or river:CLASS")
            raise ConfigError(f"bad setting: {key}: unknown detector {detector!r}; choose {known}")
