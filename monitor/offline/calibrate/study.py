"""One calibration: choose on the earlier data, verify on the later, then choose on all of it."""

from collections.abc import Sequence

import numpy as np

from monitor.config import Settings
from monitor.detect.policy import Policy
from monitor.errors import ConfigError
from monitor.model import Model
from monitor.offline.calibrate.bench import Bench
from monitor.offline.calibrate.choose import Chooser, Plan
from monitor.offline.calibrate.recording import Trial
from monitor.offline.calibrate.rival import confirmed_switches

SEARCHES_AGAIN = 2


class Study(Bench):
    """Has four trials: `old`, `early` (chosen without the held-out part), `pooled` and `final`."""

    def __init__(
        self, settings: Settings, inputs: Sequence[str], start: Model, in_force: Model
    ) -> None:
        super().__init__(settings, inputs, start)
        self.in_force = in_force
        chooser = Chooser(self.recording, self.recording.first, self.by, self.detectors)
        self.detector = max(chooser.pools, key=lambda detector: len(chooser.pools[detector]))
        self.pool = chooser.pools[self.detector]
        """The series of the commonest detector, which the pooled figures describe."""

        self.old = self._run_in_force()
        self.early_plan = chooser.plan(~self.held_out)
        self.early = self.run(self.early_plan)
        switched, own = confirmed_switches(self, self.early_plan)
        plan = chooser.plan(self.truth.known)
        pooled, self.pooled = self._confirm(plan.pooled)
        self.plan = Plan(pooled, plan.own | own, switched)
        self.final = self.run(self.plan)

    def _run_in_force(self) -> Trial | None:
        policy = Policy(self.settings, self.in_force)
        try:
            policy.check()
        except ConfigError:
            return None  # The `score` detector has no threshold until it is given one.
        first = self.draft.uncalibrated()
        is_same = (policy.detection, policy.model) == (first.detection, first.model)
        return self.recording.first if is_same else self.recording.run(policy)

    def _confirm(self, pooled: dict[str, float]) -> tuple[dict[str, float], Trial]:
        """A threshold changes what is learned. If it moved the scores, search the new ones."""
        searched, trial = self.recording.first, self.run(Plan(pooled))
        for _ in range(SEARCHES_AGAIN if self.by == "row" else 0):
            if np.array_equal(trial.score, searched.score, equal_nan=True):
                break
            again = Chooser(self.recording, trial, self.by, self.detectors).pooled(self.truth.known)
            retrial = self.run(Plan(again))
            if self.card(retrial).total().f1 <= self.card(trial).total().f1:
                break
            pooled, searched, trial = again, trial, retrial
        return pooled, trial
