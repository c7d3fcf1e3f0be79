"""One series over time: its values and band above, and its scores below."""

import math
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from monitor.core.batch import Floats
from monitor.detect.series.calendar import local_times
from monitor.offline.report.backtest.spans import HOLES
from monitor.offline.report.charts import (
    AMBER,
    BLUE,
    FINEST,
    GREEN,
    GREY,
    INK,
    LEGEND,
    PAPER,
    PURPLE,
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
_DRAWABLE = 1e150
KINDS = {"anomaly": RED, "limit": AMBER, "forecast": GREEN, "stuck": PURPLE, "silent": GREY}
_SPAN_NAMES = {"anomaly": "Incident", "limit": "Past a limit", "gap": "No readings"}

Limits = tuple[float, float]


class Drawn(NamedTuple):
    rows: pl.DataFrame
    spans: pl.DataFrame
    left_out: int
    """Alerts and spans for which there was no room."""


class _Across(NamedTuple):
    """The horizontal axis."""

    timezone: str | None
    """None without times."""

    def __call__(self, places: pl.Series) -> NDArray[Any]:
        if self.timezone is None:
            return places.to_numpy()
        local = local_times(places.to_numpy(), self.timezone)
        return np.rint(local * 1000).astype(np.int64).astype("datetime64[ms]")

    def layout(self, drawn: Drawn) -> Spec:
        places = pl.concat([drawn.rows["place"], drawn.spans["end"]]).to_numpy()
        margin = 0 if np.ptp(places) else 1
        ends = self(pl.Series([places.min() - margin, places.max() + margin]))
        title, kind = ("", "date") if self.timezone else ("Reading", "linear")
        return {
            "xaxis": axis(title, type=kind, range=ends),
            "yaxis": {"range": [0, 1], "visible": False, "fixedrange": True},
            "legend": LEGEND | {"traceorder": "normal"},
        }


def timeline(
    drawn: Drawn, threshold: float, limits: Limits, timezone: str, scores_apart: bool
) -> Chart:
    across = _Across(None if drawn.rows["time"].has_nulls() else timezone)
    rows, layout = _broken(drawn), across.layout(drawn)
    x, traces = across(rows["place"]), _spans(drawn.spans, across)
    has_values, has_scores = (rows[name].is_finite().any() for name in ("value", "score"))
    has_scores = has_scores and (scores_apart or not has_values)
    if has_values:
        view = _view(rows, limits)
        traces += _values(x, rows, view, limits)
        layout["yaxis3"] = axis("Value", range=view, domain=[0.27 if has_scores else 0, 0.95])
    if has_scores:
        traces += _scores(x, rows, threshold, marked=not has_values)
        scale: Spec = {}
        if threshold > 0:
            highest = np.clip(np.nanmax(rows["score"].to_numpy()) / threshold, 1, 1e6)
            ends = np.log10([threshold / 150, 2 * threshold * float(highest)]).tolist()
            scale = {"type": "log", "range": ends, "dtick": 1 + int(ends[1] - ends[0]) // 4}
        layout["yaxis2"] = axis("Score", domain=[0, 0.22 if has_values else 0.95], **scale)
        layout["xaxis"]["anchor"] = "y2"
    return Chart("", "", traces, layout, 380 if has_values else 280 if has_scores else 120, True)


def channel_chart(
    title: str, note: str, drawn: Drawn, joint: Drawn, limits: Limits, timezone: str
) -> Chart:
    """A channel's values, under the incidents of the series that it is a part of."""
    across = _Across(None if drawn.rows["time"].has_nulls() else timezone)
    rows, layout = _broken(drawn), across.layout(joint)
    shared = _spans(joint.spans.filter(kind="anomaly"), across)
    traces = [each | {"showlegend": False} for each in shared] + _spans(drawn.spans, across)
    if rows["value"].is_finite().any():
        view = _view(rows, limits)
        values = _values(across(rows["place"]), rows, view, limits)
        traces += [each | {"showlegend": each["name"] not in ("", "Value")} for each in values]
        layout["yaxis3"] = axis("Value", range=view, domain=[0, 0.95])
    return Chart(title, note, traces, layout, 190, True)


def _broken(drawn: Drawn) -> pl.DataFrame:
    """The rows in order, with a blank one in each hole, so that no line crosses it."""
    holes = drawn.spans.filter(pl.col("kind").is_in(HOLES))
    blanks = holes.select(place=(pl.col("start") + pl.col("end")) / 2)
    rows = pl.concat([drawn.rows, blanks], how="diagonal").sort("place", maintain_order=True)
    return rows.with_columns(pl.col("alert", "anomaly").fill_null(False))


def _view(rows: pl.DataFrame, limits: Limits) -> list[float]:
    """The range of the value axis."""
    values = rows["value"].drop_nulls().to_numpy().clip(-_DRAWABLE, _DRAWABLE)
    edges = [rows[edge].median() for edge in ("low", "high")]
    bounds = [edge for edge in edges if isinstance(edge, float) and abs(edge) < _DRAWABLE]
    usual = [*np.quantile(values, [0.02, 0.98], method="nearest"), *bounds]
    low, high = min(usual), max(usual)
    is_constant = usual[1] - usual[0] <= FINEST * abs(usual[1])
    reach = np.inf if is_constant else OFF_THE_CHART * (high - low)
    shown = np.append(values, [limit for limit in limits if abs(limit) < _DRAWABLE])
    near = shown[(shown >= low - reach) & (shown <= high + reach)]
    low, high = min(low, near.min()), max(high, near.max())
    margin = (high - low) * 0.07
    if np.ptp(near) <= FINEST * np.abs(near).max() + 1 / _DRAWABLE:
        margin = max(margin, abs(near[0]) / 10 if abs(near[0]) > 1 / _DRAWABLE else 1.0)
    return [low - margin, high + margin]


def _values(x: NDArray[Any], rows: pl.DataFrame, view: list[float], limits: Limits) -> list[Spec]:
    value = rows["value"].to_numpy()
    far = 1e4 * (view[1] - view[0])
    drawn, low, high = (
        rows[name].to_numpy().clip(view[0] - far, view[1] + far)
        for name in ("value", "low", "high")
    )
    traces = []
    if not (np.isnan(low).all() or np.isnan(high).all()):
        traces.append(_band(x, low, high, view))
    elif not np.isnan(edge := np.fmin(low, high)).all():
        traces.append(guide("Threshold", x, edge, RED))
    for name, limit in zip(("Lower limit", "Upper limit"), limits, strict=True):
        if view[0] <= limit <= view[1]:
            traces.append(guide(name, x[[0, -1]], [limit] * 2, AMBER))
    traces.append(line("Value", x, drawn, BLUE, width=1.2))
    known = np.pad(~np.isnan(drawn), 1)
    if (alone := known[1:-1] & ~known[:-2] & ~known[2:]).any():
        traces.append(points("", x[alone], drawn[alone], BLUE, size=3) | {"showlegend": False})
    pinned = value.clip(view[0], view[1])
    traces += _marks(x, pinned, value, rows)
    if (off := np.abs(pinned - value) > 0).any():
        mark = points("Off the chart", x[off], pinned[off], INK, symbol="diamond-open", size=14)
        traces.append(mark | _hover(value[off]))
    return [trace | {"yaxis": "y3"} for trace in traces]


def _band(x: NDArray[Any], low: Floats, high: Floats, view: list[float]) -> Spec:
    """An outline for each stretch, since plotly would fill between two lines across holes."""
    known = ~np.isnan(low + high)
    starts, stops = np.flatnonzero(np.diff(known, prepend=False, append=False)).reshape(-1, 2).T
    count = len(x)
    outlines = [
        np.r_[start:stop, count + stop - 1 : count + start - 1 : -1, -1]
        for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)
    ]
    order = np.concatenate([np.zeros(0, int), *outlines])
    grain = 2.0 ** math.floor(math.log2((view[1] - view[0]) / 1e5))  # Fewer digits pack better.
    edges = np.rint(np.r_[high, low, np.nan] / grain) * grain
    return area("Expected range", x[order % count], edges[order], BLUE, 0.16, "toself")


def _scores(x: NDArray[Any], rows: pl.DataFrame, threshold: float, marked: bool) -> list[Spec]:
    score = rows["score"].to_numpy().astype(float)
    drawn = score.clip(threshold / 100, threshold * 1e6) if threshold > 0 else score
    traces = [
        line("", x, drawn.clip(-3e38, 3e38).astype(np.float32), BLUE if marked else GREY, width=1)
        | {"name": "Score"},
        guide("Threshold", x[[0, -1]], [threshold] * 2, RED),
        *(_marks(x, drawn, score, rows) if marked else []),
    ]
    return [trace | {"yaxis": "y2"} for trace in traces]


def _marks(x: NDArray[Any], y: Floats, true: Floats, rows: pl.DataFrame) -> list[Spec]:
    alert = rows["alert"].to_numpy()
    over = rows["anomaly"].to_numpy() & ~alert
    ringed = {"size": 10, "line": {"color": PAPER, "width": 1.5}}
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


def _spans(spans: pl.DataFrame, across: _Across) -> list[Spec]:
    silences = spans.filter(kind="silent")["start"].implode()
    spans = spans.filter((pl.col("kind") != "gap") | ~pl.col("start").is_in(silences))
    traces = []
    for kind in spans["kind"].unique().sort():
        own = spans.filter(kind=kind).sort("start")
        name, colour = _SPAN_NAMES.get(kind, kind.capitalize()), KINDS.get(kind, GREY)
        extent, opacity = (0.0, 0.95), 0.3 if kind == "silent" else 0.14
        if kind == "labelled":
            name, colour, extent, opacity = "Labelled anomalous", AMBER, (0.96, 1.0), 1
        starts, ends = across(own["start"]), across(own["end"])
        corners = np.column_stack([starts, starts, ends, ends, ends]).ravel()
        heights = np.tile(np.array([*extent, *extent[::-1], np.nan], np.float32), len(own))
        outline = {"line": {"color": faded(colour, max(opacity, 0.25)), "width": 1}}
        traces.append(area(name, corners, heights, colour, opacity, "toself") | outline)
    return traces
