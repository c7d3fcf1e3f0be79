"""`river:CLASS` detectors: any of river's, with its scores put on the χ² scale.

The river model sees the value in deviations from its mean, so that units do not matter. Its own
scores have no common scale, so a normal model of them says how unusually high each one is.
"""

import ast
import inspect
import math
from statistics import NormalDist
from typing import Any

import numpy as np
from river import anomaly, base

from monitor.core.batch import Integers
from monitor.core.errors import ConfigError
from monitor.core.jit import Record, Records, kernel
from monitor.core.model import SeriesFit
from monitor.detect.departure import steadiness
from monitor.detect.departure.record import DEPARTURE, NORMAL
from monitor.detect.detectors import normal
from monitor.detect.incidents.tracking import is_scored
from monitor.detect.records import MAX_SCORE
from monitor.detect.scorer import Cause, Scorer, Work
from monitor.detect.series.catalog import Catalog

RECENT = 500
"""Readings kept, to warm a river model again after a restart."""
WARM_UP = 250
FARTHEST = 1e6
TREE_LIMIT = 12.0
SURE = 1 - 1e-15
ORDINARY = 2 * normal.CLIP_SCORE
PEAK_DECAY = 0.9995

_SATURATING = (anomaly.GaussianScorer, anomaly.HalfSpaceTrees, anomaly.PredictiveAnomalyDetection)

MODEL = np.dtype(
    [
        ("values", normal.MODEL),
        ("scores", normal.MODEL),
        ("peak", "f8"),  # the highest score that an ordinary value got lately
        ("learned", "i8"),
        ("recent", "f4", (RECENT,)),
        ("expected", "f8"),  # the mean and σ that the present reading was set against
        ("scale", "f8"),
        ("departure", DEPARTURE),
    ]
)


class River(Scorer):
    dtype = MODEL

    def __init__(self, name: str, code: int, catalog: Catalog) -> None:
        super().__init__(name, code, catalog)
        self._live: dict[int, _Adapter] = {}

    @classmethod
    def check(cls, name: str) -> None:
        _Adapter(name)

    def scan(self, work: Work) -> None:
        rows, models = work.rows, self.table.records
        own = np.flatnonzero(rows["detector"] == self.code)
        places = work.series["model"][rows["slot"][own]]
        for index, place in zip(own.tolist(), places.tolist(), strict=True):
            deviation = standardise(index, *work[:4], models)
            if math.isnan(deviation):
                continue
            live = self._live.get(place) or self._warm(place)
            score = live.score(deviation)
            if judge_score(index, *work[:4], models, deviation, score, live.saturates):
                live.learn(deviation)

    def accept(self, place: int) -> bool:
        steadiness.accept(self.table.records["departure"][place : place + 1])
        return True

    def describe(self, row: Record, index: int) -> Cause:
        return Cause(f"unusual to {self.name}")

    def export(self, place: int) -> dict[str, Any]:
        model = self.table.records[place]
        state = {
            "scores": normal.export(model["scores"]),
            "peak": float(model["peak"]),
            "recent": self._recent(place),
        }
        return normal.export(model["values"]) | {"state": state}

    def seed(self, place: int, fit: SeriesFit, frozen: bool) -> None:
        model = self.table.records[place]
        normal.seed(model["values"], fit, frozen)
        if fit.detector == self.name and fit.state:
            normal.seed(model["scores"], SeriesFit(detector="normal", **fit.state["scores"]), False)
            model["peak"], model["learned"] = fit.state["peak"], len(fit.state["recent"])
            model["recent"][: model["learned"]] = fit.state["recent"]
            self._live.pop(place, None)

    def release(self, places: Integers) -> None:
        super().release(places)
        for place in places.tolist():
            self._live.pop(place, None)

    def _recent(self, place: int) -> list[float]:
        model = self.table.records[place]
        learned = int(model["learned"])
        oldest_first = np.arange(max(learned - RECENT, 0), learned) % RECENT
        return list(model["recent"][oldest_first].tolist())

    def _warm(self, place: int) -> "_Adapter":
        live = self._live[place] = _Adapter(self.name)
        for deviation in self._recent(place):
            live.learn(deviation)
        return live


class _Adapter:
    """One river model, built from a name such as `river:HalfSpaceTrees(n_trees=25)`."""

    def __init__(self, name: str) -> None:
        class_name, bracket, rest = name.removeprefix("river:").partition("(")
        kind = getattr(anomaly, class_name.removeprefix("anomaly."), None)
        if not inspect.isclass(kind) or issubclass(kind, base.AnomalyFilter):
            known = ", ".join(each for each in anomaly.__all__ if not each.endswith("Filter"))
            raise ConfigError(f"river has no detector {class_name!r}; choose from {known}")
        defaults = {"seed": 0, "limits": {"value": (-TREE_LIMIT, TREE_LIMIT)}}
        taken = defaults.keys() & inspect.signature(kind).parameters.keys()
        try:
            given = _keywords(rest) if bracket else {}
            self._model: Any = kind(**{key: defaults[key] for key in taken} | given)
        except (SyntaxError, TypeError, ValueError) as error:
            raise ConfigError(f"cannot build {name}: {error}") from error
        self._supervised = isinstance(self._model, base.SupervisedAnomalyDetector)
        self.saturates = isinstance(self._model, _SATURATING)
        self._previous = 0.0

    def score(self, deviation: float) -> float:
        score = float(self._model.score_one(*self._arguments(deviation)))
        if self.saturates:
            # These crowd against 1, where no normal model could tell them apart.
            return NormalDist().inv_cdf((1 + min(max(score, 0.0), SURE)) / 2)
        return score if math.isfinite(score) else FARTHEST

    def learn(self, deviation: float) -> None:
        self._model.learn_one(*self._arguments(deviation))
        self._previous = deviation

    def _arguments(self, deviation: float) -> tuple[Any, ...]:
        if self._supervised:
            return {"previous": self._previous}, deviation
        return ({"value": deviation},)


def _keywords(text: str) -> dict[str, Any]:
    call = ast.parse(f"call({text}", mode="eval").body
    if not isinstance(call, ast.Call) or call.args:
        raise ValueError("give its arguments as name=value")
    return {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}


@kernel
def standardise(
    index: int, rows: Records, table: Records, profiles: Records, events: Records, models: Records
) -> float:
    """Return the row's signed deviation from its series' mean, and learn that mean."""
    row = rows[index]
    series = table[row.slot]
    model, profile = models[series.model], profiles[series.profile]
    if row.restart:
        normal.restart(model["values"], model.departure, row.former_constant)
    if not is_scored(index, row, row.slot, series, events):
        return math.nan
    model.expected, paused = model["values"].mean, normal.is_paused(row, model.departure)
    score, model.scale, _ = normal.observe(model["values"], row.x, profile, paused)
    if model.departure.phase == NORMAL and normal.is_stale(model["values"], profile):
        normal.seed_from_window(model["values"])
    if math.isnan(score):
        return score
    size = min(math.sqrt(score), FARTHEST)
    return float(np.float32(math.copysign(size, row.x - model.expected)))


@kernel
def judge_score(
    index: int,
    rows: Records,
    table: Records,
    profiles: Records,
    events: Records,
    models: Records,
    deviation: float,
    river_score: float,
    saturates: bool,
) -> bool:
    """Score the row from river's score. Return whether the river model is to learn it."""
    row = rows[index]
    series = table[row.slot]
    model, profile = models[series.model], profiles[series.profile]
    values, paused = model["values"], normal.is_paused(row, model.departure)
    ordinary = not (paused or normal.is_held(values)) and deviation**2 <= ORDINARY
    if model.learned >= WARM_UP:
        usual = model.scores.mean
        score, _, _ = normal.observe(model.scores, river_score, profile, paused)
        if not math.isnan(score):
            is_high = river_score > usual
            # Unbounded scores have long tails, so they are scaled to their usual peak.
            tail = max(model.peak / normal.CLIP_SCORE, 1.0)
            row.score = min(score, MAX_SCORE) / tail if is_high else 0.0
            row.expected = model.expected
            if ordinary and is_high and not saturates and not profile.frozen:
                model.peak = max(min(score, 10 * tail * ORDINARY), model.peak * PEAK_DECAY)
            normal.follow(index, row, series, profile, events, values, model.departure, model.scale)
            if model.departure.phase == NORMAL and normal.is_stale(model.scores, profile):
                normal.seed_from_window(model.scores)
            if profile.frozen:
                return False
    if not ordinary:
        return False
    model.recent[model.learned % RECENT] = deviation
    model.learned += 1
    return True
