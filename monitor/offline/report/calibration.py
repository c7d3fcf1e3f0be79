"""The report of `monitor calibrate`: how well a threshold parts the two classes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from monitor.core.batch import Floats
from monitor.core.text import Table
from monitor.offline.report.charts import (
    AMBER,
    BLUE,
    GREEN,
    GREY,
    INK,
    RED,
    Chart,
    Spec,
    axes,
    faded,
    guide,
    line,
    points,
    upright,
)
from monitor.offline.report.document import Document

CURVE_POINTS = 600
BINS = 70


class Counts(NamedTuple):
    tp: int
    fp: int
    fn: int
    tn: int


@dataclass(frozen=True, kw_only=True)
class CalibrationFindings:
    sources: Sequence[str]
    detector: str
    by: Literal["row", "incident"]
    saved: bool
    verdict: str
    """A sentence or two on what was saved, or why nothing was."""
    threshold: float
    """The pooled choice, which flags `score > threshold`."""
    old_threshold: float | None
    counts: Counts
    """Of the rows of all series under the new model, which may do better than the pooled choice."""
    adjusted: int = 0
    """How many series have a threshold or offsets of their own in it."""
    incident: Mapping[str, str] = field(default_factory=dict)
    """Its figures by incident, as tiles."""
    notices: Sequence[str] = ()
    auc: float
    normal: Floats
    """The scores of all rows labelled normal, in any order."""
    anomalous: Floats
    incident_f1: tuple[Floats, Floats] | None = None
    """Thresholds in rising order, and the incident F1 at each."""
    tables: Sequence[Table] = ()
    """Such as old against new on the held-out part, and each series with the worst first."""


class Rates(NamedTuple):
    """What each of some thresholds would flag."""

    thresholds: Floats
    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats

    @classmethod
    def at(cls, thresholds: Floats, normal: Floats, anomalous: Floats) -> "Rates":
        """Both classes' scores are sorted."""
        tn, fn = (
            each.searchsorted(thresholds, "right").astype(float) for each in (normal, anomalous)
        )
        return cls(thresholds, len(anomalous) - fn, len(normal) - tn, fn, tn)

    @property
    def recall(self) -> Floats:
        return _share(self.tp, self.fn)

    @property
    def precision(self) -> Floats:
        return _share(self.tp, self.fp)

    @property
    def false_alarms(self) -> Floats:
        return _share(self.fp, self.tn)

    @property
    def f1(self) -> Floats:
        return _share(2 * self.tp, self.fp + self.fn)


class Scale(NamedTuple):
    """The part of the score axis that is drawn."""

    low: float
    high: float
    log: bool

    def edges(self) -> Floats:
        edges: Floats = (np.geomspace if self.log else np.linspace)(self.low, self.high, BINS + 1)
        return edges

    def axis(self) -> Spec:
        if self.log:
            ends = np.log10([self.low, self.high]).tolist()
            return {"type": "log", "range": ends, "dtick": 1 + int(ends[1] - ends[0]) // 9}
        return {"range": [self.low, self.high]}


def threshold_text(threshold: float) -> str:
    """Five digits, and more where those would pass for a round number that it is not.

    >>> [threshold_text(each) for each in (15.91432, 0.99999993, 0.5, 123456.7, 0.9999312)]
    ['15.914', '0.99999993', '0.5', '123,457', '0.9999312']
    """
    if 1e5 <= abs(threshold) < 1e9:
        return f"{threshold:,.0f}"
    # Probabilities crowd towards 1, so it is their distance from it that needs the digits.
    nines = int(-math.log10(gap)) if 0 < (gap := 1 - abs(threshold)) < 1 else 0
    text = f"{threshold:.{min(max(5, nines + 3), 16)}g}"
    is_round = len(text.lstrip("-0.").partition("e")[0]) < 3
    return f"{threshold:.10g}" if is_round and nines < 7 else text


def write_calibration_report(findings: CalibrationFindings, path: Path) -> None:
    normal, anomalous = (np.sort(s[np.isfinite(s)]) for s in (findings.normal, findings.anomalous))
    document = Document("Calibration report", findings.sources, findings.detector)
    document.notice(findings.verdict, good=findings.saved)
    for notice in findings.notices:
        document.notice(f"{notice}.")
    if len(normal) and len(anomalous) and np.isfinite(findings.threshold):
        _draw(document, findings, normal, anomalous)
    else:
        document.tiles({"Normal rows": f"{len(normal):,}", "Anomalous rows": f"{len(anomalous):,}"})
    for table in findings.tables:
        document.table(table)
    document.write(Path(path))


def _draw(
    document: Document, findings: CalibrationFindings, normal: Floats, anomalous: Floats
) -> None:
    marks = [each for each in (findings.threshold, findings.old_threshold) if each is not None]
    scale = _scale(findings, normal, anomalous, marks)
    tried = np.concatenate([[-np.inf], marks, scale.edges(), _ranks(normal), _ranks(anomalous)])
    curve = Rates.at(np.unique(tried), normal, anomalous)
    chosen = Rates.at(np.array(marks), normal, anomalous)
    tp, fp, fn, tn = findings.counts
    own = {"Series adjusted": f"{findings.adjusted:,}"} if findings.adjusted else {}
    document.tiles(
        {
            "Pooled threshold" if own else "Threshold": threshold_text(findings.threshold),
            **own,
            **findings.incident,
            "Row F1": f"{2 * tp / max(2 * tp + fp + fn, 1):.4f}",
            "Row precision": f"{tp / max(tp + fp, 1):.4f}",
            "Row recall": f"{tp / max(tp + fn, 1):.4f}",
            "Pooled AUC" if own else "AUC": f"{findings.auc:.4f}",
            "Anomalous rows": f"{tp + fn:,}",
            "Normal rows": f"{fp + tn:,}",
        }
    )
    alone = (
        " These curves show it alone. The tiles, the matrix and the tables are of the whole model, "
        "in which some series have their own threshold or offsets."
    ) * bool(own)
    shapes = [
        upright(mark, colour, dash) | {"showlegend": True, "name": f"{name} {threshold_text(mark)}"}
        for mark, (name, colour, dash) in zip(
            marks, [("Chosen", INK, "dash"), ("Old", GREY, "dot")], strict=False
        )
    ]
    document.section(
        "Choosing the threshold",
        f"One threshold for all series, chosen by {findings.by} F1 on the labelled data.{alone}",
        [_histograms(normal, anomalous, scale, shapes), _f1(findings, curve, scale, shapes)],
    )
    document.section(
        "What it flags, row by row",
        "One flagged row is enough to page, so a low recall here need not mean missed incidents."
        if findings.by == "incident"
        else "",
        [
            _roc(curve, chosen, findings.auc),
            _precision_recall(curve, chosen),
            _confusion(findings.counts),
        ],
    )


def _share(part: Floats, rest: Floats) -> Floats:
    share: Floats = part / np.where(part + rest > 0, part + rest, np.nan)
    return share


def _ranks(scores: Floats) -> Floats:
    """Evenly ranked scores, and more of the highest, among which thresholds usually lie."""
    even = np.linspace(1, len(scores), CURVE_POINTS)
    from_top = np.concatenate([even, np.geomspace(1, len(scores), CURVE_POINTS)])
    picked: Floats = scores[-from_top.round().astype(int)]
    return picked


def _scale(
    findings: CalibrationFindings, normal: Floats, anomalous: Floats, marks: list[float]
) -> Scale:
    inner = [each[[len(each) // 500, -1 - len(each) // 500]] for each in (normal, anomalous)]
    low, high = (float(end(np.concatenate([*inner, marks]))) for end in (np.min, np.max))
    typical = float(normal[len(normal) // 2])
    squared = findings.detector != "score" or high > 100 * typical > 0
    if low >= 0 and min(marks) > 0 and squared:
        floor = min(max(low, typical / 100, min(marks) / 1e4), min(marks) / 2)
        return Scale(floor, min(high, max(marks) * 1e4) * 1.5, log=True)
    margin = (high - low) / 30 or 1.0
    return Scale(low - margin, high + margin, log=False)


def _histograms(normal: Floats, anomalous: Floats, scale: Scale, shapes: list[Spec]) -> Chart:
    edges, traces = scale.edges(), []
    for name, scores, colour in (("Normal", normal, BLUE), ("Anomalous", anomalous, RED)):
        counts = np.diff([0, *scores.searchsorted(edges[1:-1], "right"), len(scores)])
        shares = np.append(counts, counts[-1]) / len(scores)
        steps = line(name, edges, shares, colour, shape="hv", width=1.5)
        traces.append(steps | {"fill": "tozeroy", "fillcolor": faded(colour, 0.25)})
    layout = axes("Score", "Share of its class", scale.axis(), {"tickformat": "~%"})
    note = "The outermost bars also hold the scores beyond them."
    return Chart("Scores by class", note, traces, layout | {"shapes": shapes}, 340)


def _f1(findings: CalibrationFindings, curve: Rates, scale: Scale, shapes: list[Spec]) -> Chart:
    shown = (curve.thresholds >= scale.low) & (curve.thresholds <= scale.high)
    traces = [line("Row F1", curve.thresholds[shown], curve.f1[shown], GREEN, shape="hv")]
    if findings.incident_f1 and len(findings.incident_f1[0]):
        thresholds, f1 = (np.asarray(each, float) for each in findings.incident_f1)
        kept = np.union1d(np.arange(0, len(f1), 1 + len(f1) // CURVE_POINTS), [f1.argmax()])
        traces.append(line("Incident F1", thresholds[kept], f1[kept], AMBER))
    layout = axes("Threshold", "F1", scale.axis(), {"range": [0, 1.02]}) | {"shapes": shapes}
    note = "A broad peak means that the exact choice matters little."
    return Chart("F1 against threshold", note, traces, layout, 340)


def _trade_off(curve: Rates, chosen: Rates, x: str, y: str) -> list[Spec]:
    """A curve of one rate against another, with the chosen and the old threshold on it."""
    hover = {"hovertemplate": "%{x:.4f}, %{y:.4f}<br>threshold %{customdata:.10~g}<extra></extra>"}
    path = line("", getattr(curve, x), getattr(curve, y), BLUE)
    traces = [path | hover | {"customdata": curve.thresholds}]
    looks = [("Chosen", RED, "circle"), ("Old", INK, "circle-open")]
    for index, (name, colour, symbol) in enumerate(looks[: len(chosen.thresholds)]):
        across, up, at = ([getattr(chosen, each)[index]] for each in (x, y, "thresholds"))
        mark = points(name, across, up, colour, size=11, symbol=symbol)
        traces.append(mark | hover | {"customdata": at, "cliponaxis": False})
    return traces


_UNIT = {"range": [-0.02, 1.02]}


def _roc(curve: Rates, chosen: Rates, auc: float) -> Chart:
    traces = [guide("", [0, 1], [0, 1]), *_trade_off(curve, chosen, "false_alarms", "recall")]
    layout = axes("Share of normal rows flagged", "Recall", _UNIT, _UNIT)
    return Chart("ROC", f"AUC {auc:.4f}. The diagonal is guessing.", traces, layout, 340)


def _precision_recall(curve: Rates, chosen: Rates) -> Chart:
    chance = curve.precision[0]
    traces = [guide("", [0, 1], [chance] * 2), *_trade_off(curve, chosen, "recall", "precision")]
    layout = axes("Recall", "Precision", _UNIT, _UNIT)
    return Chart("Precision against recall", "The dashed line is guessing.", traces, layout, 340)


def _confusion(new: Counts) -> Chart:
    counts = np.array([[new.tp, new.fn], [new.fp, new.tn]])
    shares = counts / counts.sum(axis=1, keepdims=True)
    words = np.array([["caught", "missed"], ["false alarms", "correctly quiet"]])
    cells = [
        [f"<b>{counts[y, x]:,.0f}</b><br>{words[y, x]}<br>{shares[y, x]:.2%}" for x in (0, 1)]
        for y in (0, 1)
    ]
    grid = {
        "type": "heatmap",
        "x": ["Flagged", "Not flagged"],
        "y": ["Anomalous", "Normal"],
        "z": shares.tolist(),
        "text": cells,
        "texttemplate": "%{text}",
        "textfont": {"size": 14, "color": INK},
        "colorscale": [[0, "#f3f6fa"], [1, "#8db8ea"]],
        "showscale": False,
        "hoverinfo": "skip",
    } | {"zmin": 0, "zmax": 1, "xgap": 3, "ygap": 3}
    bare = {"showgrid": False, "showline": False, "ticks": "", "fixedrange": True}
    layout = axes("", "", bare, bare | {"autorange": "reversed", "tickangle": -90})
    return Chart(
        "Confusion matrix",
        "Rows under the new model, and shares of each true class.",
        [grid],
        layout,
        340,
    )
