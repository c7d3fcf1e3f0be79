"""`auto`'s side of a departure: the evidence that it gives, and what it does when one ends."""

import math

import numpy as np

from monitor.core.jit import Record, inline, rarely
from monitor.detect.departure import former, machine, recovery, steadiness
from monitor.detect.departure.record import DISPLACED, NORMAL, Baseline, Onset, single_onset
from monitor.detect.detectors.auto import peaks, starts
from monitor.detect.detectors.auto import views as viewing
from monitor.detect.detectors.auto.judgement import Verdict
from monitor.detect.detectors.auto.model import (
    INNOVATION,
    LONG,
    MEDIUM,
    MISSED_JOB,
    RESIDUAL,
    SHORT,
    SLOW,
    UNREST,
    VIEW_COUNT,
)
from monitor.detect.detectors.reference import model as references
from monitor.detect.detectors.reference import seasons
from monitor.detect.detectors.reference.model import Expectation
from monitor.detect.detectors.reference.record import DAY, HIGH, LOW
from monitor.detect.records import ACCEPTED, RECOVERED, RETURNED


@rarely
def follow(
    model: Record, row: Record, series: Record, profile: Record, now: Expectation, verdict: Verdict
) -> int:
    departure, views = model.departure, model.views
    baseline, was_normal = _baseline(model, now), departure.phase == NORMAL
    onset = _onset(model, row.x, baseline, verdict.cause) if was_normal else _NO_ONSET
    # A series that missed a job stands still too, but is normal again once the job would be over.
    is_still = recovery.is_unobservable(departure, row.x, baseline)
    if is_still and seasons.has_weekly_job(model.reference, model.departed, -departure.side):
        steadiness.begin(departure, row.x)
    change = machine.follow(departure, row, series, profile, baseline, onset, verdict.sudden)
    if was_normal and departure.phase != NORMAL:
        model.departed, model.cause = model.reference.seasons.slot, verdict.cause
        if verdict.cause < VIEW_COUNT:
            model.cause_tolerance = abs(views.z[verdict.cause]) / max(verdict.ratio, 1e-9)
        views.before_departure[2] = views.volatility
        # A blip must not erase a drift that is building up.
        for index, view in enumerate((LONG, SLOW)):
            is_own = verdict.cause >= MEDIUM or onset.gradual
            views.before_departure[index] = views.mean[view] if is_own else views.input[view]
    return change


_NO_ONSET = Onset(0, 0.0, 0.0, False, False)


@inline
def sustained(model: Record, verdict: Verdict) -> Verdict:
    """While a departure that an average found goes on, that average scores its far readings."""
    departure, views, view = model.departure, model.views, int(np.int64(model.cause))
    if departure.phase != DISPLACED or departure.run > 0 or not UNREST < view < VIEW_COUNT:
        return verdict
    ratio = departure.side * views.z[view] / np.float64(model.cause_tolerance)
    agrees = departure.side * views.z[RESIDUAL] > 3
    return Verdict(ratio, view, False) if agrees and ratio > verdict.ratio else verdict


@rarely
def end(model: Record, row: Record, profile: Record, change: int) -> None:
    """Take the departure out of the averages, and move the model if there is a new normal."""
    departure, views = model.departure, model.views
    for view in range(UNREST, VIEW_COUNT):
        views.input[view] = views.mean[view]
    views.volatility = max(views.before_departure[2], 1.0)
    views.is_behind = change != RECOVERED or departure.n >= 3
    if change == RECOVERED:
        peaks.end_excursions(model.peaks, views)
        views.input[LONG], views.input[SLOW] = views.before_departure[0], views.before_departure[1]
    elif change == ACCEPTED:
        model.accepted = model.departed
        _move(model, row, profile, former.accepted_move(departure), False)
    elif change == RETURNED:
        _move(model, row, profile, former.move_back(departure), True)


@rarely
def _move(model: Record, row: Record, profile: Record, by: former.Move, is_return: bool) -> None:
    reference, views = model.reference, model.views
    if not references.move(reference, by, model.accepted, is_return):
        std = by.spread * max(reference.scale, reference.floor)
        # At this distance, a move may have lost more digits than one reading's noise does.
        mean = row.x if is_return else by.pivot + by.offset
        starts.from_moments(
            model,
            starts.WARM_UP,
            mean,
            std if reference.repeats < 0.9 or by.spread > 1 else 0.0,
            0.0,
        )
        return
    if not reference.levels.in_force:
        model.peaks.scale *= by.spread
        for view in range(RESIDUAL):
            noise = min(views.variance[view], 2 * (reference.scale / by.spread) ** 2)
            views.variance[view] += (by.gain**2 - 1) * (views.variance[view] - noise)
            views.variance[view] += (by.spread**2 - 1) * noise
    for view in range(VIEW_COUNT):
        views.n[view] = min(views.n[view], max(DAY / reference.gap, 64, 8 / views.rate[view]))
        # What has become the level is no excursion. What was accepted in its tails is one.
        if not is_return and abs(by.offset) > 2 * reference.scale:
            for side in (LOW, HIGH):
                model.peaks.rising[side, view] = views.extreme[side, view] = 0.0
    references.review(reference, row.gap, profile.memory)
    viewing.review(views, reference)


@inline
def _baseline(model: Record, now: Expectation) -> Baseline:
    views, reference = model.views, model.reference
    precision = views.precision[RESIDUAL]
    short = precision / views.precision[SHORT]
    medium = min(precision / views.precision[MEDIUM], short)
    long = _long_std(views, LONG, medium)
    return Baseline(
        reference.origin + now.expected + now.std * views.mean[RESIDUAL],
        now.std / precision,
        precision / views.precision[INNOVATION],
        (4.0, 16.0, 1.5 / views.rate[LONG], 1.5 / views.rate[SLOW]),
        (short, medium, long, _long_std(views, SLOW, long)),
        reference.repeats > 0.9,
        reference.seconds,
    )


@inline
def _long_std(views: Record, view: int, shorter: float) -> float:
    """Until an average has been seen often enough, it is taken to vary like a shorter one."""
    own = views.precision[RESIDUAL] / views.precision[view]
    return float(min(own, shorter)) if viewing.samples(views, view) >= 3 else shorter


@inline
def _onset(model: Record, x: float, baseline: Baseline, cause: int) -> Onset:
    views, single = model.views, single_onset(x, baseline)
    if cause >= MISSED_JOB:
        return single
    side = single.side if cause == UNREST else int(math.copysign(1.0, views.z[cause]))
    medium, slow = abs(views.input[MEDIUM]), abs(views.input[SLOW])
    # Whichever view saw it, there would be little to see without the drift.
    has_crept = (
        side * views.z[SLOW] > 2
        and viewing.samples(views, SLOW) >= 3
        and medium < slow + 4 / views.precision[MEDIUM]
        and abs(views.input[RESIDUAL]) < slow + viewing.AVERAGE_CLIP
    )
    view = SLOW if has_crept else cause
    long = abs(views.input[LONG])
    gradual = view == SLOW or (view == LONG and (medium < 1.5 * long or long < 1.5))
    if view == UNREST:
        level = max(views.input[UNREST] / views.mean[UNREST] - 1, 1.0)
        return Onset(side, level, 1 / views.rate[UNREST], True, False)
    if view < UNREST:
        return Onset(side, single.level, 1.0, False, False)
    level = abs(views.input[view] - views.mean[view]) * views.precision[RESIDUAL]
    return Onset(side, level, 2.0 if view == SHORT else 1 / views.rate[view], False, gradual)
