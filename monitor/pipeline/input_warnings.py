"""Warnings for input that reads without error, but probably not as its owner means it."""

import logging

import numpy as np

from monitor.core.batch import Batch
from monitor.core.jit import Records
from monitor.detect.view import EngineView

log = logging.getLogger(__name__)

SAMPLE = 1000
FEWEST_TO_JUDGE = 20


class InputWarnings:
    """Looks at the start of the input, and of each further file until it has warned of one."""

    def __init__(self) -> None:
        self._files: set[object] = set()
        self._ends: dict[int, float] = {}
        self._told_of_overlap = False

    def inspect(self, engine: EngineView, batch: Batch, rows: Records) -> None:
        if self._told_of_overlap or not len(rows):
            return
        file = batch.locate(int(batch.record[0])).get("file")
        if not self._files:
            warn_of_missing_fits(engine)
            _warn_of_repeated_times(engine, rows[:SAMPLE])
            _warn_of_absent_labels(engine)
        slot, time = int(rows["subject"][0]), rows["time"][0]
        if file not in self._files and time < self._ends.get(slot, -np.inf):
            self._told_of_overlap = True
            log.warning(
                "%s takes the series %r back in time. If each file is a series, give "
                "--series-from-file; otherwise name the files in order",
                file,
                engine.names[slot],
            )
        self._files.add(file)
        self._ends = dict(rows[-FEWEST_TO_JUDGE:][["subject", "time"]].tolist())


def warn_of_missing_fits(engine: EngineView) -> None:
    model = engine.policy.model
    example = next((name for name, fit in model.series.items() if fit.n), None) if model else None
    if example is None:
        return
    missing = [
        engine.names[slot]
        for slot in engine.slots()[:SAMPLE].tolist()
        if not engine.policy.fit(engine.names[slot]) and not engine.is_channel(slot)
    ]
    if missing:
        log.warning(
            "The model has no fit for %r%s, so the stream must teach it. Its series have "
            "names such as %r",
            missing[0],
            " and others" * (len(missing) > 1),
            example,
        )


def _warn_of_repeated_times(engine: EngineView, rows: Records) -> None:
    """Several sensors that are read as one show as several readings at each time."""
    own = rows[rows["subject"] == rows["subject"][0]]
    times = own["time"][~np.isnan(own["time"])]
    if len(times) >= FEWEST_TO_JUDGE and len(np.unique(times)) <= 0.6 * len(times):
        log.warning(
            "The series %r has several readings at each time. If they are of different sensors, "
            "give the column that tells them apart as --series",
            engine.names[int(own["subject"][0])],
        )


def _warn_of_absent_labels(engine: EngineView) -> None:
    """A limit in a rule that can match nothing would be silently out of force."""
    labels = (engine.identity(slot).labels for slot in engine.slots()[:SAMPLE].tolist())
    if any(rule.where for rule in engine.policy.detection.rules) and not any(labels):
        log.warning(
            "A rule has `where`, but the series so far have no labels, as only those named by "
            "several fields do. Use `match`, with names such as %r",
            engine.names[engine.slots()[0]],
        )
