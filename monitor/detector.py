"""The detectors in Python: for arrays, and one reading at a time as river expects."""

import logging
import math
from collections.abc import Mapping
from copy import deepcopy
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from river import base

from monitor.config import load_settings
from monitor.config.policy import Policy
from monitor.core.alert import Alert
from monitor.core.batch import Batch, Floats
from monitor.core.errors import InputError
from monitor.core.model import Model
from monitor.detect.dry_run import DryRun
from monitor.detect.engine import Engine
from monitor.offline.arrays import ONLY_SERIES, as_given, to_batch, to_second
from monitor.pipeline.input_warnings import warn_of_missing_fits
from monitor.stages.conditions.stage import Conditions
from monitor.state.model_file import load_policy, save_model

log = logging.getLogger(__name__)

_ONLY_NAMES = (ONLY_SERIES,)
_Tried = tuple[tuple[Any, ...], tuple[Any, ...], Any]
"""The names, values and time of a record that was scored and not yet learned."""


class Results(NamedTuple):
    """The columns of `monitor score`, and the alerts that `monitor run` would send."""

    expected: Floats
    low: Floats
    high: Floats
    score: Floats
    threshold: Floats
    anomaly: NDArray[np.bool_]
    alert: NDArray[np.bool_]
    alerts: list[Alert]


class WindowResults(Results):
    """A row is a statistic of a window that has closed, and these say which."""

    series: list[str]
    time: Floats
    value: Floats


class Detector(base.AnomalyDetector):  # type: ignore[misc]
    """Scores readings on the χ² scale, each before it is learned.

    `model` is a file from `monitor fit` or `monitor calibrate`. `settings` are the config file's
    detection keys, such as `alpha`, `memory`, `frozen` and `rules`.

    >>> detector = Detector("normal", frozen=True).fit([9.0, 11.0] * 20)
    >>> detector.score([10.0, 13.0]).tolist()
    [0.0, 9.0]
    >>> detector.score_one({"value": 20.0})
    100.0
    """

    def __init__(
        self,
        detector: str | None = None,
        model: str | PathLike[str] | None = None,
        **settings: Any,
    ) -> None:
        self.detector, self.model, self.settings = detector, model, settings
        given = {"detector": detector, "model": model and str(model), **settings}
        self._settings = load_settings(
            {key: _plain(value) for key, value in given.items() if value is not None}, environ={}
        )
        self._dry_runs: dict[tuple[Any, ...], DryRun]
        self._tried: _Tried | None
        self._tried_score = 0.0
        self._has_warned: bool
        self._has_conditions: bool
        self._current: DryRun | None
        self._start(load_policy(self._settings))

    def fit(self, values: Any, times: Any = None, series: Any = None) -> Self:
        """Start afresh from a fit to normal data, as `monitor fit` makes it."""
        from monitor.offline.fit.job import fit_batches
        from monitor.offline.fit.moments import READING
        from monitor.offline.spool import Spool

        with Spool(READING) as readings:
            fitted = fit_batches(self._settings, [to_batch(values, times, series)], readings)
        self._start(Policy(self._settings, fitted.model))
        return self

    def process(self, values: Any, times: Any = None, series: Any = None) -> Results:
        """Score and learn readings in order. The columns of a table are series of their own."""
        self._withdraw()
        self._current = None
        batch = to_batch(values, times, series)
        self._meet(batch, named=series is not None)
        outcome = self._engine.process(batch, is_last=True)
        staged, rows, _, alerts, rejects, *_ = outcome
        if rejects := [each for each in rejects if each.reason not in ("late", "ahead")]:
            raise InputError(f"{rejects[0].record!r} is {rejects[0].detail}")
        for problem in [] if self._has_warned else self._engine.problems():
            self._has_warned = True
            log.warning(problem)
        records = int(batch.record[-1]) + 1 if len(batch) else 0
        is_aligned = len(staged) == len(batch)
        if self._has_conditions and not self._settings.detection.windows:
            rows, is_aligned = as_given(batch, outcome, self._engine.policy.detector), True
        if len(rows) > records and is_aligned:
            rows = rows.reshape(records, -1)
        columns: dict[str, Any] = {name: rows[name].copy() for name in Results._fields[:-1]}
        if not self._settings.detection.windows:
            return Results(**columns, alerts=alerts)
        results = WindowResults(**columns, alerts=alerts)
        results.series = self._engine.names[rows["subject"]]
        results.time, results.value = rows["time"].copy(), rows["value"].copy()
        return results

    def score(self, values: Any, times: Any = None, series: Any = None) -> Floats:
        """The scores of `process`: NaN during warm-up, and for missing values."""
        return self.process(values, times, series).score

    def score_one(self, x: Any, time: Any = None) -> float:
        """The highest score of a number or a dict of them, or 0 if none has one. Learns nothing."""
        if self._has_stages:
            scores = deepcopy(self).score(*_as_record(x, time))
            return float(np.nanmax(scores, initial=0.0))
        self._try(x, time)
        return self._tried_score

    def learn_one(self, x: Any, time: Any = None) -> None:
        if self._has_stages:
            self.process(*_as_record(x, time))
            return
        tried = self._tried
        if not (tried and tried[1][0] is x and tried[2] is time and tried[0] is _ONLY_NAMES):
            self._try(x, time)
        self._tried = None

    def export(self) -> Model:
        self._withdraw()
        model, started = self._engine.export(), self._engine.policy.model
        model.series = (started.series if started else {}) | model.series
        return model

    def save(self, path: str | PathLike[str]) -> None:
        """Write what has been learned as a model file, for `monitor run --model`."""
        save_model(self.export(), Path(path))

    def _start(self, policy: Policy) -> None:
        self._engine = Engine(policy)
        self._dry_runs, self._tried, self._current = {}, None, None
        self._has_warned = False
        self._has_stages = bool(self._engine.stages)
        self._has_conditions = Conditions.is_wanted(policy)

    def _meet(self, batch: Batch, named: bool) -> None:
        """At first use, a lone column takes a fit that was made on bare values."""
        model = self._engine.policy.model
        if len(self._engine) or self._engine.stages or not model:
            return
        if not named and list(model.series) == [ONLY_SERIES] and batch.series.n_unique() == 1:
            series = {ONLY_SERIES: replace(model.series[ONLY_SERIES], alias=batch.series[0])}
            self._start(Policy(self._settings, replace(model, series=series)))
        self._engine.admit(batch)
        warn_of_missing_fits(self._engine)

    def _try(self, x: Any, time: Any) -> None:
        """Run a reading through the engine, once, so that `learn_one` has only to keep it."""
        tried: _Tried
        if isinstance(x, float) or not isinstance(x, (dict, Mapping)):
            tried = _ONLY_NAMES, (x,), time
        else:
            tried = tuple(x), tuple(x.values()), time
        if self._tried:
            if tried == self._tried:
                return
            self._withdraw()
        names, values, _ = tried
        if not names:
            self._tried_score = 0.0
            return
        second, dry_run = math.nan if time is None else to_second(time), self._dry_runs.get(names)
        if dry_run is None or dry_run is not self._current:
            dry_run = self._current = self._dry_run(names, second)
        self._tried_score, self._tried = dry_run.run(second, values), tried

    def _dry_run(self, names: tuple[Any, ...], second: float) -> DryRun:
        if names in self._dry_runs:
            self._dry_runs[names].resume()
        else:
            sample = to_batch(dict.fromkeys(names, (0.0,)), [second])
            self._meet(sample, named=False)
            self._dry_runs[names] = DryRun(self._engine, sample)
        return self._dry_runs[names]

    def _withdraw(self) -> None:
        if self._tried:
            self._dry_runs[self._tried[0]].undo()
            self._tried = None

    def __getstate__(self) -> dict[str, Any]:
        """A `DryRun` holds views of arrays, which a copy would part from them."""
        self._withdraw()
        return vars(self) | {"_dry_runs": {}, "_current": None}


def _as_record(x: Any, time: Any) -> tuple[Any, Any]:
    """The arguments of `process`. What a stage has taken in cannot be undone as a `DryRun` is."""
    values = {key: [value] for key, value in x.items()} if isinstance(x, Mapping) else [x]
    return values, None if time is None else [time]


def _plain(setting: Any) -> Any:
    return setting.item() if isinstance(setting, np.generic) else setting
