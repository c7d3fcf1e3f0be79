"""Provisional readings, such as the empty windows of a series that may only be held up.

They are judged and learned like any others, since most are right. A copy of the series is kept
from before the first, and is put back if they are revised. See `core.revisions`.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from monitor.core.batch import Batch, Floats
from monitor.core.jit import Records
from monitor.core.names import Slots
from monitor.core.revisions import CONFIRMED, PROVISIONAL, REVISED
from monitor.detect.incidents.alerts import Event
from monitor.detect.journal import part_of
from monitor.detect.records import ANOMALY, CLOSED, FIRING, LIMIT, SERIES, WITHDRAWN
from monitor.detect.series.catalog import Catalog, Saved

_ACTIONS = PROVISIONAL | REVISED | CONFIRMED
_LEARNED = [
    *("count", "latest", "gap", "jitter", "longest_gap", "slack", "repeats", "steady"),
    *("raw", "run", "longest_run", "changes", "score"),
]


def parts(batch: Batch) -> Iterator[tuple[int, Batch]]:
    """Cut a batch so that a reading which calls for an action is its series' first in a part."""
    starts = [0]
    if batch.revision is not None and len(marked := np.flatnonzero(batch.revision & _ACTIONS)):
        rows = batch.series.to_frame("name").with_row_index()
        before = rows.select(pl.col("index").shift().over("name")).to_series().gather(marked)
        for at, previous in zip(marked.tolist(), before.to_list(), strict=True):
            if previous is not None and previous >= starts[-1]:
                starts.append(int(batch.record.searchsorted(batch.record[at])))
    if len(starts) == 1:
        yield 0, batch
        return
    for start, stop in pairwise([*starts, len(batch)]):
        yield start, replace(part_of(batch, start, stop), rejects=[] if start else batch.rejects)


def prepare(catalog: Catalog, slots: Slots, times: Floats, revision: Records) -> list[Event]:
    """Before a part is scored. Return the end of each incident that is withdrawn."""
    ended: list[Event] = []
    for row in () if revision is None else np.flatnonzero(revision & _ACTIONS).tolist():
        slot, time = slots.item(row), times.item(row)
        saved = catalog.saved.pop(slot, None)
        if revision[row] & PROVISIONAL:
            _save(catalog, slot, time)
        elif revision[row] & REVISED and saved and saved.time == time:
            ended += _withdraw(catalog, slot, row, saved)
            _restore(catalog, slot, saved)
    return ended


def _save(catalog: Catalog, slot: int, time: float) -> None:
    scorer, own = catalog.scorers[catalog.profile(slot).detector], np.array([slot])
    if not scorer.multivariate:  # Its model is that of the other statistics too.
        place = catalog.series["model"][own].astype(np.int64)
        model = scorer.dump(place), scorer.dump_extras(place)
        firing = [kind for kind, each in _incidents(catalog, slot) if each["phase"] == FIRING]
        catalog.saved[slot] = Saved(time, catalog.table.dump(own), *model, firing)


def _restore(catalog: Catalog, slot: int, saved: Saved) -> None:
    series, before = catalog.series[slot], np.frombuffer(saved.series, SERIES)[0]
    series["seen"] -= np.nan_to_num(series["latest"] - before["latest"])
    for name in _LEARNED:
        series[name] = before[name]
    scorer = catalog.scorers[catalog.profile(slot).detector]
    scorer.release(np.array([series["model"]], np.int64))
    catalog.load_models(scorer, np.array([slot]), saved.model, saved.extras)


def _withdraw(catalog: Catalog, slot: int, row: int, saved: Saved) -> Iterator[Event]:
    latest = float(catalog.series["latest"][slot])
    for kind, incident in _incidents(catalog, slot):
        if incident["phase"] == FIRING and kind not in saved.firing:
            peak_score = float(incident["peak_score"]) if kind == ANOMALY else np.nan
            began, peak = float(incident["began"]), float(incident["peak"])
            yield Event(row, slot, kind, WITHDRAWN, began, peak, peak_score, latest)
        if kind not in saved.firing:
            incident["phase"] = CLOSED


def _incidents(catalog: Catalog, slot: int) -> Iterator[tuple[int, Records]]:
    yield ANOMALY, catalog.series[slot]["anomaly"]
    if slot < catalog.limits.size:
        yield LIMIT, catalog.limits.records[slot]
