"""The report of `monitor score`: what would have paged, and when."""

import heapq
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from monitor.core.alert import Alert
from monitor.core.batch import Integers
from monitor.core.jit import Records
from monitor.core.text import Table, counted
from monitor.core.wording import number
from monitor.detect.engine import Outcome
from monitor.detect.series.calendar import DAY
from monitor.detect.view import EngineView
from monitor.offline.label_ranges import LabelRanges
from monitor.offline.report.charts import AMBER, BLUE, GREY, RED, Chart, axes, bars
from monitor.offline.report.document import TABLE_ROWS, Document
from monitor.offline.report.timeline import thin, timeline
from monitor.offline.spool import Spool
from monitor.pipeline.tally import Tally

POINT = np.dtype(
    [
        *((name, "f8") for name in ("time", "value", "low", "high", "threshold")),
        ("score", "f4"),
        ("subject", "i4"),
        *((name, "?") for name in ("anomaly", "alert", "troubled", "labelled")),
    ]
)
TOTALS = np.dtype(
    [("rows", "i8"), ("anomalies", "i8"), ("alerts", "i8"), ("peak", "f8"), ("threshold", "f8")]
)
ALERTS_LISTED = 100
SERIES_DRAWN = 24
POINTS_IN_ALL = 48_000
POINTS_A_SERIES = 24_000
MOST_BARS = 2000
_KINDS = {"anomaly": RED, "limit": AMBER, "stuck": BLUE, "silent": GREY, "forecast": AMBER}


class BacktestLog:
    def __init__(self, points: Spool, timezone: str) -> None:
        self.alerts_on: Counter[tuple[date, str]] = Counter()
        """By day and kind."""
        self.worst_alerts: list[Alert] = []
        self.first, self.last = math.inf, -math.inf
        self.zone = ZoneInfo(timezone)
        self._points = points

    def add(self, outcome: Outcome) -> None:
        rows, labels = outcome.rows, outcome.label
        columns = {name: rows[name] for name in POINT.names or () if name != "labelled"}
        columns["score"] = np.clip(rows["score"], -3e38, 3e38)
        self._points.add(**columns, labelled=labels is not None and labels == 1)
        self.first = np.fmin.reduce(rows["time"], initial=self.first)
        self.last = np.fmax.reduce(rows["time"], initial=self.last)

        firing = [alert for alert in outcome.alerts if alert.status == "firing"]
        self.alerts_on.update(
            (self.moment(each.time).date(), each.kind) for each in firing if each.time
        )
        self.worst_alerts = heapq.nlargest(ALERTS_LISTED, self.worst_alerts + firing, _severity)

    def moment(self, stamp: str) -> datetime:
        return datetime.fromisoformat(stamp).astimezone(self.zone)

    def totals(self, slots: int) -> Records:
        """A record for each slot. Its `alerts` are left to the caller."""
        rows, anomalies, alerts = np.zeros((3, slots), np.int64)
        peak = np.full(slots, -math.inf, np.float32)
        threshold = np.zeros(slots)
        for chunk in self._points:
            subject = chunk["subject"].astype(np.int64)
            threshold[subject] = chunk["threshold"]
            rows += np.bincount(subject, minlength=slots)
            anomalies += np.bincount(subject[chunk["anomaly"]], minlength=slots)
            np.maximum.at(
                peak, subject, np.where(np.isnan(chunk["score"]), -np.inf, chunk["score"])
            )
        return np.rec.fromarrays([rows, anomalies, alerts, peak, threshold], dtype=TOTALS)

    def rows_of(self, subjects: Integers, slots: int) -> Iterator[pl.DataFrame]:
        """These series' points, a part at a time, with each one's `number` within its series."""
        wanted, passed = np.zeros(slots, bool), np.zeros(slots, np.int64)
        wanted[subjects] = True
        for chunk in self._points:
            own = np.flatnonzero(wanted[chunk["subject"]])
            columns = {name: chunk[name][own] for name in POINT.names or ()}
            frame = pl.DataFrame(columns, nan_to_null=True)
            before = pl.Series(passed[columns["subject"]])
            yield frame.with_columns(number=pl.int_range(pl.len()).over("subject") + before)
            passed += np.bincount(columns["subject"], minlength=slots)


def _severity(alert: Alert) -> float:
    """A fault of the sensor or a broken limit has no score to speak of, and comes first."""
    return (alert.score or 0.0) if alert.kind == "anomaly" else math.inf


def write_score_report(
    log: BacktestLog,
    fired: Counter[str],
    engine: EngineView,
    tally: Tally,
    ranges: LabelRanges | None,
    sources: Sequence[str],
    path: Path,
) -> None:
    totals = log.totals(len(engine.names))
    totals["alerts"] = [fired[name] for name in engine.names]
    ranked = np.lexsort((-totals["peak"], -totals["alerts"]))
    ranked = ranked[totals["rows"][ranked] > 0]

    document = Document("Backtest report", sources, engine.policy.detector)
    days = (log.last - log.first) / DAY
    document.tiles(
        {
            "Series": f"{len(ranked):,}",
            "Readings": f"{tally.readings:,}",
            "Over the threshold": f"{tally.anomalies:,}",
            "Alerts": f"{tally.firing:,}",
            **({"Alerts a day": _rate(tally.firing / days)} if days >= 1 else {}),
            "Rejected": f"{tally.rejected.total():,}",
        }
    )
    if tally.rejected:
        document.notice(f"Not all the data could be read: {tally.rejects_summary()}.")
    if days >= 0 and tally.firing:
        document.section("Alerts a day", f"Times are in {log.zone.key}.", [_alerts_a_day(log)])
    if len(ranked) > 1:
        document.table(_series_table(engine, totals, ranked), linked=SERIES_DRAWN)
    if len(drawn := ranked[:SERIES_DRAWN]):
        _add_timelines(document, log, engine, ranges, totals, drawn)
    if log.worst_alerts:
        document.table(_alerts_table(log, tally.firing))
    document.write(path)


def _rate(alerts: float) -> str:
    return f"{alerts:,.0f}" if alerts >= 100 else f"{alerts:.2g}" if alerts < 1 else f"{alerts:.1f}"


def _add_timelines(
    document: Document,
    log: BacktestLog,
    engine: EngineView,
    ranges: LabelRanges | None,
    totals: Records,
    drawn: Integers,
) -> None:
    chunks = log.rows_of(drawn, len(totals))
    sizes = dict(zip(drawn.tolist(), totals["rows"][drawn].tolist(), strict=True))
    points = min(POINTS_IN_ALL // len(drawn), POINTS_A_SERIES)
    kept = thin(_labelled(chunks, engine, ranges) if ranges else chunks, sizes, points)
    for rank, (slot, size) in enumerate(sizes.items()):
        name, rows = engine.names[slot], kept.filter(pl.col("subject") == slot)
        threshold, detector = float(totals["threshold"][slot]), engine.profile(slot).detector
        note = (
            f"{counted(totals['alerts'][slot], 'alert')}; {totals['anomalies'][slot]:,} of "
            f"{counted(size, 'reading')} over the threshold of {threshold:.5g} ({detector})."
        )
        if len(rows) < size:
            note += f" Thinned to {len(rows):,} points, keeping the extremes."
        if not rank:
            note += " Drag to zoom, and double-click to go back."
        chart = timeline(rows, threshold, log.zone.key, scores_apart=detector != "score")
        document.section(name, note, [chart], rank=rank)


def _labelled(
    chunks: Iterator[pl.DataFrame], engine: EngineView, ranges: LabelRanges
) -> Iterator[pl.DataFrame]:
    for chunk in chunks:
        subjects, times = chunk["subject"].to_numpy(), chunk["time"].to_numpy()
        labelled = chunk["labelled"].to_numpy().copy()
        for slot in np.unique(subjects).tolist():
            names, own = [engine.names[slot], engine.identity(slot).entity], subjects == slot
            labelled[own] |= ranges.label(names, times[own]) == 1
        yield chunk.with_columns(labelled=labelled)


def _alerts_a_day(log: BacktestLog) -> Chart:
    busiest = sorted(log.alerts_on.most_common(MOST_BARS))
    traces = []
    for kind, colour in _KINDS.items():
        if own := [(day.isoformat(), count) for (day, each), count in busiest if each == kind]:
            dates, counts = zip(*own, strict=True)
            placed = {"width": 0.9 * DAY * 1000, "offset": 0.05 * DAY * 1000}
            hover = {"hovertemplate": "%{x|%a %e %b %Y}: %{y:,}"}
            traces.append(bars(kind.capitalize(), dates, counts, colour, 0.85) | placed | hover)
    first, last = (
        (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=time)).astimezone(log.zone).date()
        for time in (log.first, log.last)
    )
    span = {
        "type": "date",
        "range": [str(first), str(max(last + timedelta(1), first + timedelta(7)))],
    }
    few = max(log.alerts_on.values(), default=0) < 5
    layout = axes("", "Alerts", span, {"dtick": 1} if few else {})
    return Chart("", "", traces, layout | {"barmode": "stack", "showlegend": True}, 190)


def _series_table(engine: EngineView, totals: Records, ranked: Integers) -> Table:
    rows = [
        [
            engine.names[slot],
            f"{totals['alerts'][slot]:,}",
            f"{totals['anomalies'][slot]:,}",
            f"{totals['rows'][slot]:,}",
            number(totals["peak"][slot], 4) if totals["peak"][slot] > -np.inf else "",
            f"{totals['threshold'][slot]:.4g}",
        ]
        for slot in ranked[:TABLE_ROWS].tolist()
    ]
    note = "Those with the most alerts come first, then those with the highest score."
    if len(ranked) > SERIES_DRAWN:
        note += f" Of {len(ranked):,} series, {len(rows):,} are listed and {SERIES_DRAWN} drawn."
    header = ("Series", "Alerts", "Over the threshold", "Readings", "Highest score", "Threshold")
    return Table("Series", header, rows, note)


def _alerts_table(log: BacktestLog, fired: int) -> Table:
    rows = [
        [
            f"{log.moment(alert.time):%Y-%m-%d %H:%M:%S}" if alert.time else "",
            alert.kind,
            alert.summary,
            number(alert.score, 4) if alert.kind == "anomaly" and alert.score is not None else "",
        ]
        for alert in sorted(log.worst_alerts, key=lambda alert: alert.time or "")
    ]
    note = f"The {len(rows):,} most severe of {fired:,}." if fired > len(rows) else ""
    return Table("Alerts", (f"Time ({log.zone.key})", "Kind", "Summary", "Score"), rows, note)
