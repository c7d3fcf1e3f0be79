"""Giving a series to `normal` where that pages better than `auto`, on held-out data too."""

from monitor.offline.calibrate.bench import Bench
from monitor.offline.calibrate.choose import Chooser
from monitor.offline.calibrate.confirm import confirmed
from monitor.offline.calibrate.draft import Plan
from monitor.offline.calibrate.truth import Flags

USUAL, RIVAL = "auto", "normal"
MARGIN = 0.1
LEAST_INCIDENTS = 5
"""In each part. A switch restarts the series' model, and few incidents favour either by luck."""


def confirmed_switches(bench: Bench, early: Plan) -> tuple[dict[int, str], dict[int, float]]:
    """The series that change detector, and the threshold of each."""
    contested, earlier, by = _contested(bench), ~bench.held_out, bench.by
    if not contested:
        return {}, {}
    recording, usual = bench.recording, bench.run(early)
    scores = recording.run(bench.draft.uncalibrated({recording.names[n]: RIVAL for n in contested}))

    def plan(own: dict[int, float]) -> Plan:
        return Plan(early.pooled, own, dict.fromkeys(own, RIVAL))

    def thresholds(numbers: list[int], part: Flags) -> dict[int, float]:
        chooser = Chooser(recording, scores, by, part)
        return confirmed(bench, {n: chooser.pooled(RIVAL, [n]) for n in numbers}, plan, part)

    rival = bench.run(plan(thresholds(contested, earlier)))
    cards = [(bench.card(rival, part), bench.card(usual, part)) for part in (earlier, ~earlier)]
    winners = [
        series
        for series in contested
        if all(new.f1([series], by) >= old.f1([series], by) + MARGIN for new, old in cards)
    ]
    return dict.fromkeys(winners, RIVAL), thresholds(winners, bench.truth.known) if winners else {}


def _contested(bench: Bench) -> list[int]:
    """Series with enough incidents, whose detector nobody asked for by name."""
    recording, truth, detection = bench.recording, bench.truth, bench.settings.detection
    if "detector" in bench.settings.overrides or not bench.settings.calibration.choose_detector:
        return []
    later = bench.held_out[truth.onsets]
    earlier, held_out = truth.count(truth.onsets[~later]), truth.count(truth.onsets[later])
    matching = bench.draft.uncalibrated().matching
    return [
        series
        for series, detector in bench.detectors.items()
        if detector == USUAL
        and min(earlier[series], held_out[series]) >= LEAST_INCIDENTS
        and not any(
            detection.rules[index].detector
            for index in matching(recording.names[series], recording.identities[series].labels)
        )
    ]
