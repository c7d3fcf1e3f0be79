"""The report of `monitor fit`: whether the normal law suits each series."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, chdtri, ndtri

from monitor.core.batch import Floats, Integers
from monitor.core.jit import Record
from monitor.core.text import Table, counted
from monitor.detect.scorer import is_multivariate
from monitor.offline.fit import summary
from monitor.offline.fit.job import Fit
from monitor.offline.report.charts import (
    BLUE,
    FINEST,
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
from monitor.offline.report.choice import HOW_TO_DRAW, choose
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
THRESHOLDS_DRAWN = 6


def write_fit_report(
    fit: Fit, readings: Spool, sources: Sequence[str], path: Path, named: Sequence[str] = ()
) -> None:
    moments = fit.moments
    shapes = measure_shapes(readings, moments)
    varies = _varies(fit)
    badness = shapes.badness() * varies
    ranked = np.lexsort((-badness, ~varies))[: np.count_nonzero(varies)]
    choice = choose(ranked, fit.engine.names, named, SERIES_DRAWN)
    ranked = np.concatenate([choice.ranked, np.flatnonzero(~varies & (moments["n"] > 0))])
    drawn = ranked[: choice.drawn]

    detectors = sorted({own.detector for own in fit.model.series.values()})
    document = Document("Fit report", sources, ", ".join(detectors))
    document.tiles(
        {
            "Models": f"{len(fit.model.series):,}",
            "Readings fitted": f"{moments['n'].sum():,}",
            "Series that are not normal": f"{np.count_nonzero(badness > 1):,}",
            "Outliers set aside": f"{sum(fit.set_aside().values()):,}",
            "Rejected": f"{fit.tally.rejected.total():,}",
        }
    )
    advice = _advice(fit, np.flatnonzero(badness > 1))
    for warning in [*advice, *summary.warnings(fit), *choice.notices]:
        document.notice(warning)
    if len(ranked) > 1 or len(ranked) > len(drawn):
        document.table(_table(fit, shapes, ranked, len(drawn)), linked=len(drawn))
    if any(own.mean is None for own in fit.model.series.values()):
        document.table(summary.as_table(fit, TABLE_ROWS))
    histograms, words = (
        fine_histograms(readings, moments, drawn),
        shapes.words(drawn, moments["std"]),
    )
    for rank, slot in enumerate(drawn.tolist()):
        series, fine = moments[slot], histograms[rank]
        exceedances = _exceedances(shapes, slot, fit.engine.profile(slot).alpha)
        charts = [_histogram(series, fine), _qq(series, fine), exceedances]
        document.section(
            fit.engine.names[slot], _account(fit, slot, words[rank]), charts, rank=rank
        )
    _add_thresholds(document, fit)
    document.write(path)


def _varies(fit: Fit) -> NDArray[np.bool_]:
    low, high = fit.moments["min"], fit.moments["max"]
    with np.errstate(invalid="ignore"):
        varies: NDArray[np.bool_] = high - low > FINEST * np.abs(high) + 1e-150
    varies &= fit.moments["std"] > 0
    return varies


def _detector(fit: Fit, slot: int) -> str:
    """The fit's engine measures every series as `normal` would, so ask the model."""
    names = (fit.engine.names[slot], fit.engine.identity(slot).entity)
    models = (fit.model.series[name] for name in names if name in fit.model.series)
    return next((own.detector for own in models), fit.model.detector)


def _level(fit: Fit, slot: int) -> str:
    alpha, threshold = fit.engine.profile(slot).alpha, fit.engine.series["threshold"][slot]
    return f"α = {alpha:g}" if alpha else f"threshold {threshold:.10g}"


def _advice(fit: Fit, not_normal: Integers) -> list[str]:
    detectors = Counter(_detector(fit, slot) for slot in not_normal.tolist())
    advice = []
    if count := detectors.pop("normal", 0):
        advice.append(
            f"The data is not normal in {count:,} series, where the normal detector will not keep "
            "to its false-alarm probability α. The auto detector allows for that, on data with "
            "times. With labels, calibrate sets the threshold."
        )
    if adapting := [name for name in ("auto", "hotelling") if detectors[name]]:
        count = sum(detectors[name] for name in adapting)
        advice.append(
            f"The data is not normal in {count:,} series that {' or '.join(adapting)} judges. It "
            "allows for that, so expect fewer alerts than the exceedance rates below suggest."
        )
    return advice


def _table(fit: Fit, shapes: Shapes, ranked: Integers, drawn: int) -> Table:
    listed, rows = ranked[:TABLE_ROWS], []
    for slot, word in zip(
        listed.tolist(), shapes.words(listed, fit.moments["std"] * _varies(fit)), strict=True
    ):
        series = fit.moments[slot]
        rows.append(
            [
                fit.engine.names[slot],
                word,
                _detector(fit, slot),
                _level(fit, slot),
                f"{series['n']:,}",
                *summary.mean_and_std(series["mean"], series["std"]),
                f"{shapes.exceeding[slot, JUDGED_AT] / series['n']:.2%}",
                f"{series['read'] - series['n']:,}",
            ]
        )
    over = f"Flagged at α = {ALPHAS[JUDGED_AT]:.1%}"
    header = ("Series", "Shape", "Detector", "Level", "Readings", "Mean", "Std", over, "Set aside")
    more = (
        f" These are the first {len(rows):,} of {len(ranked):,}." if len(ranked) > len(rows) else ""
    )
    more += f" {HOW_TO_DRAW}" if np.count_nonzero(_varies(fit)) > drawn else ""
    return Table("Series", header, rows, f"The least normal come first.{more}")


def _account(fit: Fit, slot: int, word: str) -> str:
    series, profile = fit.moments[slot], fit.engine.profile(slot)
    mean, std = summary.mean_and_std(series["mean"], series["std"])
    text = f"{word}. Mean {mean} and deviation {std}, from {counted(series['n'], 'reading')}."
    text += f" Judged by {_detector(fit, slot)}, at {_level(fit, slot)}."
    if fit.engine.is_rate(slot):
        text += " The counter is read as a rate."
    if profile.transform.startswith("log"):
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


def _exceedances(shapes: Shapes, slot: int, alpha: float | None) -> Chart:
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
    if alpha and alphas.min() <= alpha <= alphas.max():
        layout["shapes"] = [upright(alpha, INK) | {"showlegend": True, "name": "α in force"}]
    return Chart("Exceedance rate", "Above the line, more is flagged than α says.", traces, layout)


def _add_thresholds(document: Document, fit: Fit) -> None:
    """A chart for each level that rules put in force, those of the most series first."""
    engine, levels = fit.engine, dict[tuple[str, float, int], list[str]]()
    slots = {engine.identity(slot).entity: slot for slot in engine.slots().tolist()}
    for name, own in fit.model.series.items():
        slot = slots.get(name) if (found := engine.find(name)) is None else found
        if slot is None or own.detector.partition(":")[0] in ("score", "river"):
            continue
        joint = is_multivariate(own.detector)
        freedom = len((own.state or {}).get("channels", "")) if joint else 1
        alpha = engine.profile(slot).alpha
        threshold = float(chdtri(freedom, alpha) if alpha else engine.series["threshold"][slot])
        if threshold > 0:
            levels.setdefault((own.detector, threshold, freedom), []).append(name)
    drawn = sorted(levels, key=lambda level: -len(levels[level]))[:THRESHOLDS_DRAWN]
    about = "Scores are on the χ² scale: on normal data, the squared distance in deviations."
    if len(levels) > len(drawn):
        about += f" Of {len(levels):,} thresholds, the {len(drawn)} most used are drawn."
    if charts := [_chi2(*level, levels[level]) for level in drawn]:
        document.section("The threshold" + "s" * (len(charts) > 1), about, charts)


def _chi2(detector: str, threshold: float, freedom: int, names: list[str]) -> Chart:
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
    whose = names[0] if len(names) == 1 else f"{len(names):,} series, such as {names[0]}"
    return Chart(f"{detector}: {whose}", note, traces, layout, 280)
