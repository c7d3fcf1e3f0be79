"""The report of `monitor score`: what would have paged, and when."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from monitor.core.text import Table, counted
from monitor.core.wording import number
from monitor.detect.series.calendar import DAY
from monitor.offline.label_ranges import LabelRanges
from monitor.offline.report.backtest.drawing import add_timelines
from monitor.offline.report.backtest.recording import ALERTS_LISTED, Recording
from monitor.offline.report.backtest.survey import Survey, survey
from monitor.offline.report.backtest.timeline import KINDS
from monitor.offline.report.charts import Chart, axes, bars
from monitor.offline.report.choice import HOW_TO_DRAW, choose
from monitor.offline.report.document import TABLE_ROWS, Document
from monitor.pipeline.tally import Tally

SERIES_DRAWN = 24
MOST_BARS = 2000


def write_score_report(
    recording: Recording,
    fired: Counter[str],
    tally: Tally,
    ranges: LabelRanges | None,
    sources: Sequence[str],
    path: Path,
    named: Sequence[str] = (),
) -> None:
    engine = recording.engine
    detectors = {engine.profile(slot).detector for slot in engine.slots().tolist()}
    document = Document("Backtest report", sources, ", ".join(sorted(detectors)) or "none")
    if recording.is_empty:
        document.notice(
            "Nothing was scored, so this is no all-clear: no reading reached a detector."
        )
        document.write(path)
        return
    found = survey(recording, fired, ranges)
    parts = {joint: [engine.names[at] for at in own] for joint, own in found.channels.items()}
    choice = choose(found.ranked, engine.names, named, SERIES_DRAWN, parts)
    found = found._replace(ranked=choice.ranked)

    for notice in (*_notices(recording, found, tally, ranges), *choice.notices):
        document.notice(notice)
    document.tiles(_tiles(recording, found, tally))
    if recording.alerts_on:
        chart = _alerts_a_day(recording)
        document.section("Alerts a day", f"Times are in {recording.zone.key}.", [chart])
    if len(found.ranked) > 1:
        document.table(_series_table(recording, found, choice.drawn), linked=choice.drawn)
    add_timelines(document, recording, found, found.ranked[: choice.drawn].tolist())
    if recording.worst_alerts:
        document.table(_alerts_table(recording, tally.firing))
    document.write(path)


def _notices(
    recording: Recording, found: Survey, tally: Tally, ranges: LabelRanges | None
) -> Iterator[str]:
    unscored = found.ranked[found.totals["scored"][found.ranked] == 0]
    why = "A reading is not scored while its series warms up, or if it is missing or excused."
    scored, rows = (found.totals[name][found.ranked].sum() for name in ("scored", "rows"))
    if not scored:
        yield f"Nothing was scored, so this is no all-clear. {why}"
    elif len(unscored):
        example = recording.engine.names[int(unscored[0])]
        yield f"Nothing was scored in {len(unscored):,} series, such as {example!r}. {why}"
    elif scored < rows / 2:
        yield f"Only {scored:,} of {rows:,} readings were scored. {why}"
    if tally.rejected:
        yield f"Not all the data could be read: {tally.rejects_summary()}."
    if ranges and (lines := ranges.unused()):
        ranges.warn_of_unused()
        listed = ", ".join(map(str, lines[:20])) + (", ..." if len(lines) > 20 else "")
        yield (
            f"No reading is covered by {counted(len(lines), 'range')} of the labels "
            f"(line {listed}). Check the series' names and the timezone."
        )


def _tiles(recording: Recording, found: Survey, tally: Tally) -> dict[str, str]:
    scored, days = found.totals["scored"].sum(), (recording.last - recording.first) / DAY
    is_judged = scored or tally.firing
    tiles = {
        "Series": f"{len(found.ranked):,}",
        "Readings": f"{tally.readings:,}",
        "Scored": f"{scored:,}",
        "Over the threshold": f"{tally.anomalies:,}" if scored else "–",
        "Alerts": f"{tally.firing:,}" if is_judged else "–",
    }
    if days >= 1 and is_judged:
        tiles["Alerts a day"] = _rate(tally.firing / days)
    if found.labels:
        tiles["Labels missed"] = f"{found.missed:,} of {found.labels:,}"
    return tiles | {"Rejected": f"{tally.rejected.total():,}"}


def _rate(alerts: float) -> str:
    return f"{alerts:,.0f}" if alerts >= 100 else f"{alerts:.2g}" if alerts < 1 else f"{alerts:.1f}"


def _alerts_a_day(recording: Recording) -> Chart:
    busiest = sorted(recording.alerts_on.most_common(MOST_BARS))
    traces = []
    for kind, colour in KINDS.items():
        if own := [(day.isoformat(), count) for (day, each), count in busiest if each == kind]:
            dates, counts = zip(*own, strict=True)
            placed = {"width": 0.9 * DAY * 1000, "offset": 0.05 * DAY * 1000}
            hover = {"hovertemplate": "%{x|%a %e %b %Y}: %{y:,}"}
            traces.append(bars(kind.capitalize(), dates, counts, colour, 0.85) | placed | hover)
    first, last = (
        (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=time))
        .astimezone(recording.zone)
        .date()
        for time in (recording.first, recording.last)
    )
    span = {
        "type": "date",
        "range": [str(first), str(max(last + timedelta(1), first + timedelta(7)))],
    }
    few = max(recording.alerts_on.values(), default=0) < 5
    layout = axes("", "Alerts", span, {"dtick": 1} if few else {})
    return Chart("", "", traces, layout | {"barmode": "stack", "showlegend": True}, 190)


def _series_table(recording: Recording, found: Survey, drawn: int) -> Table:
    engine, listed = recording.engine, found.ranked[:TABLE_ROWS].tolist()
    totals = found.totals[listed]
    counts = {"Alerts": "alerts", "Labels missed": "missed", "Over the threshold": "anomalies"}
    counts |= {"Scored": "scored", "Readings": "rows"}
    if not found.totals["labelled"].any():
        del counts["Labels missed"]
    columns = {
        "Series": [engine.names[slot] for slot in listed],
        "Highest score": [number(peak, 4) if peak > -np.inf else "" for peak in totals["peak"]],
        **{title: [f"{each:,}" for each in totals[name]] for title, name in counts.items()},
        "Threshold": [
            number(threshold, 10 if engine.profile(slot).detector == "score" else 4)
            for slot, threshold in zip(listed, totals["threshold"].tolist(), strict=True)
        ],
    }
    note = "The highest scores, the most missed labels and the most alerts take turns at the top."
    if len(found.ranked) > drawn:
        note += f" Of {len(found.ranked):,} series, {drawn} are drawn. {HOW_TO_DRAW}"
    if len(found.ranked) > len(listed):
        note += f" Only the first {len(listed):,} are listed."
    return Table("Series", list(columns), list(zip(*columns.values(), strict=True)), note)


def _alerts_table(recording: Recording, fired: int) -> Table:
    kinds = sorted(recording.worst_alerts, key=lambda kind: kind != "anomaly")
    rows = [
        [
            f"{recording.moment(alert.time):%Y-%m-%d %H:%M:%S}" if alert.time else "",
            kind,
            alert.summary,
            number(alert.score, 4) if kind == "anomaly" and alert.score is not None else "",
        ]
        for kind in kinds
        for alert in recording.worst_alerts[kind]
    ]
    note = "Anomalies come first, by their score."
    if fired > len(rows):
        note += f" Of {fired:,} alerts, the {ALERTS_LISTED} gravest of each kind are listed."
    return Table("Alerts", (f"Time ({recording.zone.key})", "Kind", "Summary", "Score"), rows, note)
