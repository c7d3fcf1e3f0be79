"""From the views' z to one score on the χ² scale.

Each view that is far out gets a tolerance, and the largest ratio z / tolerance gives

    score = 23.93 · ratio²

so that a ratio of 1 is the default threshold. The network sets the tolerance, between two bounds
that do not depend on it: the least keeps Gaussian noise under α, and the most makes sure that a
sustained displacement alerts, and so does a spike on noise that has no heavy tails,
until it has come dozens of times. A calibrated series' `offsets` then scale it.
"""

import math
from typing import NamedTuple

import numpy as np

from monitor.core.jit import Record, Records, inline, rarely
from monitor.detect.departure.record import BRIEF, DISPLACED, NORMAL
from monitor.detect.detectors.auto import network, peaks
from monitor.detect.detectors.auto.context import INPUTS, describe, log2
from monitor.detect.detectors.auto.model import (
    BAND_VIEWS,
    INNOVATION,
    LONG,
    MEDIUM,
    MISSED_JOB,
    RANKS,
    RESIDUAL,
    SHORT,
    SLOW,
    STEP,
    SWING,
    UNREST,
    VALUE,
    VIEW_COUNT,
    ZERO,
)
from monitor.detect.detectors.auto.views import forecast, heaviness, samples
from monitor.detect.detectors.reference import levels
from monitor.detect.detectors.reference.history import sign
from monitor.detect.detectors.reference.model import Expectation
from monitor.detect.detectors.reference.record import HIGH, LOW

SCORE_AT_1 = 23.928126976934834
CANDIDATE_STDS = 4.0
WHITE_NOISE_STDS = 5.4
"""Ten views that each pass this once in 15 million readings stay under α = 1e-6 together."""
LEAST_STDS = 5.0
SURE_STDS = 8.0
NORMAL_STDS = 6.5
HEAVINESS_POWER = 8
UNHEARD_OF_STDS = 24.0
JUMP_STDS = 12.0
ZERO_STDS = 2.5
LEAST_SAMPLES = 12

EXAMPLE = np.dtype(
    [
        ("inputs", "f4", (INPUTS,)),
        *((name, "f4") for name in ("z", "least")),
        ("row", "i4"),
        ("departed", "?"),
    ]
)
"""A candidate, as `make fit-auto` learns from it. The first record's `row` counts the others."""


class Verdict(NamedTuple):
    ratio: float
    cause: int
    sudden: bool
    """Within a displacement, the reading is unusual beside those just before it."""


@rarely
def weigh(
    model: Record,
    now: Expectation,
    workspace: Record,
    weights: network.Weights,
    offsets: Record,
    examples: Records,
    ratios: Records,
    row: int,
) -> Verdict:
    """Unless it is empty, `ratios` gets each candidate's, by row and view, with the sign of z."""
    ratio, cause, sudden = 0.0, RESIDUAL, False
    for view in range(VIEW_COUNT):
        z = model.views.z[view]
        if abs(z) <= CANDIDATE_STDS or not _is_candidate(model, now, view, z):
            continue
        least = least_tolerance(model.views, view)
        is_aside = view == INNOVATION and model.departure.phase == DISPLACED
        factor = offsets.factor[HIGH if z > 0 else LOW, view]
        if abs(z) <= ratio * least * factor and not (is_aside or len(examples) or len(ratios)):
            continue
        own = abs(z) / (_tolerance(model, now, view, workspace, weights) * factor)
        if len(ratios) and not is_aside:
            ratios[row, view] = math.copysign(own, z)
        if len(examples):
            _record(examples, workspace, model.departure, row, abs(z), least)
        if is_aside:
            sudden = own > 1
        elif own > ratio:
            ratio, cause = own, view
    return Verdict(ratio, cause, sudden)


@inline
def apply_rules(model: Record, now: Expectation, verdict: Verdict) -> Verdict:
    """Two things are news that no view's z shows: a first zero, and a job that did not run."""
    reference, seasons = model.reference, model.reference.seasons
    if now.y == -reference.origin and verdict.ratio <= 1 and _is_news_at_zero(reference, now):
        ratio = min(abs(now.y - now.expected) / now.std / ZERO_STDS, 1.5)
        verdict = Verdict(ratio, ZERO, False) if ratio > 1 else verdict
    if seasons.missed:
        is_late = abs(now.y - seasons.missed_level) < abs(now.y - seasons.missed_base)
        if abs(seasons.missed) > verdict.ratio and not is_late and model.departure.phase == NORMAL:
            verdict = Verdict(abs(seasons.missed), MISSED_JOB, False)
        seasons.missed = 0.0
    return verdict


@rarely
def review_band(
    model: Record, now: Expectation, workspace: Record, weights: network.Weights, offsets: Record
) -> None:
    """Ask what the views would tolerate of a spike of about the last answer."""
    views = model.views
    for side in (LOW, HIGH):
        for index, view in enumerate(BAND_VIEWS):
            deviation = sign(side) * model.tolerance[index, side] / views.precision[view] * now.std
            y = now.expected + deviation
            spike = Expectation(y, now.expected, now.std, now.seasonal, now.spread, now.phase, 0.0)
            for other in range(VIEW_COUNT):
                size = deviation if other < RESIDUAL else deviation / now.std
                size *= 0.5 if other == SWING else views.rate[other]
                views.z[other] = (abs(size) if other == UNREST else size) * views.precision[other]
            own = _tolerance(model, spike, view, workspace, weights) * offsets.factor[side, view]
            # The view of the value that is like this one may be the first to see it.
            twin = VALUE if view == RESIDUAL else STEP
            by_twin = (
                _tolerance(model, spike, twin, workspace, weights) * views.z[view] / views.z[twin]
            ) * offsets.factor[side, twin]
            model.tolerance[index, side] = max(min(own, by_twin), least_tolerance(views, view))


@rarely
def _tolerance(
    model: Record, now: Expectation, view: int, workspace: Record, weights: network.Weights
) -> float:
    z = float(model.views.z[view])
    describe(workspace.context, model, now, view, z)
    fitted = min(network.tolerance(workspace, weights), _most_tolerance(model, now, view, z))
    return max(fitted, least_tolerance(model.views, view))


@inline
def least_tolerance(views: Record, view: int) -> float:
    """Both terms allow for a σ that was estimated, as Student's t does."""
    precision, white = views.precision, 1.0
    if view == VALUE:
        white = precision[VALUE] / precision[STEP]
    elif view == RESIDUAL:
        white = precision[RESIDUAL] / precision[INNOVATION]
    elif view >= SHORT:
        rate = views.rate[view]
        white = math.sqrt(rate / (2 - rate)) * precision[view] / precision[RESIDUAL]
    n = samples(views, view) if view == UNREST else views.n[view]
    # An average of sizes is skewed.
    stds = WHITE_NOISE_STDS * (1.3 if view == UNREST else min(1.1 * white, 1.0))
    return float(max(stds * (1 + 8 / n), LEAST_STDS * (1 + 2 / samples(views, view))))


@inline
def _most_tolerance(model: Record, now: Expectation, view: int, z: float) -> float:
    side = HIGH if z > 0 else LOW
    if view == SLOW or (view >= MEDIUM and abs(model.views.input[view]) > 5):
        return max(SURE_STDS, 2 * 2.0 ** peaks.ranked(model.peaks, side, view, 7))
    largest = 2.0 ** peaks.ranked(model.peaks, side, view, 0)
    if view == STEP:
        return max(JUMP_STDS, 3 * largest)
    is_longest = view == SHORT and samples(model.views, MEDIUM) < LEAST_SAMPLES
    # A machine that is slow to change its level lingers between them.
    if not (view in BAND_VIEWS or is_longest) or levels.is_between(model.reference.levels, now.y):
        return math.inf
    # Normal noise has peaks of 3σ too.
    routine = 3 * (2.0 ** peaks.routine(model.peaks, side, view, RANKS - 4, log2(abs(z))) - 2)
    unheard_of = max(UNHEARD_OF_STDS, 4 * largest)
    by_body = NORMAL_STDS * heaviness(model.views) ** HEAVINESS_POWER
    return float(max(min(by_body, unheard_of), routine))


@inline
def _is_candidate(model: Record, now: Expectation, view: int, z: float) -> bool:
    views, phase = model.views, model.departure.phase
    r = math.copysign(1.0, z) * views.input[RESIDUAL]
    if samples(views, view) < (3 if view >= LONG else 6 if view == SHORT else LEAST_SAMPLES):
        return False
    # In a departure, averages would lag behind a recovery, and a jump back is no fault.
    if phase != NORMAL and (view >= UNREST or view == SWING or r < 0):
        return False
    if phase > BRIEF and view != RESIDUAL and view != INNOVATION:
        return False
    # The reading itself must agree with a view that looks at more than the reading.
    if view == UNREST:
        return bool(z > 0 and abs(views.z[INNOVATION]) >= 1.5 and abs(r) >= 1)
    if view >= SHORT and r < min(abs(views.input[view]), 1.0) / 2:
        return False
    # A series that wanders may jump and still be well inside its range.
    is_jump = view == STEP and abs(z) > JUMP_STDS and abs(forecast(views.residual)) < 3
    if view < RESIDUAL and r < 1 and not is_jump:
        return False
    if view == STEP and views.z[INNOVATION] / z < (0.05 if is_jump else 0.2):
        return False
    # The reference may have jumped rather than the value.
    if view == INNOVATION and views.input[STEP] / (views.input[INNOVATION] * now.std) < 0.3:
        return False
    if view == INNOVATION and abs(r) < 3 and abs(forecast(views.residual)) > 2 * CANDIDATE_STDS:
        return False  # It is the end of a burst that was tolerated.
    if view == SWING:
        swing = (views.fast + views.input[RESIDUAL]) / 2 - views.residual.average
        if (views.input[RESIDUAL] - views.residual.average) / swing < 0.7:
            return False
    return view > SHORT or not _is_reached_often(model, z)


@inline
def _is_reached_often(model: Record, z: float) -> bool:
    value_z = math.copysign(1.0, z) * model.views.z[VALUE]
    if value_z <= CANDIDATE_STDS:
        return False
    side, size = HIGH if z > 0 else LOW, log2(value_z)
    return size < peaks.routine(model.peaks, side, VALUE, RANKS - 1, size) + 0.25


@inline
def _is_news_at_zero(reference: Record, now: Expectation) -> bool:
    is_one_signed = reference.lowest >= 0 or reference.highest <= 0
    is_far = reference.nearest_zero > now.std and abs(now.y - now.expected) > 16 * reference.floor
    return bool(is_one_signed and is_far and reference.zeros < 3)


@inline
def _record(
    examples: Records,
    workspace: Record,
    departure: Record,
    row: int,
    z: float,
    least: float,
) -> None:
    """Later readings of a departure are left out: they are the effect of the first."""
    if examples[0].row + 1 < len(examples) and (departure.phase == NORMAL or departure.length < 32):
        examples[0].row += 1
        example = examples[examples[0].row]
        for index in range(INPUTS):
            example.inputs[index] = workspace.inputs[index]
        example.z, example.least = z, least
        example.row, example.departed = row, departure.phase != NORMAL
