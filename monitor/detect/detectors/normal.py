"""The `normal` detector: one normal model a series, updated by Welford's method.

The score is z² = ((x - mean) / std)², which follows χ² with one degree of freedom. While the model
is being learned, (x - mean) / std follows Student's t instead, and is mapped to z by

    z² = (ν - 1/2) ln(1 + t²/ν)

(the leading term of Hill, "Algorithm 395: Student's t-distribution", CACM 13, 1970).
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from monitor.core.batch import Integers
from monitor.core.binding import bind
from monitor.core.jit import Record, Records, inline, kernel, rarely
from monitor.core.model import SeriesFit
from monitor.detect.departure import former, machine, pool, steadiness
from monitor.detect.departure.record import DISPLACED, NORMAL, single_onset, white_baseline
from monitor.detect.detectors.reference.resolution import ROUNDING
from monitor.detect.detectors.window import OUTLIER_MADS, WINDOW, median_and_mad
from monitor.detect.incidents.tracking import is_scored, judge
from monitor.detect.records import ACCEPTED, RETURNED, UNCHANGED
from monitor.detect.scorer import Scorer, Work

WARM_UP = 30
CLIP_SCORE = 10.827566170662733
"""Deviations are learned up to the two-sided 0.1% point."""
CLIPPED_VARIANCE = 0.9981
"""The share of a normal variance that such clipping leaves."""
EXACT_UP_TO = 37.32
"""The score of α = 1e-9. Past it, scores grow with t², since a logarithm would hide severity."""
CLIPS_TO_HOLD = 3
CALM_TO_RELEASE = 4
CLIPS_TO_RESTART = 100
"""For a shift that stays under the threshold, and so is no departure."""
COLLAPSE = 1e-4
"""Readings that vary by less than this share of the deviation show a model gone blind."""

MODEL = np.dtype(
    [
        ("n", "f8"),
        ("mean", "f8"),
        ("variance", "f8"),
        ("weight", "f8"),  # the sum of the squared weights of what was learned: 1/n at first
        ("step", "f8"),  # the sensor's resolution, or 0 if unknown
        ("age", "u1"),  # readings, up to WARM_UP
        ("newest", "u1"),  # in `window`
        ("clipped", "u1"),  # readings in the present run of clipped ones
        ("calm", "u1"),  # readings since the last clipped one
        ("departure", "i4"),  # see `pool`
        ("window", "f8", (WINDOW,)),
    ]
)

Scored = tuple[float, float, float]
"""A score, with the scale and the degrees of freedom of the t distribution behind it."""


class Normal(Scorer):
    dtype = MODEL

    def __init__(self, name: str, code: int, catalog: Any) -> None:
        super().__init__(name, code, catalog)
        self._pool = pool.Pool()

    def scan(self, work: Work, done: int = 0) -> None:
        while done < len(work.rows):
            self._pool.reserve(1)
            done = scan(*(*self._arguments(work), done))

    def repeated_scan(self, work: Work) -> Callable[[], None]:
        first, count = bind(scan, *self._arguments(work), 0), len(work.rows)
        spare = self._pool.free.item

        def run() -> None:
            if (done := first() if spare(0) else 0) < count:
                self.scan(work, done)

        return run

    def _arguments(self, work: Work) -> tuple[Any, ...]:
        return *work[:4], self.table.records, self._pool.table.records, self._pool.free, self.code

    def seed(self, place: int, fit: SeriesFit, frozen: bool) -> None:
        seed(self.table.records[place], fit, frozen)

    def export(self, place: int) -> dict[str, Any]:
        return export(self.table.records[place])

    def accept(self, place: int) -> bool:
        steadiness.accept(self._pool.table.records[self.table.records["departure"][place] :][:1])
        return True

    def release(self, places: Integers) -> None:
        if len(departures := self._departures(places)):
            self._pool.release(departures)
        super().release(places)

    def dump_extras(self, places: Integers) -> bytes:
        return self._pool.table.dump(self._departures(places))

    def load_extras(self, places: Integers, stored: bytes) -> None:
        departed = places[self.table.records["departure"][places] > 0]
        taken = self.table.records["departure"][departed] = self._pool.allocate(len(departed))
        self._pool.table.load(taken, stored)

    def _departures(self, places: Integers) -> Integers:
        departures: Integers = self.table.records["departure"][places]
        return departures[departures > 0]


def seed(model: Record, fit: SeriesFit, frozen: bool) -> None:
    if fit.mean is None or fit.std is None or fit.n < (1 if frozen else WINDOW):
        return
    model["n"], model["mean"], model["variance"] = fit.n, fit.mean, fit.std**2
    model["weight"], model["step"] = 1 / max(fit.n, 2), fit.step or 0
    model["age"], model["window"] = WARM_UP, fit.mean


def export(model: Record) -> dict[str, Any]:
    if model["age"] < WINDOW:
        return {}
    return {
        "n": int(model["n"]),
        "mean": float(model["mean"]),
        "std": math.sqrt(model["variance"]),
        "step": float(model["step"]),
    }


@kernel
def scan(
    rows: Records,
    table: Records,
    profiles: Records,
    events: Records,
    models: Records,
    departures: Records,
    free: Records,
    code: int,
    start: int,
) -> int:
    """Return how many rows are done: fewer than all if the pool of departures ran out."""
    threshold = known_freedom = critical = math.nan
    for index in range(start, len(rows)):
        row = rows[index]
        series = table[row.slot]
        if row.detector != code:
            continue
        profile, model = profiles[series.profile], models[series.model]
        if row.restart:
            restart(model, departures[model.departure], row.former_constant)
        if not is_scored(index, row, row.slot, series, events):
            continue
        expected, departure = model.mean, departures[model.departure]
        score, scale, freedom = observe(model, row.x, profile, is_paused(row, departure))
        if math.isnan(score):
            continue
        # Models of one age share their freedom, and so do all that have outlived their memory.
        if freedom != known_freedom or row.threshold != threshold:
            threshold, known_freedom = row.threshold, freedom
            critical = critical_t(max(threshold, 0.0), freedom)
        row.score, row.expected = score, expected
        row.low, row.high = expected - scale * critical, expected + scale * critical
        if not machine.is_needed(departure, row, series):
            judge(index, row, series, profile, events, departure, UNCHANGED)
            if is_stale(model, profile):
                seed_from_window(model)
            continue
        pool.take(model, free)
        follow(index, row, series, profile, events, model, departures[model.departure], scale)
        pool.give_back_if_unused(model, departures, free)
        if pool.is_empty(free):
            return index + 1
    return len(rows)


@rarely
def follow(
    index: int,
    row: Record,
    series: Record,
    profile: Record,
    events: Records,
    model: Record,
    departure: Record,
    scale: float,
) -> None:
    """Judge a row that may be part of a departure, and start again from a new normal."""
    is_constant = math.sqrt(model.variance) <= _rounding_error(model)
    age = model.n * row.gap + (departure.lasted if departure.phase >= DISPLACED else 0.0)
    baseline = white_baseline(row.expected, scale, is_constant, age)
    onset = single_onset(row.x, baseline)
    change = machine.follow(departure, row, series, profile, baseline, onset, True)
    judge(index, row, series, profile, events, departure, change)
    if change == ACCEPTED:
        _move(model, former.accepted_move(departure), departure.fitted, row.x)
    elif change == RETURNED:
        _move(model, former.move_back(departure), WINDOW, row.x)
    elif departure.phase != NORMAL or change != UNCHANGED:
        model.clipped = min(model.clipped, CLIPS_TO_HOLD)
    elif is_stale(model, profile):
        seed_from_window(model)


@inline
def _move(model: Record, by: former.Move, readings: float, x: float) -> None:
    """As if the model had learned so many readings at the new level."""
    std = by.spread * max(math.sqrt(model.variance), model.step / 2, _rounding_error(model))
    if model.variance == 0 and by.spread > 1:  # No factor leads from a constant to noise.
        std = max(_window_std(model), _rounding_error(model))
    # A move back from a wild level has lost more digits than one reading's noise does.
    model.mean = x if ROUNDING * abs(by.offset) > std / 4 else model.mean + by.offset
    model.n = max(min(readings, model.n), WINDOW)
    model.variance, model.weight = std**2, 1 / model.n
    model.clipped, model.step = 0, model.step if 0.5 < by.spread < 2 else 0.0


@rarely
def _window_std(model: Record) -> float:
    mean = variance = 0.0
    for x in model.window:
        mean += x / WINDOW
    for x in model.window:
        variance += (x - mean) ** 2 / (WINDOW - 1)
    return math.sqrt(variance)


@inline
def is_paused(row: Record, departure: Record) -> bool:
    return bool(row.muted or departure.phase >= DISPLACED)


@rarely
def restart(model: Record, departure: Record, constant: float) -> None:
    departure.phase, departure.former_for, model.age = NORMAL, 0.0, 0
    if not math.isnan(constant):
        for index in range(WINDOW):
            model.window[index] = constant
        seed_from_window(model)
        model.age = WARM_UP


@inline
def observe(model: Record, x: float, profile: Record, paused: bool) -> Scored:
    """Score `x`, and learn it unless `paused`. The results are NaN during warm-up."""
    previous = model.window[model.newest]
    model.newest = (model.newest + 1) % WINDOW
    model.window[model.newest] = x
    if model.age < WARM_UP:
        warm_up(model, x, previous, profile.memory)
        return math.nan, math.nan, math.nan
    if profile.frozen:
        return textbook_score(model, x)
    return score_and_learn(model, x, previous, profile.memory, paused)


@inline
def textbook_score(model: Record, x: float) -> Scored:
    std = max(math.sqrt(model.variance), _rounding_error(model))
    score = ((x - model.mean) / std) ** 2
    count_clipped(model, score > CLIP_SCORE)
    return score, std, math.inf


@inline
def score_and_learn(
    model: Record, x: float, previous: float, memory: float, paused: bool
) -> Scored:
    """As `textbook_score`, allowing for the model's own uncertainty; then learn `x`."""
    change = abs(x - previous)
    moved = change > _rounding_error(model)
    if moved and 2 * change < model.step:
        model.step = 0.0  # What passed for the resolution was an outlier.
    freedom = 1 / model.weight - 1
    spread = model.variance * (freedom + 2) / (freedom * CLIPPED_VARIANCE)
    # Half a step keeps quantised and sparse series quiet.
    scale = max(math.sqrt(spread + model.step**2 / 4), _rounding_error(model))
    deviation = x - model.mean
    score = t_to_score(deviation / scale, freedom)

    clipped = score > CLIP_SCORE
    count_clipped(model, clipped)
    if not (paused or is_held(model)) and (moved or not _is_frozen_sensor(model)):
        if clipped:
            deviation = math.copysign(scale * score_to_t(CLIP_SCORE, freedom), deviation)
        elif moved and (model.step == 0 or change < model.step):
            model.step = change
        welford_update(model, deviation, memory)
    return score, scale, freedom


@rarely
def _is_frozen_sensor(model: Record) -> bool:
    """Learning its repeats would shrink the variance, and the thaw would then alert."""
    repeats = 0
    for x in model.window:
        repeats += x == model.window[0]
    return bool(repeats == WINDOW and model.step**2 < model.variance)


@inline
def welford_update(model: Record, deviation: float, memory: float) -> None:
    model.n += 1
    rate = 1 / min(model.n, memory)
    model.mean += rate * deviation
    model.variance = (1 - rate) * (model.variance + rate * deviation**2)
    model.weight = (1 - rate) ** 2 * model.weight + rate**2


@inline
def t_to_score(t: float, freedom: float) -> float:
    score = (freedom - 0.5) * math.log(1 + t * t / freedom)
    if score <= EXACT_UP_TO:
        return score
    return EXACT_UP_TO * (t / score_to_t(EXACT_UP_TO, freedom)) ** 2


@inline
def score_to_t(score: float, freedom: float) -> float:
    squared = freedom * (math.exp(min(score, EXACT_UP_TO) / (freedom - 0.5)) - 1)
    return math.sqrt(squared * max(score / EXACT_UP_TO, 1.0))


@inline
def critical_t(threshold: float, freedom: float) -> float:
    return math.sqrt(threshold) if freedom == math.inf else score_to_t(threshold, freedom)


@inline
def _rounding_error(model: Record) -> float:
    return float(max(ROUNDING * abs(model.mean), 1e-300))


@inline
def count_clipped(model: Record, clipped: bool) -> None:
    if clipped:
        model.clipped, model.calm = min(model.clipped + 1, CLIPS_TO_RESTART), 0
    else:
        model.calm = min(model.calm + 1, CALM_TO_RELEASE)
        if not is_held(model) or model.calm == CALM_TO_RELEASE:
            model.clipped = 0


@inline
def is_held(model: Record) -> bool:
    """Clipping alone would absorb a lasting shift, and the fault would then look recovered."""
    return bool(model.clipped >= CLIPS_TO_HOLD)


@inline
def is_stale(model: Record, profile: Record) -> bool:
    """Whether the model no longer fits, with no departure whose end would restart it."""
    if profile.frozen:
        return False
    if model.clipped == CLIPS_TO_RESTART:
        return bool(profile.accept_after < math.inf)
    return bool(model.newest == 0 and not is_held(model) and _has_collapsed(model))


@inline
def _has_collapsed(model: Record) -> bool:
    smallest = COLLAPSE**2 * model.variance
    for index in range(1, WINDOW):
        if not 0 < (model.window[index] - model.window[index - 1]) ** 2 < smallest:
            return False
    return True


@rarely
def warm_up(model: Record, x: float, previous: float, memory: float) -> None:
    model.age += 1
    if model.age > WINDOW:
        score_and_learn(model, x, previous, memory, False)
    if model.age == WINDOW or (model.age == WARM_UP and _started_badly(model)):
        seed_from_window(model)


@inline
def _started_badly(model: Record) -> bool:
    """Whether the first readings, as of a sensor that is starting, were unlike the later ones."""
    _, mad = median_and_mad(model.window)
    return is_held(model) or 0 < OUTLIER_MADS * mad < math.sqrt(model.variance)


@rarely
def seed_from_window(model: Record) -> None:
    median, mad = median_and_mad(model.window)
    model.n = model.variance = model.weight = model.step = 0.0
    model.mean, model.clipped = median, 0
    for index in range(WINDOW):
        x = model.window[index]
        if abs(x - median) <= OUTLIER_MADS * mad:
            welford_update(model, x - model.mean, math.inf)
        change = abs(x - model.window[index - 1])
        if change > _rounding_error(model) and (model.step == 0 or change < model.step):
            model.step = change
