"""Giving a series to `normal` where that pages better than `auto`, on held-out data too."""

from monitor.offline.calibrate.bench import Bench
from monitor.offline.calibrate.choose import Chooser, Plan

USUAL, RIVAL = "auto", "normal"
MARGIN = 0.1
LEAST_INCIDENTS = 5
"""In each part. A switch restarts the series' model, and few incidents favour either by luck."""


def confirmed_switches(bench: Bench, early: Plan) -> tuple[dict[int, str], dict[int, float]]:
    """The series that change detector, and the threshold of each."""
    contested = dict.fromkeys(_contested(bench), RIVAL)
    if not contested:
        return {}, {}
    recording, earlier, by = bench.recording, ~bench.held_out, bench.by
    usual = bench.run(early)
    by_name = {recording.names[series]: RIVAL for series in contested}
    chooser = Chooser(recording, recording.run(bench.draft.uncalibrated(by_name)), by, contested)
    rival = bench.run(Plan(early.pooled, _each(chooser.plan(earlier), contested), contested))

    cards = [(bench.card(rival, part), bench.card(usual, part)) for part in (earlier, ~earlier)]
    winners = {
        series: RIVAL
        for series in contested
        if all(new.of(series).f1_by(by) >= old.of(series).f1_by(by) + MARGIN for new, old in cards)
    }
    return winners, _each(chooser.plan(bench.truth.known), winners)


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


def _each(plan: Plan, detectors: dict[int, str]) -> dict[int, float]:
    return {series: plan.own.get(series, plan.pooled[RIVAL]) for series in detectors}
