"""The model file: what `fit` and `calibrate` write, and `run` and `score` start from."""

from typing import Any

import msgspec

VERSION = 2
CUTS = 19


class Reference(msgspec.Struct, forbid_unknown_fields=True):
    """The distribution that a window's `drift` is measured against."""

    cuts: list[float]
    counts: list[float]
    """Of the readings below, between and above the cuts, and then of the missing ones."""

    def __post_init__(self) -> None:
        is_whole = (len(self.cuts), len(self.counts)) == (CUTS, CUTS + 2)
        if not (is_whole and self.cuts == sorted(self.cuts) and min(self.counts) >= 0):
            raise ValueError("the reference for drift is damaged")


Offsets = dict[str, dict[str, float]]
"""By side and then by view: the doublings that are added to one of `auto`'s tolerances."""


class SeriesFit(msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """One series' model. With `n` at 0 it holds a choice of detector or a calibration alone."""

    detector: str
    n: int = 0
    mean: float | None = None
    std: float | None = None
    """The maximum-likelihood deviation."""
    step: float | None = None
    """The smallest non-zero change between two readings in a row."""
    threshold: float | None = None
    offsets: Offsets | None = None
    state: dict[str, Any] | None = None
    """What a detector keeps besides the above, in its own terms."""
    counter: bool = False
    """The series was found to be a counter, so the model is of its rate."""
    alias: str | None = None
    """What the series is called in another shape of input: `pump` in CSV is `pump.temp` in JSON."""
    window: float | None = None
    """For the statistic of a window, its seconds."""
    reference: Reference | None = None


class Model(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    version: int = VERSION
    detector: str
    alpha: float | None = None
    threshold: float | None = None
    """With `alpha`, the choice for series that have no threshold of their own."""
    calibration: dict[str, Any] | None = None
    series: dict[str, SeriesFit] = {}


def with_aliases(series: dict[str, SeriesFit]) -> dict[str, SeriesFit]:
    aliased = {fit.alias: fit for fit in series.values() if fit.alias}
    return aliased | series if aliased else series
