"""The report of `monitor fit`: whether the normal law suits each series."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.special import chdtrc, chdtri, ndtri

from monitor.config.detection import DEFAULT_ALPHA
from monitor.core.batch import Floats, Integers
from monitor.core.jit import Record
from monitor.core.text import Table, counted
from monitor.detect.scorer import is_multivariate
from monitor.offline.fit import summary
from monitor.offline.fit.job import Fit
from monitor.offline.report.charts import (
    BLUE,
    INK,
    RED,
    Chart,
    area,
    axes,
    bars,
    guide,
    line,
    points,
    upright,
)
from monitor.offline.report.document import TABLE_ROWS, Document
from monitor.offline.report.shape import (
    ALPHAS,
    FINE_BINS,
    JUDGED_AT,
    Shapes,
    fine_histograms,
    measure_shapes,
)
from monitor.offline.spool import Spool

SERIES_DRAWN = 20
QUANTILES = 120


def write_fit_report(fit: Fit, readings: Spool, sources: Sequence[str], path: Path) -> None:
    moments = fit.moments
    shapes = measure_shapes(readings, moments)
    badness, varies = shapes.badness(), moments["std"] > 0
    ranked = np.lexsort((-badness, ~varies))[: np.count_nonzero(varies)]
    ranked = np.concatenate([ranked, np.flatnonzero(moments["std"] == 0)])
    drawn = ranked[: min(SERIES_DRAWN, np.count_nonzero(varies))]

    document = Document("Fit report", sources, fit.model.detector)
    document.tiles(
        {
            "Models": f"{len(fit.model.series):,}",
            "Readings fitted": f"{moments['n'].sum():,}",
            "Series that are not normal": f"{np.count_nonzero(badness > 1):,}",
            "Outliers set aside": f"{sum(fit.set_aside().values()):,}",
            "Rejected": f"{fit.tally.rejected.total():,}",
        }
    )
    for warning in [*_advice(fit, int(np.count_nonzero(badness > 1))), *summary.warnings(fit)]:
        document.notice(warning)
    if len(ranked) > 1 or len(ranked) > len(drawn):
        document.table(_table(fit, shapes, ranked), linked=len(drawn))
    if any(own.mean is None for own in fit.model.series.values()):
        document.table(summary.as_table(fit, TABLE_ROWS))
    histograms, words = (
        fine_histograms(readings, moments, drawn),
        shapes.words(drawn, moments["std"]),
    )
    for rank, slot in enumerate(drawn.tolist()):
        series, fine = moments[slot], histograms[rank]
        charts = [_histogram(series, fine), _qq(series, fine), _exceedances(shapes, slot)]
        document.section(
            fit.engine.names[slot], _account(fit, slot, words[rank]), charts, rank=rank
        )
    _add_threshold(document, fit)
    document.write(path)


def _advice(fit: Fit, not_normal: int) -> list[str]:
    if not not_normal:
        return []
    remedy = (
        "The auto detector allows for that, on data with times."
        if fit.model.detector in ("auto", "normal")
        else ""
    )
    return [
        f"The data is not normal in {not_normal:,} series, where a normal model will not keep to "
        f"its false-alarm probability α. {remedy} With labels, calibrate sets the threshold."
    ]


def _table(fit: Fit, shapes: Shapes, ranked: Integers) -> Table:
    listed, rows = ranked[:TABLE_ROWS], []
    for slot, word in zip(listed.tolist(), shapes.words(listed, fit.moments["std"]), strict=True):
        series = fit.moments[slot]
        rows.append(
            [
                fit.engine.names[slot],
                word,
                f"{series['n']:,}",
                *summary.mean_and_std(series["mean"], series["std"]),
                f"{shapes.exceeding[slot, JUDGED_AT] / series['n']:.2%}",
                f"{series['read'] - series['n']:,}",
            ]
        )
    over = f"Flagged at α = {ALPHAS[JUDGED_AT]:.1%}"
    header = ("Series", "Shape", "Readings", "Mean", "Std", over, "Set aside")
    more = (
        f" These are the first {len(rows):,} of {len(ranked):,}." if len(ranked) > len(rows) else ""
    )
    return Table("Series", header, rows, f"The least normal come first.{more}")


def _account(fit: Fit, slot: int, word: str) -> str:
    series, profile = fit.moments[slot], fit.engine.profile(slot)
    mean, std = summary.mean_and_std(series["mean"], series["std"])
    text = f"{word}. Mean {mean} and deviation {std}, from {counted(series['n'], 'reading')}."
    if fit.engine.is_rate(slot):
        text += " The counter is read as a rate."
    if profile.transform != "none":
        text += f" Values are shown after the {profile.transform} transform."
    if aside := series["read"] - series["n"]:
        text += f" Set aside: {counted(aside, 'outlier')}, as far off as {series['farthest']:g}."
    return text


def _values(series: Record, bins: Integers) -> Floats:
    values: Floats = series["min"] + (series["max"] - series["min"]) * ((bins + 0.5) / FINE_BINS)
    return values


def _histogram(series: Record, fine: Integers) -> Chart:
    filled, span = np.flatnonzero(fine), series["max"] - series["min"]
    count = int(np.clip(1.5 * math.sqrt(series["n"]), 8, 70))
    width = span / count
    if len(filled) <= series["n"] / 5 and series["step"] > width / 8:
        # Quantised values would make a comb, unless each bar holds a whole number of steps.
        width = series["step"] * math.ceil(width / series["step"])
        start = series["min"] - series["step"] / 2
    else:
        start = series["min"]
    heights = np.bincount(((_values(series, filled) - start) // width).astype(int), fine[filled])
    centres = start + width * (np.arange(len(heights)) + 0.5)
    z = np.linspace(-4, 4, 161)
    bell = series["n"] * width / series["std"] * np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    traces = [
        bars("Readings", centres, heights, BLUE, 0.55),
        line("Fitted normal", series["mean"] + series["std"] * z, bell, RED)
        | {"hoverinfo": "skip"},
    ]
    layout = axes("Value", "Readings") | {"bargap": 0.06}
    return Chart("Histogram", "Normal data follows the curve.", traces, layout)


def _qq(series: Record, fine: Integers) -> Chart:
    n = int(series["n"])
    tail = np.geomspace(1, n, QUANTILES)
    ranks = np.unique(np.concatenate([np.linspace(1, n, QUANTILES), tail, n + 1 - tail]).round())
    z = ndtri((ranks - 0.5) / n)
    values = _values(series, np.cumsum(fine).searchsorted(ranks))
    ends = z[[0, -1]]
    traces = [
        points("Readings", z, values, BLUE, size=5),
        line("Fitted normal", ends, series["mean"] + series["std"] * ends, RED),
    ]
    layout = axes("Normal quantile, in deviations", "Value")
    return Chart("Q-Q plot", "Normal data follows the line, to both ends.", traces, layout)


def _exceedances(shapes: Shapes, slot: int) -> Chart:
    counts, n = shapes.exceeding[slot], shapes.n[slot]
    shown = (counts > 0) | (ALPHAS * n >= 1) | (ALPHAS >= 0.01)
    alphas, counts = ALPHAS[shown], counts[shown]
    floor = min(alphas.min(), 0.5 / n)
    hover = "α = %{x}: %{customdata:,} readings<extra></extra>"
    seen, none = counts > 0, counts == 0
    observed = points("Observed", alphas[seen], counts[seen] / n, BLUE, size=8)
    traces = [
        observed | {"customdata": counts[seen], "hovertemplate": hover, "mode": "lines+markers"},
        guide("Expected", alphas, alphas, RED),
        points(
            "None", alphas[none], [floor] * none.sum(), BLUE, size=8, symbol="triangle-down-open"
        ),
    ]
    powers = {"type": "log", "dtick": 1, "exponentformat": "power", "minexponent": 1}
    layout = axes("False-alarm probability α", "Share of readings flagged", powers, powers)
    return Chart("Exceedance rate", "Above the line, more is flagged than α says.", traces, layout)


def _add_threshold(document: Document, fit: Fit) -> None:
    detection, own = fit.engine.policy.detection, next(iter(fit.model.series.values()))
    freedom = len((own.state or {}).get("channels", "")) if is_multivariate(own.detector) else 1
    threshold = detection.threshold or chdtri(freedom, detection.alpha or DEFAULT_ALPHA)
    if own.detector.partition(":")[0] not in ("score", "river") and threshold > 0:
        about = "Scores are on the χ² scale: on normal data, the squared distance in deviations."
        document.section("The threshold", about, [_chi2(float(threshold), freedom)])


def _chi2(threshold: float, freedom: int) -> Chart:
    alpha, end = chdtrc(freedom, threshold), max(1.5 * threshold, 8.0)
    x = np.union1d(np.linspace(0.02, end, 400), [threshold])
    half = freedom / 2
    logs = (half - 1) * np.log(x) - x / 2 - half * math.log(2) - math.lgamma(half)
    density, beyond = np.exp(np.maximum(logs, -600)), x >= threshold
    traces = [
        line(f"χ², {counted(freedom, 'degree')} of freedom", x, density, BLUE),
        area("Rejection region", x[beyond], density[beyond], RED, 0.35, "tozeroy"),
    ]
    # A thin tail is invisible on a linear axis.
    y = {"type": "log"} if alpha < 0.01 else {"range": [0, min(0.6, 1.1 * density.max())]}
    layout = axes("Score", "Density", {"range": [0, end]}, y) | {
        "shapes": [upright(threshold, INK)]
    }
    note = f"Scores above {threshold:.5g} are flagged. The shaded area is α = {alpha:.3g}."
    return Chart("χ² density", note, traces, layout, 280)
