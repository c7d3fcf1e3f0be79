"""The pass over a batch: each reading is set against the reference, judged, and then learned."""

from typing import NamedTuple

from monitor.core.jit import Record, Records, inline, kernel, rarely
from monitor.detect.departure import machine
from monitor.detect.departure.record import BRIEF, DISPLACED, NORMAL, READINGS_TO_DISPLACE
from monitor.detect.detectors.auto import band, departures, judgement, network, peaks, starts, views
from monitor.detect.detectors.auto.judgement import CANDIDATE_STDS, Verdict
from monitor.detect.detectors.auto.model import RESIDUAL, SHORT, SLOW, VALUE
from monitor.detect.detectors.auto.offsets import factors_of
from monitor.detect.detectors.auto.prefetch import prefetch
from monitor.detect.detectors.reference import levels, resolution, schedule, seasons
from monitor.detect.detectors.reference import model as references
from monitor.detect.detectors.reference.model import Expectation
from monitor.detect.detectors.reference.record import CLEAN, VOID
from monitor.detect.detectors.window import WINDOW
from monitor.detect.incidents.tracking import is_scored, judge
from monitor.detect.records import SUPERSEDED, UNCHANGED

LOOK_AHEAD = 2
REVIEW_EVERY = 16
LONG_REVIEW_EVERY = 64
BAND_REVIEW_EVERY = 512
BREAK_GAPS = 60.0
"""After a pause of this many usual gaps, the last readings say nothing about the next."""


class Kind(NamedTuple):
    """What sets a reading apart from the series' ordinary ones."""

    is_routine: bool
    """It is far out, but this hour goes that far on a schedule, or it is on its way to a level."""
    is_job: bool
    """It is routine, and far from what the reference expects too."""
    is_elsewhere: bool
    """A machine with a fault at one level has switched to another."""
    is_repeat: bool
    """Of a sensor that may have frozen."""


@kernel
def scan(
    rows: Records,
    table: Records,
    profiles: Records,
    events: Records,
    models: Records,
    code: int,
    weights: network.Weights,
    workspaces: Records,
    offsets: Records,
    examples: Records,
    ratios: Records,
) -> None:
    workspace = workspaces[0]
    for index in range(len(rows)):
        row = rows[index]
        if row.detector != code:
            continue
        coming = rows[min(index + LOOK_AHEAD, len(rows) - 1)]
        if coming.detector == code:
            prefetch(models[table[coming.slot].model])
        series = table[row.slot]
        profile, model = profiles[series.profile], models[series.model]
        reference, departure = model.reference, model.departure
        if row.restart:
            starts.restart(model, row.former_constant)
        if not is_scored(index, row, row.slot, series, events):
            continue
        step = references.remember(reference, row)
        if reference.age <= WINDOW:
            if reference.age == WINDOW:
                starts.from_window(model, row.gap, profile.memory)
            continue

        is_warm = reference.age > starts.WARM_UP
        learning = not (row.muted or (profile.frozen and is_warm))
        now, r, kind = _expect(model, row, step, learning)
        is_averaged = not (kind.is_job or kind.is_elsewhere or kind.is_repeat)
        largest = views.measure(model.views, reference, now.y, r, is_averaged)

        change, unusual = UNCHANGED, False
        if is_warm:
            verdict = _ordinary(model)
            if not (kind.is_routine or kind.is_elsewhere):
                if largest > CANDIDATE_STDS:
                    own = factors_of(offsets, series.model)
                    weighed = judgement.weigh(
                        model, now, workspace, weights, own, examples, ratios, index
                    )
                    verdict = (
                        weighed if weighed.ratio > verdict.ratio or weighed.sudden else verdict
                    )
                verdict = judgement.apply_rules(model, now, verdict)
            row.score = judgement.SCORE_AT_1 * verdict.ratio**2
            unusual = row.score > row.threshold
            # What is tiny beside the fault shows that it is over, even if it looks like a job.
            is_tiny = abs(r) * now.std < 0.02 * departure.unit * abs(departure.mean_d)
            is_hidden = kind.is_job and departure.phase == DISPLACED and not is_tiny
            is_evidence = not (kind.is_elsewhere or is_hidden)
            if is_evidence and machine.is_needed(departure, row, series):
                change = departures.follow(model, row, series, profile, now, verdict)
                verdict = departures.sustained(model, verdict)
            band.set_results(model, row, profile, now, verdict)
            judge(index, row, series, profile, events, departure, change)
        if change != UNCHANGED and change != SUPERSEDED:
            departures.end(model, row, profile, change)
            continue

        is_away = departure.phase == BRIEF and departure.run == 0 and abs(r) > 3
        # At a large α, ordinary readings exceed the threshold, and must still be learned.
        held = (unusual and largest > 3) or is_away or departure.phase >= DISPLACED
        if kind.is_repeat and reference.run >= READINGS_TO_DISPLACE:
            model.views.is_behind = True
        elif not (kind.is_job or kind.is_elsewhere) and (not held or departure.phase >= DISPLACED):
            is_clean = learning and is_averaged and not held
            views.follow(model.views, reference.mean, now.y, r, not held, is_clean)
        elif unusual and departure.n >= READINGS_TO_DISPLACE:
            # A step that stays within the normal range is no displacement, and is followed.
            views.catch_up(model.views, now.y, r)
        if learning:
            _learn(model, row, now, kind, step, held)
            if int(reference.age) % REVIEW_EVERY == 0 or model.views.n[RESIDUAL] < starts.YOUNG / 4:
                own = factors_of(offsets, series.model)
                _review(model, row, profile, now, workspace, weights, own)


@inline
def _expect(
    model: Record, row: Record, step: float, learning: bool
) -> tuple[Expectation, float, Kind]:
    reference, departure, own = model.reference, model.departure, model.views
    own.is_behind |= abs(row.time - reference.time) > BREAK_GAPS * max(reference.gap, 1.0)
    departed_for = departure.lasted + 1 if departure.phase != NORMAL else 0.0
    phase, has_new_trend = references.keep_time(
        reference, row, 1 / own.precision[VALUE], learning, departed_for
    )
    if has_new_trend:
        starts.relearn_residuals(model)
    now = references.expect(reference, row.x, phase)
    r = views.clip((now.y - now.expected) / now.std, views.MAX_Z)
    is_far, is_routine, is_elsewhere = abs(r) > CANDIDATE_STDS, False, False
    is_passing = False
    if reference.levels.in_force:
        is_elsewhere = _follow_level(model, now.y)
        is_passing = is_far and levels.is_between(reference.levels, now.y)
    if is_passing:
        is_routine = step > 3 * reference.change and departure.phase == NORMAL
    elif is_far or abs(now.y - reference.mean) * own.precision[VALUE] > CANDIDATE_STDS:
        usual = now.expected if is_far else reference.mean
        is_routine = schedule.is_routine(reference.seasons, now.y, usual, phase)
    is_routine |= now.correction != 0 and not (is_far or reference.levels.in_force)
    jump = now.y - views.forecast(own.value)
    own.is_behind |= schedule.is_on_the_hour(reference, jump)
    if own.is_behind and abs(r) < views.AVERAGE_CLIP and not (is_routine and is_far):
        views.resume(own, now.y, r, now.std)
    own.is_behind |= is_routine
    is_repeat = step == 0 and resolution.may_be_frozen(reference, row.x)
    return now, r, Kind(is_routine, is_routine and is_far, is_elsewhere, is_repeat)


@inline
def _follow_level(model: Record, y: float) -> bool:
    """Return whether the reading is at another level than that of a lasting fault."""
    own, departure = model.reference.levels, model.departure
    nearest = levels.nearest_routine(own, y)
    if nearest == own.chosen:
        return False
    is_recovering = departure.run >= READINGS_TO_DISPLACE and not departure.gradual
    if departure.phase == DISPLACED and not is_recovering:
        return True
    views.change_level(model.views, own.chosen, nearest, departure.phase != NORMAL)
    own.chosen = nearest
    return False


@inline
def _ordinary(model: Record) -> Verdict:
    """The verdict that needs no network: by the residual, up to where candidates begin."""
    z = model.views.z[RESIDUAL]
    return Verdict(min(abs(z), CANDIDATE_STDS) / model.tolerance[0, int(z > 0)], RESIDUAL, False)


@inline
def _learn(
    model: Record, row: Record, now: Expectation, kind: Kind, step: float, held: bool
) -> None:
    reference, departure, own = model.reference, model.departure, model.views
    departed, is_drifting = departure.phase != NORMAL, views.is_drifting(own)
    pace = views.DRIFT_PACE if is_drifting else 1.0
    how = seasons.how_held(departure.lasted) if held else CLEAN
    if kind.is_repeat and reference.run >= resolution.FREEZE:
        how = VOID
    is_far = abs(own.input[RESIDUAL]) > views.AVERAGE_CLIP or kind.is_job
    model.far_run = min(model.far_run + 1, READINGS_TO_DISPLACE) if is_far else 0
    is_blip = (held and departure.phase == BRIEF) or 0 < model.far_run < READINGS_TO_DISPLACE
    seasons.note(reference.seasons, now.y, now.phase, is_blip, how)
    levels.learn(reference, now.y, departed, 0.0 if held else pace)
    references.note(reference, row.x, now, step, departed, held)
    if not (kind.is_repeat or (held and not kind.is_job)):
        references.learn_scale(reference, now, pace, own.input[SLOW] if is_drifting else 0.0)
    if kind.is_job:  # It widens its hour's σ, and changes nothing else.
        return
    levels.note_seasonal_error(reference, now.y - now.seasonal)
    if not kind.is_elsewhere:
        views.note_extremes(own)
    if not (held or kind.is_repeat):
        references.learn_mean(reference, now, pace, row.elapsed * views.clip(own.input[SHORT], 1))
        if not departed:
            views.learn(own)


@rarely
def _review(
    model: Record,
    row: Record,
    profile: Record,
    now: Expectation,
    workspace: Record,
    weights: network.Weights,
    offsets: Record,
) -> None:
    """What changes slowly is worked out every few readings, or for a young model at each."""
    reference, age = model.reference, int(model.reference.age)
    departed = model.departure.phase != NORMAL
    references.review(reference, row.gap, profile.memory)
    views.review(model.views, reference)
    if age % REVIEW_EVERY:
        return
    if age <= starts.YOUNG and references.has_started_badly(reference, age == starts.WARM_UP):
        starts.from_window(model, row.gap, profile.memory)
        reference.age = WINDOW if age == starts.WARM_UP else age
        return
    peaks.review(model.peaks, model.views, reference, REVIEW_EVERY, departed)
    if age % LONG_REVIEW_EVERY == 0 and not departed:
        if levels.review(
            reference.levels, 1 - LONG_REVIEW_EVERY / (4 * reference.memory), reference.floor
        ):
            starts.relearn_residuals(model)
        elif age < BAND_REVIEW_EVERY or age % BAND_REVIEW_EVERY == 0:
            judgement.review_band(model, now, workspace, weights, offsets)
