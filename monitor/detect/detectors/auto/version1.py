"""Models that release 0.1.0 stored, made into today's.

Their level, σ, seasons, jobs and peaks carry over. What they did not keep, such as the σ of each
hour and the averages of residuals, is learned from there on.
"""

import math
from typing import Any

import numpy as np

from monitor.core.jit import Record, Records, inline, kernel
from monitor.detect.detectors.auto import peaks, starts, views
from monitor.detect.detectors.auto.model import (
    INNOVATION,
    MODEL,
    RANKS,
    RESIDUAL,
    STEP,
    SWING,
    VALUE,
)
from monitor.detect.detectors.auto.scorer import pack, unpack
from monitor.detect.detectors.bounds import COUNT, FINITE, FLAG, Bounds
from monitor.detect.detectors.reference import history, seasons
from monitor.detect.detectors.reference import model as references
from monitor.detect.detectors.reference.record import CLEAN, HIGH, HOUR, LOW, SLOTS
from monitor.detect.detectors.window import WINDOW

_LEVEL, _STEP, _WEEK = 0, 1, 6
_UNKNOWN_HOURS = 1.3
"""Busy hours are noisier than the one σ that was kept."""


def _numbers(names: str) -> list[tuple[str, str]]:
    return [(name, "f8") for name in names.split()]


_VIEW = [*_numbers("n mean variance std band"), ("reach", "f8", (2,)), ("unused", "f8", (3,))]
_TAIL = [("rising", "f8"), ("rested", "u1"), ("sizes", "f8", (4,)), ("weights", "f4", (4,))]
_SLOT = [("mean", "f4"), ("visits", "u1")]
MODEL_1 = np.dtype(
    [
        ("age", "i8"),
        *_numbers("origin resolution time gap recent lag lag_product lag_square carry"),
        *_numbers("mean_step heaviness shift former recent_n recent_variance day_n day_variance"),
        ("hour", "i8"),
        *_numbers("hour_sum hour_count hour_ratio slot_unit bursts burst_ends"),
        *((name, "u1") for name in ("newest", "away", "ignored", "warm")),
        ("views", _VIEW, (7,)),
        ("window", "f8", (WINDOW,)),
        ("day", [("job_ratio", "f4"), ("job_days", "u1"), *_SLOT], (24,)),
        ("week", _SLOT, (168,)),
        ("tails", _TAIL, (7, 2)),
    ]
)
_BOUNDS = Bounds(MODEL_1, {"age": COUNT, "origin": FINITE, "newest": (0, WINDOW - 1), "warm": FLAG})


def upgrade_models(stored: bytes) -> bytes:
    old = np.frombuffer(stored, MODEL_1)
    new = np.zeros(len(old), MODEL)
    _upgrade_all(old, new)
    return new.tobytes()


def upgrade_fit(fit: dict[str, Any]) -> None:
    fit["state"] = pack(upgrade_models(unpack(fit["state"], _BOUNDS, version=1)))


@kernel
def _upgrade_all(olds: Records, models: Records) -> None:
    for index in range(len(olds)):
        old, model = olds[index], models[index]
        reference, level = model.reference, old.views[_LEVEL]
        reference.gap, reference.age = old.gap, old.age
        if old.age >= WINDOW:
            mean = old.origin + level.mean
            starts.from_moments(model, level.n, mean, math.sqrt(level.variance), old.resolution)
            reference.age = max(old.age, starts.YOUNG + 1) if old.warm else old.age
            reference.seconds, reference.time = old.age * old.gap, old.time
            _upgrade_seasons(old, reference)
            _upgrade_views(old, model)
        for place in range(WINDOW):
            reference.window[place] = old.window[place]
        reference.newest = old.newest


@inline
def _upgrade_seasons(old: Record, reference: Record) -> None:
    own, level, step = reference.seasons, old.views[_LEVEL], old.views[_STEP]
    own.unit = level.std
    # A gap of an hour stood for any longer one, so slots are hours until readings say otherwise.
    if own.width != HOUR or not old.day_n:
        return
    variance, steepness = min(level.variance, old.day_variance), 0.0
    for hour in range(24):
        rise = old.slot_unit * (old.day[hour].mean - old.day[hour - 1].mean)
        steepness += rise**2 / 12 / 24 * (old.gap < HOUR / 2)
    own.daily_weight = variance < 0.8 * level.variance
    if old.views[_WEEK].n and old.views[_WEEK].variance - steepness < 0.8 * variance:
        own.daily_weight = own.weekly_weight = 1.0
        variance = max(old.views[_WEEK].variance - steepness, step.variance)
    if own.daily_weight:
        reference.scale = _UNKNOWN_HOURS * math.sqrt(variance)
    own.daily_square = own.weekly_square = 24 * level.variance
    own.daily_product = own.daily_weight * own.daily_square
    own.weekly_product = own.weekly_weight * own.weekly_square
    own.visits, own.centre = min(reference.seconds / HOUR, 48), max(0.5 - old.gap / HOUR / 2, 0.0)
    for slot in range(old.hour - SLOTS, old.hour):
        day, week = old.day[slot % 24], old.week[slot % 168]
        if day.visits:
            mean = old.slot_unit * (week.mean if week.visits else day.mean) - level.mean
            job = day.job_ratio * level.band if day.job_days >= 2 else 0.0
            reach = max(job, 2 * reference.scale)
            history.store(own, slot, mean, mean - reach, mean + reach, CLEAN)
    own.slot = old.hour
    seasons.open_slot(reference, old.hour)


@inline
def _upgrade_views(old: Record, model: Record) -> None:
    own, reference, step = model.views, model.reference, old.views[_STEP]
    reference.change = max(step.std, old.resolution) if step.variance else old.resolution
    reference.changes = min(reference.changes, old.age)
    references.review(reference, 0.0, references.DEFAULT_MEMORY)
    scale = max(reference.scale, reference.floor)
    own.variance[STEP], own.variance[INNOVATION] = step.variance, min(step.std / scale, 1.0) ** 2
    own.variance[SWING], own.is_behind = max(old.recent_variance, step.variance), True
    for forecast in (own.value, own.residual):
        forecast.product, forecast.square = old.carry * old.lag_square, old.lag_square
    own.residual.product /= scale**2
    own.residual.square /= scale**2
    views.review(own, reference)
    for view, kept in (
        (VALUE, _LEVEL),
        (RESIDUAL, _LEVEL),
        (STEP, _STEP),
        (SWING, _STEP),
        (INNOVATION, _STEP),
    ):
        for side in (LOW, HIGH):
            tail = old.tails[kept, side]
            for peak in range(len(tail.sizes)):
                size = math.log2(max(tail.sizes[peak] / old.views[kept].std, 1.0))
                for _ in range(min(round(tail.weights[peak]), RANKS)):
                    peaks.remember(model.peaks, side, view, size)
