"""What a fit found, for programs and for people."""

import math
from itertools import islice
from typing import Any

from monitor.core.text import Table, counted
from monitor.detect.detectors.window import WINDOW
from monitor.offline.fit.job import Fit


def as_json(fit: Fit) -> dict[str, Any]:
    aside = fit.set_aside()
    return {
        "detector": fit.model.detector,
        "alpha": fit.model.alpha,
        "threshold": fit.model.threshold,
        "readings": fit.tally.readings,
        "rejected": fit.tally.rejected.total(),
        "not_labelled_normal": fit.left_out,
        "series": {
            name: {
                "n": own.n,
                "mean": own.mean,
                "std": own.std,
                "outliers": aside.get(name, 0),
                "detector": own.detector,
            }
            for name, own in fit.model.series.items()
        },
    }


def as_table(fit: Fit, limit: int) -> Table:
    """The first `limit` series, with those that had outliers at the top."""
    aside, rows = fit.set_aside(), []
    first = dict.fromkeys(name for name in aside if name in fit.model.series)
    for name in islice(first | fit.model.series, limit):
        own = fit.model.series[name]
        figures = mean_and_std(own.mean, own.std)
        rows.append([name, own.detector, f"{own.n:,}", *figures, f"{aside.get(name, 0):,}"])
    more = len(fit.model.series) - len(rows)
    header = ("Series", "Detector", "Readings", "Mean", "Std", "Set aside")
    return Table("Fitted series", header, rows, f"and {more:,} more series" if more else "")


def mean_and_std(mean: float | None, std: float | None) -> tuple[str, str]:
    """The mean gets enough digits for the deviation to show in it.

    >>> mean_and_std(1000000000.0123, 0.5)
    ('1000000000.012', '0.5')
    """
    if mean is None or std is None:
        return "", ""
    digits = math.log10(abs(mean)) - math.log10(std) + 4 if mean and std else 10
    return f"{mean:.{min(max(int(digits), 6), 15)}g}", f"{std:.6g}"


def warnings(fit: Fit) -> list[str]:
    found = []
    if aside := fit.set_aside():
        name = next(iter(aside))
        farthest = fit.moments["farthest"][fit.engine.find(name)]
        found.append(
            f"Set aside {counted(sum(aside.values()), 'gross outlier')} in {len(aside):,} series, "
            f"such as {farthest:g} in {name!r}."
        )
    if short := [
        name for name, own in fit.model.series.items() if own.n < WINDOW and not own.state
    ]:
        found.append(
            f"Fewer than {WINDOW} readings in {len(short):,} series, such as {short[0]!r}: "
            "too few to learn on from, so they will warm up from the stream."
        )
    return found


def headline(fit: Fit) -> str:
    used = int(fit.moments["n"].sum())
    left_out = f", {fit.left_out:,} not labelled normal" if fit.left_out else ""
    return (
        f"Fitted {len(fit.model.series):,} series on {used:,} of "
        f"{counted(fit.tally.readings, 'reading')}{left_out}, {fit.tally.rejects_summary()}"
    )
