"""Giving a series to `normal` where that pages better than `auto`, on held-out data too.

`auto` discounts what a series often does, so it can fall silent on a fault that keeps recurring.
"""

from collections.abc import Iterable

from monitor.offline.calibrate.bench import Bench
from monitor.offline.calibrate.choose import Chooser
from monitor.offline.calibrate.confirm import confirmed
from monitor.offline.calibrate.draft import Plan
from monitor.offline.calibrate.figures import IncidentFigures
from monitor.offline.calibrate.truth import Flags

USUAL, RIVAL = "auto", "normal"
LEAST_INCIDENTS = 3
FEWER_ERRORS = 2
HIGHER_F1 = 0.05


def with_better_detectors(bench: Bench, early: Plan, final: Plan) -> tuple[Plan, Plan]:
    """Amend the plan chosen without the held-out part, and the one chosen on everything."""
    if not (contested := _contested(bench)):
        return early, final
    recording, known = bench.recording, bench.truth.known
    scores = recording.run(bench.draft.uncalibrated({recording.names[n]: RIVAL for n in contested}))

    def contest(
        plan: Plan, numbers: Iterable[int], chosen_on: Flags, judged_on: Flags
    ) -> dict[int, tuple[float, IncidentFigures, IncidentFigures]]:
        """For each series: the rival's threshold, its figures and those of the plan."""
        usual = bench.card(bench.run(plan), judged_on)
        chooser = Chooser(recording, scores, bench.by, chosen_on)
        picks = {series: chooser.pooled(RIVAL, [series]) for series in numbers}
        own = confirmed(bench, picks, lambda tried: _switched(plan, tried), scores, chosen_on)
        rival = bench.card(bench.run(_switched(plan, own)), judged_on)
        return {n: (own[n], rival.of(n).incident, usual.of(n).incident) for n in own}

    better = {
        series: threshold
        for series, (threshold, rival, usual) in contest(final, contested, known, known).items()
        if rival.errors <= usual.errors - FEWER_ERRORS and rival.f1 >= usual.f1 + HIGHER_F1
    }
    verified = contest(early, better, ~bench.held_out, bench.held_out) if better else {}
    winners = {
        series: threshold
        for series, (threshold, rival, usual) in verified.items()
        if rival.f1 > usual.f1
    }
    return _switched(early, winners), _switched(final, {n: better[n] for n in winners})


def _switched(plan: Plan, thresholds: dict[int, float]) -> Plan:
    return Plan(plan.pooled, plan.own | thresholds, dict.fromkeys(thresholds, RIVAL))


def _contested(bench: Bench) -> list[int]:
    """Series with enough incidents, whose detector nobody asked for by name."""
    settings, recording = bench.settings, bench.recording
    is_free = settings.calibration.choose_detector and "detector" not in settings.overrides
    if bench.by == "row" or not is_free:
        return []
    incidents, matching = bench.truth.count(bench.truth.onsets), bench.draft.uncalibrated().matching
    return [
        series
        for series, detector in bench.detectors.items()
        if detector == USUAL
        and incidents[series] >= LEAST_INCIDENTS
        and not any(
            settings.detection.rules[index].detector
            for index in matching(recording.names[series], recording.identities[series].labels)
        )
    ]
