"""One pass over a backtest's rows: each series' totals and spans, and which matter most."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from monitor.core.batch import Integers
from monitor.core.jit import Records
from monitor.detect.view import EngineView
from monitor.offline.label_ranges import LabelRanges
from monitor.offline.report.backtest import spans
from monitor.offline.report.backtest.recording import Recording

_COUNTS = ("rows", "scored", "anomalies", "alerts", "labelled", "missed")
TOTALS = np.dtype([*((name, "i8") for name in _COUNTS), ("peak", "f8"), ("threshold", "f8")])


class Survey(NamedTuple):
    totals: Records
    """A `TOTALS` for each slot. `labelled` and `missed` count spans."""
    spans: pl.DataFrame
    """Incidents and labels."""
    ranked: Integers
    """The series that have results. Severity, missed labels and alerts take turns at the top."""
    channels: dict[int, list[int]]
    """Those of each series that stands for several."""
    labels: int
    """A span that several channels of a device share counts once."""
    missed: int
    """Those that none of their channels caught."""


def survey(recording: Recording, fired: Counter[str], ranges: LabelRanges | None) -> Survey:
    engine = recording.engine
    totals = np.zeros(len(engine.names), TOTALS)
    totals["peak"], totals["alerts"] = -math.inf, [fired[name] for name in engine.names]
    troubled = spans.Runs("anomaly", pl.col("troubled"), pl.col("score").is_not_null())
    labels = spans.Runs("labelled", pl.col("labelled"))
    has_results = np.ones(len(totals), bool)
    has_results[list(recording.channels)] = False
    for rows in _labelled(recording.rows(np.ones(len(totals), bool)), engine, ranges):
        _count(rows, totals)
        own = rows.filter(has_results[rows["subject"].to_numpy()])
        troubled.add(own)
        labels.add(own)

    channels, faults = _channels(recording), spans.faults(recording)
    joint_of = {slot: joint for joint, own in channels.items() for slot in own}
    for slot, joint in joint_of.items():
        totals["alerts"][joint] += totals["alerts"][slot]
    # A departure that `for` held back to its end never paged, and is no incident.
    anomalies, labelled = troubled.found().filter("alert").drop("alert"), labels.found()
    of_joints = faults.with_columns(pl.col("subject").replace(joint_of))
    missed = spans.missed(labelled, pl.concat([anomalies, of_joints]))
    for name, found in (("labelled", labelled), ("missed", missed)):
        totals[name] = np.bincount(found["subject"].to_numpy(), minlength=len(totals))
    ranked = _ranked(totals, np.flatnonzero(has_results & (totals["rows"] > 0)))
    drawn = pl.concat([anomalies, faults, labelled.drop("alert")])
    every, uncaught = _by_device(labelled, engine), _by_device(missed, engine)
    whole = sum(count == every[label] for label, count in uncaught.items())
    return Survey(totals, drawn, ranked, channels, len(every), whole)


def _by_device(found: pl.DataFrame, engine: EngineView) -> Counter[tuple[str, float, float]]:
    entities = {slot: engine.identity(slot).entity for slot in found["subject"].unique()}
    rows = found.select("subject", "start", "end").iter_rows()
    return Counter((entities[slot], start, end) for slot, start, end in rows)


def _count(rows: pl.DataFrame, totals: Records) -> None:
    found = rows.group_by("subject").agg(
        rows=pl.len(),
        scored=pl.count("score"),
        anomalies=pl.sum("anomaly"),
        peak=pl.max("score"),
        threshold=pl.last("threshold"),
    )
    slots = found["subject"].to_numpy()
    for name in ("rows", "scored", "anomalies"):
        totals[name][slots] += found[name].to_numpy()
    totals["peak"][slots] = np.fmax(totals["peak"][slots], found["peak"].to_numpy())
    totals["threshold"][slots] = found["threshold"].to_numpy()


def _labelled(
    chunks: Iterator[pl.DataFrame], engine: EngineView, ranges: LabelRanges | None
) -> Iterator[pl.DataFrame]:
    for chunk in chunks:
        labelled = chunk["labelled"].to_numpy().copy()
        if ranges:
            subjects, times = chunk["subject"].to_numpy(), chunk["time"].to_numpy()
            order = np.argsort(subjects, kind="stable")
            slots, starts = np.unique(subjects[order], return_index=True)
            for slot, own in zip(slots.tolist(), np.split(order, starts[1:]), strict=True):
                names = [engine.names[slot], engine.identity(slot).entity]
                if not engine.is_channel(slot) or names[0] == names[1]:
                    labelled[own] |= ranges.label(names, times[own]) == 1
        yield chunk.with_columns(labelled=labelled)


def _channels(recording: Recording) -> dict[int, list[int]]:
    engine, by_entity = recording.engine, dict[str, list[int]]()
    for slot, entity in recording.channels.items():
        by_entity.setdefault(entity, []).append(slot)
    joints = (engine.find(entity) for entity in by_entity)
    return {
        joint: own
        for joint, own in zip(joints, by_entity.values(), strict=True)
        if joint is not None and not engine.is_channel(joint)
    }


def _ranked(totals: Records, slots: Integers) -> Integers:
    own, places = totals[slots], np.full(len(slots), np.inf)
    # Thresholds differ, and that of the `score` detector may be zero or less.
    severity = (own["peak"] - own["threshold"]) / np.maximum(np.abs(own["threshold"]), 1e-30)
    for turn, measure in enumerate((severity, own["missed"], own["alerts"])):
        order = np.lexsort((-severity, -measure))[: np.count_nonzero(measure > 0)]
        places[order] = np.minimum(places[order], 3 * np.arange(len(order)) + turn)
    return slots[np.lexsort((-severity, places))]
