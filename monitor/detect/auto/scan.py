"""The pass over a batch: each reading is set against every view, judged, and then learned."""

import math

from monitor.detect.auto.model import DRIFT, LEVEL, SHIFT, STEP, SURGE, SWING, VIEW_COUNT, WEEK
from monitor.detect.auto.seasons import HOUR, daily_curve, enter_hour, job_allowance, slot_mean
from monitor.detect.auto.shifts import HOLD_STDS, follow_shift, is_held, learn_spread
from monitor.detect.auto.starts import (
    COLLAPSE,
    WARM_UP,
    accept,
    has_collapsed,
    restart,
    started_badly,
)
from monitor.detect.auto.tails import note_peak, reach_towards
from monitor.detect.auto.views import (
    CLIP_STDS,
    READINGS_TO_CLIP,
    REVIEW_EVERY,
    STEP_CLIP_STDS,
    VIEWS,
    learn_view,
    note_step,
    review,
    rounding_error,
)
from monitor.detect.incidents import READINGS_TO_ACCEPT, judge
from monitor.detect.jit import Record, Records, inline, kernel
from monitor.detect.layout import CLOSED
from monitor.detect.window import WINDOW, median_and_mad

RECENT_RATE = 0.043
MEMORY_FACTOR = 8.0
"""The views remember this many times the `memory` setting, to span whole seasons."""
GAP_MEMORY = 64
BREAK_GAPS = 20.0
"""After a pause of this many usual gaps, the last readings say nothing about the next."""
WILD_STDS = 1e7
"""A reading this far out is an error code rather than a measurement, and is never learned."""
RAW_WEEK = 0.0

UNION = 2.0
"""Lowers small scores, since several views have several chances to exceed a low threshold."""
SCALE = 25.7847
"""Makes a ratio of 1 score 23.93, the default threshold."""
MAX_RATIO = 1e15


@kernel
def scan(
    rows: Records, table: Records, profiles: Records, events: Records, models: Records, code: int
) -> None:
    for index in range(len(rows)):
        row = rows[index]
        if row.detector != code or math.isnan(row.x):
            continue
        series = table[row.slot]
        profile, model = profiles[series.profile], models[series.model]
        learning = not (profile.frozen and model.warm)
        change, resumed = arrive(model, row, learning)
        if model.age <= WINDOW:
            if model.age == WINDOW:
                restart(model)
            continue

        into_hour = enter_hour(model, row.local, learning)
        daily = daily_curve(model, into_hour)
        y = row.x - model.origin
        level = model.views[LEVEL]
        clipped = min(
            max(y, level.mean - CLIP_STDS * level.std), level.mean + CLIP_STDS * level.std
        )
        if resumed and not is_held(model):
            model.recent += min(max(model.carry, 0.0), 1.0) * (clipped - model.recent)
            model.lag = clipped - model.recent
        measure(model, y, clipped)

        ratio, allowance = 0.0, 1.0
        if model.warm:
            ratio, allowance = assess(model, row, into_hour, profile.direction)
            if series.anomaly.phase == CLOSED and not row.score > row.threshold:
                model.away = 0
            else:
                assess_shift(model, row, y, daily)
            if judge(index, row, series, profile, events, is_held(model)):
                accept(model)
                continue

        if learning and ratio <= allowance and allowance > 1:
            pass
        elif learning and ratio > 0:
            for view in range(VIEW_COUNT):
                if model.views[view].band:
                    note_peak(model.views[view])
        if is_held(model):
            model.lag = clipped - model.recent
            continue
        if learning:
            if abs(y - level.mean) < WILD_STDS * level.std:
                learn(model, y, clipped, daily, ratio > 1, MEMORY_FACTOR * profile.memory)
        follow(model, clipped)
        if learning:
            ignored = clipped != y and series.anomaly.phase == CLOSED
            model.clipped = model.clipped + 1 if ignored and profile.accept_after < math.inf else 0
            maintain(model, change)


@inline
def arrive(model: Record, row: Record, learning: bool) -> tuple[float, bool]:
    """Note a reading. Return its change from the last, and whether it ends a break."""
    change = abs(row.x - model.window[model.newest % WINDOW])
    if learning and model.warm and rounding_error(model) < change < COLLAPSE * model.step:
        if median_and_mad(model.window)[1] == 0:
            restart(model)  # What passed for the resolution of a flat series was an outlier.
            model.step = 0.0
            review(model, 0)
    model.newest = (model.newest + 1) % WINDOW
    model.window[model.newest] = row.x

    pause = abs(row.time - model.time)
    resumed = model.gap > 0 and not pause <= BREAK_GAPS * max(model.gap, 1.0)
    if model.age and learning and not math.isnan(pause):
        model.gap += (min(pause, HOUR) - model.gap) / min(model.age, GAP_MEMORY)
    model.time = row.time
    model.age += 1
    return change, resumed


@inline
def measure(model: Record, y: float, clipped: float) -> None:
    """Set each view's baseline, and the reading's deviation in that view."""
    views = model.views
    views[STEP].baseline = model.recent + model.carry * model.lag
    views[SWING].baseline = views[SURGE].baseline = model.recent
    views[DRIFT].baseline = slot_mean(model.day[model.hour % 24])
    views[WEEK].baseline = slot_mean(model.week[model.hour % 168])
    for index in range(VIEW_COUNT):
        view = views[index]
        deviation = y - view.baseline - view.mean
        if math.isnan(deviation):
            deviation = 0.0
        elif index > STEP and not (RAW_WEEK and index == WEEK):
            # An average counts only as far as the reading itself bears it out.
            average = smooth(view, index, clipped) - view.mean
            deviation = min(max(average, min(deviation, 0.0)), max(deviation, 0.0))
        view.size = deviation


@inline
def smooth(view: Record, index: int, clipped: float) -> float:
    return float(view.smoothed + VIEWS[index].rate * (clipped - view.baseline - view.smoothed))


@inline
def assess(model: Record, row: Record, into_hour: float, direction: int) -> tuple[float, float]:
    """Score the row by the view with the largest ratio of deviation to tolerance.

    Return that ratio, and how much of it a daily job accounts for.
    """
    ratio, cause = 0.0, STEP
    for index in range(VIEW_COUNT):
        view = model.views[index]
        if view.band and view.size * direction >= 0:
            reach = reach_towards(view, view.size > 0, VIEWS[index].record)
            if abs(view.size) > ratio * reach:
                ratio, cause = min(abs(view.size) / reach, MAX_RATIO), index
    allowance = job_allowance(model, ratio, into_hour)
    row.score = ratio_to_score(ratio / allowance)

    row.cause = cause if row.score > row.threshold else STEP
    view, record = model.views[row.cause], VIEWS[row.cause].record
    width = allowance * score_to_ratio(row.threshold)
    row.expected = model.origin + view.baseline + view.mean
    row.low = row.expected - width * reach_towards(view, False, record)
    row.high = row.expected + width * reach_towards(view, True, record)
    return ratio, allowance


@inline
def assess_shift(model: Record, row: Record, y: float, daily: float) -> None:
    """While a shift is held, score the row by its distance from the old level."""
    anchor, std = follow_shift(model, y, daily)
    if is_held(model):
        reach = HOLD_STDS * std
        row.score, row.cause = ratio_to_score(min(abs(y - anchor) / reach, MAX_RATIO)), SHIFT
        reach *= score_to_ratio(row.threshold)
        row.expected = model.origin + anchor
        row.low, row.high = row.expected - reach, row.expected + reach


@inline
def ratio_to_score(ratio: float) -> float:
    square = SCALE * ratio * ratio
    return square * square / (square + UNION)


@inline
def score_to_ratio(score: float) -> float:
    score = max(score, 0.0)
    return math.sqrt((score + math.sqrt(score * (score + 4 * UNION))) / (2 * SCALE))


@inline
def learn(
    model: Record, y: float, clipped: float, daily: float, exceeded: bool, memory: float
) -> None:
    level, step = model.views[LEVEL], model.views[STEP]
    # The noise is learned from ordinary readings alone, or a recurring fault would become noise.
    if not exceeded:
        learned = learn_view(step, step.size, STEP_CLIP_STDS * step.std, memory)
        model.mean_step += (abs(learned) - model.mean_step) / min(step.n, memory)
    learn_view(level, level.size, CLIP_STDS * level.std, memory)
    for index in range(SWING, VIEW_COUNT):
        view = model.views[index]
        if not math.isnan(view.baseline):
            limit = CLIP_STDS * view.std if view.n >= READINGS_TO_CLIP else math.inf
            learn_view(view, smooth(view, index, clipped) - view.mean, limit, memory)

    rate, distance = 1 / min(level.n, memory), clipped - model.recent
    model.lag_product += rate * (model.lag * distance - model.lag_product)
    model.lag_square += rate * (model.lag**2 - model.lag_square)
    learn_spread(model.around_recent, distance, memory)
    learn_spread(model.around_day, clipped - daily, memory)
    model.hour_sum += clipped
    model.hour_count += 1


@inline
def follow(model: Record, clipped: float) -> None:
    """Move the averages on. Even a frozen model does: they are its input, not its knowledge."""
    for index in range(SWING, VIEW_COUNT):
        view = model.views[index]
        if not math.isnan(view.baseline):
            view.smoothed = smooth(view, index, clipped)
    model.recent += RECENT_RATE * (clipped - model.recent)
    model.lag = clipped - model.recent


@inline
def maintain(model: Record, change: float) -> None:
    finer = note_step(model, change)
    if model.age % REVIEW_EVERY == 0:
        warmed = model.age == WARM_UP
        model.warm |= warmed
        if (
            (warmed and started_badly(model))
            or has_collapsed(model)
            or model.clipped >= READINGS_TO_ACCEPT
        ):
            restart(model)
        review(model, REVIEW_EVERY)
    elif finer or not model.warm:
        review(model, 0)
