"""Trying plans on labelled data, by running the real detector under the model to be saved."""

from collections import deque
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from monitor.config import Settings
from monitor.config.policy import Policy
from monitor.core.batch import ANOMALOUS, NORMAL, Batch
from monitor.core.errors import InputError
from monitor.core.model import Model
from monitor.detect.engine import Engine
from monitor.detect.scorer import check_detectors
from monitor.offline.calibrate.amendment import Amendment
from monitor.offline.calibrate.choose import By
from monitor.offline.calibrate.draft import Draft, Plan
from monitor.offline.calibrate.figures import Scorecard
from monitor.offline.calibrate.recording import Recording, Trial
from monitor.offline.calibrate.truth import Flags, Truth
from monitor.offline.label_join import open_labels
from monitor.offline.label_ranges import LabelRanges
from monitor.offline.stream import detect, read
from monitor.pipeline.tally import Tally


class Evaluator:
    def __init__(
        self,
        settings: Settings,
        inputs: Sequence[str],
        start: Model,
        feedback: LabelRanges | None = None,
    ) -> None:
        self.settings, self.tally = settings, Tally()
        self.amends = (
            bool(feedback) and start.detector == "auto" and settings.calibration.by != "row"
        )
        """Verdicts give offsets alone, which need no least number of labels."""
        self.draft = (Amendment if self.amends else Draft)(settings, start)
        check_detectors(policy := self.draft.uncalibrated())
        self.ranges, self.join = (feedback, None) if feedback else open_labels(settings)
        batches = (self.join.read if self.join else partial(read, settings))(inputs, "Scoring")
        self.recording = _record(policy, batches, self.ranges, self.tally)
        truth = self.truth = self.recording.truth
        self.per_request = bool(settings.reading.label_key) and not feedback
        """Each reading is a case of its own, so runs of them are no incidents."""
        usual: By = "incident" if truth.timed and not self.per_request else "row"
        self.by = settings.calibration.by or usual
        self.held_out, self.stratified = _held_out(truth, self.by)
        self.detectors = {
            series: self.recording.profiles[series].detector
            for series in np.flatnonzero(truth.count(truth.known)).tolist()
            if not self.amends or self.recording.profiles[series].detector == "auto"
        }
        """For each series that has labels."""
        if not self.detectors:
            raise InputError(
                "no series has the detector auto; name the one to tune with --detector"
            )
        self._recent: deque[tuple[Plan, Trial]] = deque(maxlen=3)

    def label_notices(self) -> list[str]:
        """What became of the labels that match nothing."""
        notice = self.ranges.notice() if self.ranges else self.join and self.join.summary()
        return [notice] if notice else []

    def model_for(self, plan: Plan) -> Model:
        return self.draft.model(self.recording, self.detectors, plan)

    def run(self, plan: Plan) -> Trial:
        for tried, trial in self._recent:
            if tried == plan:
                return trial
        if self._changes_nothing(plan):
            return self.recording.first
        may_get_offsets = self.by == "incident" and not (plan.own or plan.offsets)
        trial = self.recording.run(self.draft.policy(self.model_for(plan)), may_get_offsets)
        self._recent.append((plan, trial))
        return trial

    def _changes_nothing(self, plan: Plan) -> bool:
        """Only `auto` takes a threshold just as it does the α that gives it."""
        first = self.recording.first.thresholds
        return not (plan.own or plan.offsets) and all(
            detector == "auto" and first[series] == plan.pooled[detector]
            for series, detector in self.detectors.items()
        )

    def card(self, trial: Trial, part: Flags | None = None) -> Scorecard:
        return Scorecard(self.recording, trial, self.truth.known if part is None else part)


def _record(
    policy: Policy, batches: Iterable[Batch], ranges: LabelRanges | None, tally: Tally
) -> Recording:
    engine = Engine(policy)
    recording = Recording(engine, detect(engine, batches, tally, with_alerts=False), ranges)
    if not recording.truth.known.any():
        raise InputError(
            f"none of the {recording.unscored:,} labelled rows could be scored, as a series needs "
            "a warm-up; give more data, or a --model from `monitor fit`"
            if recording.unscored
            else "no row has a label; check --label or --labels"
        )
    return recording


def _held_out(truth: Truth, by: By) -> tuple[Flags, bool]:
    """The rows to verify on, and whether they are a sample of each class, not the later ones."""
    later = truth.later_part()
    straddles = all(
        0 < np.count_nonzero(later[rows]) < np.count_nonzero(rows)
        for rows in (truth.label == ANOMALOUS, truth.label == NORMAL)
    )
    if by == "incident" or (truth.timed and straddles):
        return later, False
    return truth.stratified_part(), True
