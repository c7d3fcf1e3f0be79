"""One calibration: choose on the earlier data, verify on the later, then choose on all of it."""

from collections.abc import Sequence

import numpy as np

from monitor.config import Settings
from monitor.config.policy import Policy
from monitor.core.errors import ConfigError
from monitor.core.model import Model, Offsets
from monitor.offline.calibrate.choose import Chooser
from monitor.offline.calibrate.confirm import confirmed
from monitor.offline.calibrate.draft import Plan
from monitor.offline.calibrate.evaluator import Evaluator
from monitor.offline.calibrate.peaks import find_peaks
from monitor.offline.calibrate.recording import Trial
from monitor.offline.calibrate.truth import Flags
from monitor.offline.label_ranges import LabelRanges

SEARCHES_AGAIN = 2


class Study(Evaluator):
    """Has four trials: `old`, `early` (chosen without the held-out part), `pooled` and `final`."""

    def __init__(
        self,
        settings: Settings,
        inputs: Sequence[str],
        start: Model,
        in_force: Model,
        feedback: LabelRanges | None = None,
    ) -> None:
        super().__init__(settings, inputs, start, feedback)
        self.in_force = in_force
        self._pools: dict[str, list[int]] = {}
        for series, detector in self.detectors.items():
            self._pools.setdefault(detector, []).append(series)
        self.detector, self.pool = max(self._pools.items(), key=lambda item: len(item[1]))
        """The commonest detector and its series, which the pooled figures describe."""

        self.old = self._run_in_force()
        early, early_pooled = self._choose(~self.held_out)
        final, self.pooled = self._choose(self.truth.known)
        failed = self._failing(early, early_pooled) | self._failing(final, self.pooled)
        early, self.plan = early.without(failed), final.without(failed)
        self.final, self.early = self.run(self.plan), self.run(early)
        self.threshold, self.early_threshold = (
            plan.pooled[self.detector] for plan in (self.plan, early)
        )

    def _run_in_force(self) -> Trial | None:
        policy = Policy(self.settings, self.in_force)
        try:
            policy.check_thresholds()
        except ConfigError:
            return None  # The `score` detector has no threshold until it is given one.
        first = self.draft.uncalibrated()
        is_same = (policy.detection, policy.model) == (first.detection, first.model)
        return self.recording.first if is_same else self.recording.run(policy)

    def _choose(self, part: Flags) -> tuple[Plan, Trial]:
        """Return a plan, and the trial of its pooled thresholds alone."""
        chooser, pools = Chooser(self.recording, self.recording.first, self.by, part), self._pools
        picks = {detector: chooser.pooled(detector, pools[detector]) for detector in pools}
        by_offsets = {"auto"} & pools.keys() if self.by == "incident" else set()
        # A few verdicts on some series say nothing of the others.
        for detector in by_offsets if self.amends else ():
            picks[detector] = picks[detector]._replace(threshold=picks[detector].start)
        pooled = confirmed(self, picks, Plan, self.recording.first, part)
        pooled, trial = self._search_again(pooled, part)
        own = {
            series: pick
            for detector in pools.keys() - by_offsets
            for series, pick in chooser.own(detector, pools[detector], pooled[detector]).items()
        }
        kept = confirmed(self, own, lambda tried: Plan(pooled, tried), trial, part)
        moved = {n: kept[n] for n in kept if kept[n] != own[n].start}
        return Plan(pooled, moved, self._offsets(trial, part) if by_offsets else {}), trial

    def _offsets(self, trial: Trial, part: Flags) -> dict[int, Offsets]:
        from monitor.offline.calibrate.offsets import fit_offsets  # It loads scipy's optimisers.

        peaks = find_peaks(self.recording, trial)
        series = self.truth.series_of(peaks.group)
        chosen = part[peaks.group] & np.isin(series, pool := self._pools["auto"])
        return fit_offsets(peaks.take(chosen), series[chosen], pool, self.amends)

    def _failing(self, plan: Plan, pooled: Trial) -> set[int]:
        """The series whose own threshold is worse than the pooled one on their held-out part."""
        if not plan.own:
            return set()
        own, shared = (self.card(trial, self.held_out) for trial in (self.run(plan), pooled))
        return {n for n in plan.own if own.standing(n, self.by) < shared.standing(n, self.by)}

    def _search_again(
        self, pooled: dict[str, float], part: Flags
    ) -> tuple[dict[str, float], Trial]:
        """The row search is to be exact, so it follows the scores if its threshold moved them."""
        searched, trial = self.recording.first, self.run(Plan(pooled))
        for _ in range(SEARCHES_AGAIN if self.by == "row" else 0):
            if trial.score.is_like(searched.score):
                break
            chooser = Chooser(self.recording, trial, self.by, part)
            again = {key: chooser.pooled(key, pool).threshold for key, pool in self._pools.items()}
            retrial = self.run(Plan(again))
            if self.card(retrial, part).total().f1 <= self.card(trial, part).total().f1:
                break
            pooled, searched, trial = again, trial, retrial
        return pooled, trial
