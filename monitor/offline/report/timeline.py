"""One series over time: its values and band above, and its scores below."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from monitor.core.batch import Floats
from monitor.core.jit import Records
from monitor.detect.series.calendar import local_times
from monitor.offline.report.charts import (
    AMBER,
    BLUE,
    GREY,
    INK,
    LEGEND,
    RED,
    Chart,
    Spec,
    area,
    axis,
    faded,
    guide,
    line,
    points,
)

OFF_THE_CHART = 12
"""A value this many times the usual range away is pinned to the edge, or all else would be flat."""
MOST_SPANS = 250
_DRAWABLE = 1e150
MARKS = ("troubled", "labelled")


def timeline(rows: pl.DataFrame, threshold: float, timezone: str, scores_apart: bool) -> Chart:
    timed = not rows["time"].has_nulls()
    rows = rows.sort("time", maintain_order=True) if timed else rows
    x = _clock(rows["time"].to_numpy(), timezone) if timed else rows["number"].to_numpy() + 1
    has_values = rows["value"].is_finite().any()
    layout: Spec = {
        "xaxis": axis(
            "" if timed else "Reading", type="date" if timed else "linear", range=x[[0, -1]]
        ),
        "yaxis": {"range": [0, 1], "visible": False, "fixedrange": True},
    }
    traces = _spans("Labelled anomalous", x, rows["labelled"].to_numpy(), AMBER, (0.96, 1), 1)
    traces += _spans("Incident", x, rows["troubled"].to_numpy(), RED, (0, 0.95), 0.14)
    if has_values:
        view = _view(rows)
        traces += [trace | {"yaxis": "y3"} for trace in _values(x, rows, view)]
        domain = [0.27 if scores_apart else 0, 0.95]
        layout["yaxis3"] = axis("Value", range=view, domain=domain)
    if scores_apart or not has_values:
        traces += _scores(x, rows, threshold, marked=not has_values)
        scale = (
            {"type": "log", "nticks": 4, "minorloglabels": "none" if has_values else "complete"}
            if threshold > 0
            else {}
        )
        layout["yaxis2"] = axis("Score", domain=[0, 0.22 if has_values else 0.95], **scale)
        layout["xaxis"]["anchor"] = "y2"
    layout |= {"plot_bgcolor": "rgba(0,0,0,0)"}
    layout["legend"] = LEGEND | {"traceorder": "normal"}
    return Chart("", "", traces, layout, 380 if has_values else 280)


def _clock(times: Floats, timezone: str) -> Records:
    return np.rint(local_times(times, timezone) * 1000).astype(np.int64).astype("datetime64[ms]")


def _view(rows: pl.DataFrame) -> list[float]:
    """The range of the value axis."""
    values = rows["value"].drop_nulls().to_numpy().clip(-_DRAWABLE, _DRAWABLE)
    edges = [rows[edge].median() for edge in ("low", "high")]
    bounds = [edge for edge in edges if isinstance(edge, float) and abs(edge) < _DRAWABLE]
    usual = [*np.quantile(values, [0.02, 0.98], method="nearest"), *bounds]
    low, high = min(usual), max(usual)
    reach = OFF_THE_CHART * (high - low) or np.inf
    near = values[(values >= low - reach) & (values <= high + reach)]
    low, high = min(low, near.min()), max(high, near.max())
    margin = (high - low) * 0.07 or max(abs(high) * 0.01, 1.0)
    return [low - margin, high + margin]


def _values(x: Records, rows: pl.DataFrame, view: list[float]) -> list[Spec]:
    value = rows["value"].to_numpy()
    far = 1e4 * (view[1] - view[0])
    drawn, low, high = (
        rows[name].to_numpy().clip(view[0] - far, view[1] + far)
        for name in ("value", "low", "high")
    )
    traces = []
    if not (np.isnan(low).all() or np.isnan(high).all()):
        band = area("Expected range", x, high, BLUE, 0.16, "tonexty")
        lower = line("", x, low, BLUE, width=0) | {"hoverinfo": "skip"}
        traces += [each | {"connectgaps": True} for each in (lower, band)]
    elif not np.isnan(edge := np.fmin(low, high)).all():
        traces.append(guide("Threshold", x, edge, RED))
    traces.append(line("Value", x, drawn, BLUE, width=1.2) | {"connectgaps": True})
    pinned = value.clip(view[0], view[1])
    traces += _marks(x, pinned, value, rows)
    if (off := np.abs(pinned - value) > 0).any():
        mark = points("Off the chart", x[off], pinned[off], INK, symbol="diamond-open", size=14)
        traces.append(mark | _hover(value[off]))
    return traces


def _scores(x: Records, rows: pl.DataFrame, threshold: float, marked: bool) -> list[Spec]:
    score = rows["score"].to_numpy()
    drawn = score.clip(threshold / 100, threshold * 1e6) if threshold > 0 else score
    traces = [
        line("", x, drawn.astype(np.float32), BLUE if marked else GREY, width=1)
        | {"name": "Score"},
        guide("Threshold", x[[0, -1]], [threshold] * 2, RED),
        *(_marks(x, drawn, score, rows) if marked else []),
    ]
    return [trace | {"yaxis": "y2"} for trace in traces]


def _marks(x: Records, y: Floats, true: Floats, rows: pl.DataFrame) -> list[Spec]:
    alert = rows["alert"].to_numpy()
    over = rows["anomaly"].to_numpy() & ~alert
    ringed = {"size": 10, "line": {"color": "white", "width": 1.5}}
    return [
        points(name, x[chosen], y[chosen], RED, **style) | _hover(true[chosen])
        for name, chosen, style in (
            ("Over the threshold", over, {"size": 4}),
            ("Alert", alert, ringed),
        )
        if chosen.any()
    ]


def _hover(true: Floats) -> Spec:
    return {"customdata": true, "hovertemplate": "%{x}<br>%{customdata:.10~g}", "cliponaxis": False}


def _spans(
    name: str,
    x: Records,
    inside: NDArray[np.bool_],
    colour: str,
    extent: tuple[float, float],
    opacity: float,
) -> list[Spec]:
    """Shade each run of rows. Runs too many to tell apart are joined where they are closest."""
    changes = np.flatnonzero(np.diff(inside, prepend=False, append=False))
    starts, ends = changes[::2], changes[1::2] - 1
    if not len(starts):
        return []
    breaks = np.sort(np.argsort(ends[:-1] - starts[1:])[: MOST_SPANS - 1])
    starts, ends = starts[np.append(0, breaks + 1)], ends[np.append(breaks, -1)]
    corners = x[np.column_stack([starts, starts, ends, ends, ends]).ravel()]
    heights = np.tile(np.array([*extent, *extent[::-1], np.nan], np.float32), len(starts))
    outline = {"line": {"color": faded(colour, max(opacity, 0.25)), "width": 1}}
    return [area(name, corners, heights, colour, opacity, "toself") | outline]


def thin(chunks: Iterable[pl.DataFrame], sizes: dict[int, int], points: int) -> pl.DataFrame:
    """Keep at most about `points` rows of each series, and all the rows of a short one.

    `sizes` has the rows that each `subject` has in all, and the column `number` counts them.
    """
    strides = {subject: 1 + (size - 1) // points for subject, size in sizes.items()}
    strides = {subject: 1 if each == 1 else 3 * each for subject, each in strides.items()}
    kept = pl.concat([_extremes(chunk, strides) for chunk in chunks])
    while crowded := kept.group_by("subject").len().filter(pl.col("len") > points).rows():
        strides |= {subject: 2 * strides[subject] for subject, _ in crowded}
        kept = _extremes(kept, strides)
    return kept


def _extremes(rows: pl.DataFrame, strides: dict[int, int]) -> pl.DataFrame:
    """From each stretch: its extreme values and score, its first alert and its marks' ends."""
    index, value = pl.col("index"), pl.col("value")
    stretch = pl.col("number") // pl.col("subject").replace_strict(strides, return_dtype=pl.Int64)
    picks = [
        *(
            index.get(each)
            for each in (value.arg_min(), value.arg_max(), pl.col("score").arg_max())
        ),
        pl.when(value.is_null().all()).then(index.first()),
        *(pl.when(mark).then(index).min() for mark in (*MARKS, "alert")),
        *(pl.when(mark).then(index).max() for mark in MARKS),
    ]
    named = {str(number): pick for number, pick in enumerate(picks)}
    picked = rows.with_row_index().group_by("subject", stretch).agg(**named)
    return rows[pl.concat([picked[name] for name in named]).drop_nulls().unique().sort()]
