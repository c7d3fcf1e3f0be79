"""The pass over a batch: each reading is set against every view, judged, and then learned."""

import math

from monitor.core.jit import Record, Records, inline, kernel
from monitor.detect.detectors.auto.bands import REVIEW_EVERY, review
from monitor.detect.detectors.auto.lookalikes import dismiss_blip, is_frozen, may_end_blip
from monitor.detect.detectors.auto.model import LEVEL
from monitor.detect.detectors.auto.prefetch import prefetch
from monitor.detect.detectors.auto.scoring import score_shift, score_views, worst_view
from monitor.detect.detectors.auto.seasons import (
    HOUR,
    daily_curve,
    enter_hour,
    job_allowance,
    learn_hour,
)
from monitor.detect.detectors.auto.shifts import (
    READINGS_TO_HOLD,
    follow_shift,
    is_held,
    is_leaving,
    learn_anchors,
)
from monitor.detect.detectors.auto.starts import (
    WARM_UP,
    accept,
    accept_unannounced,
    drop_false_resolution,
    is_lost,
    restart,
)
from monitor.detect.detectors.auto.tails import note_peaks
from monitor.detect.detectors.auto.views import (
    catch_up,
    clip_to_level,
    follow,
    learn_views,
    measure,
    refine_resolution,
)
from monitor.detect.detectors.window import WINDOW
from monitor.detect.incidents.tracking import READINGS_TO_ACCEPT, judge
from monitor.detect.records import CLOSED

MEMORY_FACTOR = 8.0
"""The views remember this many times the `memory` setting, to span whole seasons."""
GAP_MEMORY = 64
LOOK_AHEAD = 2
BREAK_GAPS = 60.0
"""After a pause of this many usual gaps, the last readings say nothing about the next."""
LONGEST_JOB = 72000.0
"""Seconds. A longer shift would meet its own hours again, and make a job of each."""
WILD_STDS = 1e7
"""A reading this far out is an error code rather than a measurement, and is never learned."""


@kernel
def scan(
    rows: Records, table: Records, profiles: Records, events: Records, models: Records, code: int
) -> None:
    for index in range(len(rows)):
        row = rows[index]
        if row.detector != code or math.isnan(row.x):
            continue
        coming = rows[min(index + LOOK_AHEAD, len(rows) - 1)]
        if coming.detector == code:
            prefetch(models[table[coming.slot].model])
        series = table[row.slot]
        profile, model = profiles[series.profile], models[series.model]
        learning = not (profile.frozen and model.warm)
        change, after_break = remember(model, row, learning), keep_time(model, row, learning)
        if model.age <= WINDOW:
            if model.age == WINDOW:
                restart(model)
            continue

        if learning and may_end_blip(model, change):
            dismiss_blip(model, row.local, series.anomaly.phase != CLOSED)
        daily = daily_curve(model, enter_hour(model, row.local, learning))
        y = row.x - model.origin
        clipped = clip_to_level(model, y)
        if after_break and not is_held(model):
            catch_up(model, clipped)
        measure(model, y, clipped)

        ratio, excused, steady = 0.0, False, False
        if model.warm:
            ratio, excused = assess(model, row, series, profile, learning)
            if series.anomaly.phase == CLOSED and row.score <= row.threshold:
                model.away = 0
            else:
                anchor, band, steady = follow_shift(model, y, daily)
                if is_held(model) and series.anomaly.phase != CLOSED:
                    score_shift(row, model.origin + anchor, band)
            if judge(index, row, series, profile, events, is_held(model)):
                accept(model, model.shift if is_held(model) else 0.0)
                continue

        leaving = steady and is_leaving(model)
        if is_held(model) or leaving or (clipped == y and is_frozen(model, change)):
            model.lag = clipped - model.recent
            continue
        # A run of clipped readings outside any incident is a shift that the rules pass over.
        unjudged = series.anomaly.phase == CLOSED and profile.accept_after < math.inf
        model.ignored = model.ignored + 1 if learning and unjudged and clipped != y else 0
        if learning and (excused or model.ignored < READINGS_TO_HOLD or not model.warm):
            learn(model, clipped, daily, ratio > 1, MEMORY_FACTOR * profile.memory)
        follow(model, clipped)
        if learning:
            maintain(model, change)


@inline
def remember(model: Record, row: Record, learning: bool) -> float:
    """Put a reading in the window, and return its change from the last."""
    change: float = abs(row.x - model.window[model.newest % WINDOW])
    if learning and model.warm:
        drop_false_resolution(model, row.x, change)
    model.newest = (model.newest + 1) % WINDOW
    model.window[model.newest] = row.x
    model.age += 1
    return change


@inline
def keep_time(model: Record, row: Record, learning: bool) -> bool:
    """Learn the usual gap between readings, and return whether this one ends a break."""
    pause, model.time = abs(row.time - model.time), row.time
    after_break = pause > BREAK_GAPS * max(model.gap, 1.0)
    if learning and model.age > 1 and not math.isnan(pause):
        model.gap += (min(pause, HOUR) - model.gap) / min(model.age - 1, GAP_MEMORY)
    return bool(after_break)


@inline
def assess(
    model: Record, row: Record, series: Record, profile: Record, learning: bool
) -> tuple[float, bool]:
    """Score the row by the views. Return its ratio, and whether a daily job excuses it."""
    ratio, worst = worst_view(model, profile.direction)
    outlasting = is_held(model) and series.anomaly.lasted > LONGEST_JOB
    allowance = job_allowance(model, 0.0 if outlasting else ratio, learning)
    score_views(model, row, ratio, worst, allowance)
    excused = allowance > 1 and ratio <= allowance
    if learning and not excused:  # A job's peaks would excuse their like at any hour.
        note_peaks(model)
    return ratio, excused


@inline
def learn(model: Record, clipped: float, daily: float, exceeded: bool, memory: float) -> None:
    level = model.views[LEVEL]
    if abs(level.deviation) < WILD_STDS * level.std:
        learn_views(model, clipped, exceeded, memory)
        learn_anchors(model, clipped, daily, memory)
        if not model.away:
            learn_hour(model, clipped)


@inline
def maintain(model: Record, change: float) -> None:
    """Review the bands when that is due, and start again if the model has lost its series."""
    # The edge of a shift is no measure of resolution, unless the series swaps between two levels.
    y = model.views[LEVEL].deviation
    swapping = abs(y - model.former) < abs(y)
    finer = (swapping or not model.away) and refine_resolution(model, change)
    if model.ignored == READINGS_TO_ACCEPT:
        accept_unannounced(model)
    if model.age % REVIEW_EVERY == 0:
        model.warm |= model.age == WARM_UP
        if is_lost(model):
            restart(model)
        review(model, REVIEW_EVERY)
    elif finer or not model.warm:
        review(model, 0)
