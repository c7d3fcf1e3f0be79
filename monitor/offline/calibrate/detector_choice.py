"""Giving a series to `normal` where that pages better than `auto`, on held-out data too.

`auto` discounts what a series often does, so it can fall silent on a fault that keeps recurring.
"""

from collections.abc import Iterable

from monitor.offline.calibrate.choose import Chooser
from monitor.offline.calibrate.confirm import confirmed
from monitor.offline.calibrate.draft import Plan
from monitor.offline.calibrate.evaluator import Evaluator
from monitor.offline.calibrate.figures import IncidentFigures
from monitor.offline.calibrate.truth import Flags

USUAL, ALTERNATIVE = "auto", "normal"
LEAST_INCIDENTS = 3
FEWER_ERRORS = 2
HIGHER_F1 = 0.05


def with_better_detectors(evaluator: Evaluator, early: Plan, final: Plan) -> tuple[Plan, Plan]:
    """Amend the plan chosen without the held-out part, and the one chosen on everything."""
    if not (eligible := _eligible(evaluator)):
        return early, final
    recording, known = evaluator.recording, evaluator.truth.known
    scores = recording.run(
        evaluator.draft.uncalibrated({recording.names[n]: ALTERNATIVE for n in eligible})
    )

    def compare(
        plan: Plan, numbers: Iterable[int], chosen_on: Flags, judged_on: Flags
    ) -> dict[int, tuple[float, IncidentFigures, IncidentFigures]]:
        """For each series: the alternative's threshold, its figures and those of the plan."""
        usual = evaluator.card(evaluator.run(plan), judged_on)
        chooser = Chooser(recording, scores, evaluator.by, chosen_on)
        picks = {series: chooser.pooled(ALTERNATIVE, [series]) for series in numbers}
        own = confirmed(evaluator, picks, lambda tried: _switched(plan, tried), scores, chosen_on)
        alternative = evaluator.card(evaluator.run(_switched(plan, own)), judged_on)
        return {n: (own[n], alternative.of(n).incident, usual.of(n).incident) for n in own}

    better = {
        series: threshold
        for series, (threshold, alternative, usual) in compare(
            final, eligible, known, known
        ).items()
        if alternative.errors <= usual.errors - FEWER_ERRORS
        and alternative.f1 >= usual.f1 + HIGHER_F1
    }
    verified = compare(early, better, ~evaluator.held_out, evaluator.held_out) if better else {}
    winners = {
        series: threshold
        for series, (threshold, alternative, usual) in verified.items()
        if alternative.f1 > usual.f1
    }
    return _switched(early, winners), _switched(final, {n: better[n] for n in winners})


def _switched(plan: Plan, thresholds: dict[int, float]) -> Plan:
    return Plan(plan.pooled, plan.own | thresholds, dict.fromkeys(thresholds, ALTERNATIVE))


def _eligible(evaluator: Evaluator) -> list[int]:
    """Series with enough incidents, whose detector nobody asked for by name."""
    settings, recording = evaluator.settings, evaluator.recording
    is_free = settings.calibration.choose_detector and "detector" not in settings.overrides
    if evaluator.by == "row" or not is_free:
        return []
    incidents = evaluator.truth.count(evaluator.truth.onsets)
    matching = evaluator.draft.uncalibrated().matching
    return [
        series
        for series, detector in evaluator.detectors.items()
        if detector == USUAL
        and incidents[series] >= LEAST_INCIDENTS
        and not any(
            settings.detection.rules[index].detector
            for index in matching(recording.names[series], recording.identities[series].labels)
        )
    ]
