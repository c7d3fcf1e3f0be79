"""The sections that draw series: what each chart holds, and the words above it."""

import math

import numpy as np
import polars as pl

from monitor.core.text import counted
from monitor.core.wording import number
from monitor.offline.report.backtest.recording import Recording
from monitor.offline.report.backtest.spans import Gaps, Runs
from monitor.offline.report.backtest.survey import Survey
from monitor.offline.report.backtest.thinning import around, shares, thin
from monitor.offline.report.backtest.timeline import Drawn, channel_chart, timeline
from monitor.offline.report.document import Document

POINTS_IN_ALL = 48_000
POINTS_A_SERIES = 24_000
NEIGHBOURS_IN_ALL = 80_000
MARKS_IN_ALL = 20_000
"""Alerts, and likewise incidents, labels and holes. It keeps a report under 10 MB."""
CHANNELS_DRAWN = 12

_HAS_RESULT = pl.col("value").is_not_null() | pl.col("score").is_not_null()


def add_timelines(
    document: Document, recording: Recording, found: Survey, slots: list[int]
) -> None:
    engine, zone = recording.engine, recording.zone.key
    channels = {slot: _channels(recording, found, slot) for slot in slots}
    drawn = _gather(recording, found, [*slots, *(at for own in channels.values() for at in own)])
    for rank, slot in enumerate(slots):
        own, detector = drawn[slot], engine.profile(slot).detector
        threshold = float(found.totals["threshold"][slot])
        limits = (engine.profile(slot).min, engine.profile(slot).max)
        limits = (-math.inf, math.inf) if channels[slot] else limits
        charts = [timeline(own, threshold, limits, zone, scores_apart=detector != "score")]
        for at in channels[slot]:
            named = recording.named_channels[engine.names[slot]][engine.identity(at).channel]
            title, note = engine.names[at], f"Named in {counted(named, 'alert')}." if named else ""
            limits = (engine.profile(at).min, engine.profile(at).max)
            charts.append(channel_chart(title, note, drawn[at], own, limits, zone))
        note = _account(found, slot, own, detector)
        if len(found.channels.get(slot, ())) > CHANNELS_DRAWN:
            note += f" Of its {len(found.channels[slot]):,} channels, those most named are drawn."
        document.section(engine.names[slot], note, *([each] for each in charts), rank=rank)


def _channels(recording: Recording, found: Survey, slot: int) -> list[int]:
    """Those that its alerts name most come first."""
    engine = recording.engine
    named = recording.named_channels[engine.names[slot]]
    alerts = {
        at: named[engine.identity(at).channel] + found.totals["alerts"][at]
        for at in found.channels.get(slot, [])
    }
    return sorted(alerts, key=lambda at: -alerts[at])[:CHANNELS_DRAWN]


def _gather(recording: Recording, found: Survey, slots: list[int]) -> dict[int, Drawn]:
    wanted = np.zeros(len(found.totals), bool)
    wanted[slots] = True
    # A series that stands for several channels has no value, even while it warms up.
    has_values = ~pl.col("subject").is_in(list(found.channels))
    missing = Runs("missing", ~_HAS_RESULT & has_values & ~pl.col("paused"))
    paused, gaps, marked = Runs("paused", pl.col("paused")), Gaps(), []
    for rows in recording.rows(wanted):
        for each in (missing, paused, gaps):
            each.add(rows)
        marked.append(rows.filter("alert").select("subject", "number", "score"))
    known = found.spans.filter(pl.col("subject").is_in(slots))
    all_spans = pl.concat(
        [known, gaps.found(), *(runs.found().drop("alert") for runs in (missing, paused))]
    )
    length = pl.col("end") - pl.col("start")
    is_incident = ~pl.col("kind").is_in(["labelled", "missing", "paused", "gap"])
    spans = pl.concat(
        _greatest(all_spans.filter(each), length) for each in (is_incident, ~is_incident)
    )
    all_alerts = pl.concat(marked)
    alerts = _greatest(all_alerts, pl.col("score"))

    points = min(POINTS_IN_ALL // len(slots), POINTS_A_SERIES)
    sizes = {slot: int(found.totals["rows"][slot]) for slot in slots}
    kept = _kept(found, sizes, spans, alerts, points)
    rows = thin(recording.rows(wanted), sizes, points, kept)
    drawn = {}
    for slot in slots:
        own = pl.col("subject") == slot
        left_out = len(all_spans.filter(own)) - len(spans.filter(own))
        left_out += len(all_alerts.filter(own)) - len(rows.filter(own, "alert"))
        drawn[slot] = Drawn(rows.filter(own), spans.filter(own), left_out)
    return drawn


def _kept(
    found: Survey, sizes: dict[int, int], spans: pl.DataFrame, alerts: pl.DataFrame, points: int
) -> pl.DataFrame:
    """The rows that thinning must keep: alerts, the ends of spans, and their neighbours."""
    joint_of = {at: joint for joint, own in found.channels.items() for at in own}
    ends = (spans.select("subject", number=end).drop_nulls() for end in ("first", "last"))
    marks = pl.concat([*ends, alerts.select("subject", "number")])
    numbers = [
        marks.filter(pl.col("subject").is_in([slot, joint_of.get(slot, slot)]))["number"].unique()
        for slot in sizes
    ]
    room = shares(np.array([max(3 * len(own), points) for own in numbers]), NEIGHBOURS_IN_ALL)
    kept = [alerts.select("subject", "number")]
    for (slot, size), own, most in zip(sizes.items(), numbers, room.tolist(), strict=True):
        near = pl.Series(np.union1d(around(own.to_numpy(), most), [0, size - 1]))
        kept.append(pl.select(subject=pl.lit(slot, pl.Int32), number=near))
    return pl.concat(kept)


def _greatest(marks: pl.DataFrame, measure: pl.Expr) -> pl.DataFrame:
    """All of them, unless there are too many. Then each series keeps its greatest."""
    if len(marks) <= MARKS_IN_ALL:
        return marks
    subjects, counts = np.unique(marks["subject"].to_numpy(), return_counts=True)
    room = dict(zip(subjects.tolist(), shares(counts, MARKS_IN_ALL).tolist(), strict=True))
    rank = measure.fill_null(math.inf).rank("ordinal", descending=True).over("subject")
    return marks.filter(rank <= pl.col("subject").replace_strict(room))


def _account(found: Survey, slot: int, drawn: Drawn, detector: str) -> str:
    own = found.totals[slot]
    readings = counted(own["rows"], "reading")
    text = (
        f"{counted(own['alerts'], 'alert')}; {own['anomalies']:,} of {readings} over the "
        f"threshold of {number(own['threshold'], 10 if detector == 'score' else 5)} ({detector})."
        if own["scored"]
        else f"Not judged: of {readings}, none was scored ({detector})."
    )
    if own["labelled"]:
        text += f" It missed {own['missed']:,} of {counted(own['labelled'], 'labelled span')}."
    if len(drawn.rows) < own["rows"]:
        text += f" Thinned to {len(drawn.rows):,} points, away from its incidents."
    if drawn.left_out:
        text += f" Too many marks to draw: the {drawn.left_out:,} slightest are left out."
    return text
