"""Warnings for input that reads without error, but probably not as its owner means it."""

import logging
import re
from collections.abc import Callable

import numpy as np

from monitor.config.windows import WINDOW_HINT
from monitor.core.batch import Batch
from monitor.core.jit import Records
from monitor.detect.view import EngineView

log = logging.getLogger(__name__)

SAMPLE = 1000
FEWEST_TO_JUDGE = 20
ARRIVALS, LONGEST_EVENT_GAP = 200, 30.0

Warn = Callable[[str], None]


class InputWarnings:
    """Looks at the start of the input, and of each further file until it has warned of one."""

    def __init__(self, warn: Warn) -> None:
        self._warn = warn
        self._files: set[object] = set()
        self._ends: dict[int, float] = {}
        self._first: tuple[EngineView, int] | None = None
        self._first_times: list[float] = []
        self._told_of_overlap = False
        self._arrivals: list[float] | None = []
        self._subject = ""

    def inspect(self, engine: EngineView, batch: Batch, rows: Records) -> None:
        if self._told_of_overlap or not len(rows):
            return
        file = batch.locate(int(batch.record[0])).get("file")
        if not self._files:
            self._first = engine, int(rows["subject"][0])
            warn_of_missing_fits(engine, self._warn)
            _warn_of_absent_labels(engine, self._warn)
        slot, time = int(rows["subject"][0]), rows["time"][0]
        self._check_arrivals(engine, rows)
        if file not in self._files and time < self._ends.get(slot, -np.inf):
            self._told_of_overlap = True
            self._warn(
                f"{file} takes the series {engine.names[slot]!r} back in time. If each file is a "
                "series, give --series-from-file; otherwise name the files in order"
            )
        elif self._first and self._first[0] is engine:
            self._check_times(engine.names[self._first[1]], rows, self._first[1])
        self._files.add(file)
        self._ends = dict(rows[-FEWEST_TO_JUDGE:][["subject", "time"]].tolist())

    def _check_arrivals(self, engine: EngineView, rows: Records) -> None:
        """Requests come at random times and often, and sensors on a schedule."""
        detection, slot = engine.policy.detection, int(rows["subject"][0])
        settings = engine.policy.settings
        is_joining = settings.reading.label_key and settings.calibration.label_ranges
        if self._arrivals is None or detection.windows or detection.every_exceedance or is_joining:
            return
        self._subject = self._subject or engine.names[slot]
        own = rows["subject"] == engine.find(self._subject)
        self._arrivals += rows["time"][own][:ARRIVALS].tolist()
        if len(self._arrivals) < ARRIVALS:
            return
        gaps, self._arrivals = np.diff(np.sort(self._arrivals)), None
        # Between random times, the gaps' spread is their mean, and their median 0.69 of it.
        is_random = 0.7 < gaps.std() / (gaps.mean() or np.inf) < 1.6
        if is_random and gaps.mean() < LONGEST_EVENT_GAP and np.median(gaps) > gaps.mean() / 3:
            self._warn(f"{self._subject!r} comes at random times, as requests do. {WINDOW_HINT}")

    def _check_times(self, name: str, rows: Records, slot: int) -> None:
        """Several sensors that are read as one show as several readings at each time."""
        self._first_times += rows["time"][rows["subject"] == slot][:SAMPLE].tolist()
        times = np.array(self._first_times)
        if len(times) >= FEWEST_TO_JUDGE and len(np.unique(times, equal_nan=False)) <= 0.6 * len(
            times
        ):
            self._warn(
                f"The series {name!r} has several readings at each time. If they are of different "
                "sensors, give the column that tells them apart as --series"
            )
        elif len(times) < 5 * FEWEST_TO_JUDGE:
            return
        self._first = None


def warn_of_missing_fits(engine: EngineView, warn: Warn = log.warning) -> None:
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
        warn(
            f"The model has no fit for {missing[0]!r}{' and others' * (len(missing) > 1)}, so the "
            f"stream must teach it. Its series have names such as {example!r}"
        )


def _warn_of_absent_labels(engine: EngineView, warn: Warn) -> None:
    """A limit in a rule that can match nothing would be silently out of force."""
    asked = {label for rule in engine.policy.detection.rules for label in rule.where or ()}
    slots = engine.slots()[:SAMPLE].tolist() if asked else []
    labels = {label for slot in slots for label in engine.identity(slot).labels}
    for label in sorted(asked - labels):
        if (tag := re.sub(r"^(tags|labels)\.", "", label)) in labels:
            warn(f"A rule's `where` has {label!r}, but the series so far call that label {tag!r}")
    if asked and not labels:
        example = engine.names[engine.slots()[0]]
        warn(
            "A rule has `where`, but the series so far have no labels, as only those named by "
            f"several fields do. Use `match`, with names such as {example!r}"
        )
