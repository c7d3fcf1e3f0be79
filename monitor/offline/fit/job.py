"""From recorded data to a model."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from msgspec.structs import replace

from monitor.config import Settings
from monitor.config.policy import Policy
from monitor.core.batch import Batch, Identity
from monitor.core.errors import InputError
from monitor.core.jit import Records
from monitor.core.model import Model, SeriesFit
from monitor.detect.engine import Engine
from monitor.detect.outcome import Outcome
from monitor.detect.scorer import check_detectors, is_multivariate, scorer_class
from monitor.detect.view import EngineView
from monitor.formats.records.roles import is_value_name
from monitor.offline.fit.moments import measure
from monitor.offline.spool import Spool
from monitor.pipeline.tally import Tally

COPIED = np.dtype(
    [
        ("time", "f8"),
        ("value", "f8"),
        ("x", "f8"),
        ("record", "i8"),
        ("slot", "i4"),
        ("revision", "u1"),
    ]
)


@dataclass
class Fit:
    model: Model
    engine: EngineView
    moments: Records
    """A `MOMENTS` record for each slot of `engine`."""
    tally: Tally
    left_out: int
    """Readings that were not labelled normal."""

    def set_aside(self) -> dict[str, int]:
        """The gross outliers of each series that had any, the most first."""
        aside = self.moments["read"] - self.moments["n"]
        slots = np.argsort(-aside, kind="stable")[: np.count_nonzero(aside)].tolist()
        return {self.engine.names[at]: int(aside[at]) for at in slots}


def fit_batches(settings: Settings, batches: Iterable[Batch], readings: Spool) -> Fit:
    """Fit the batches, and leave in `readings` the values that the detectors saw.

    A first pass measures each series as `normal` sees it, which shows the gross outliers. The
    other detectors then learn from a copy of the data, which lacks them unless the detector is
    robust: to that one they may be a job or a second level.
    """
    policy, tally, left_out = _learning_policy(settings), Tally(), 0
    first_pass = Engine(_learning_policy(settings, detector="normal"))
    detectors = {policy.detector, *(rule.detector for rule in policy.detection.rules)}
    needs_copy = bool(detectors - {"normal", None})
    restarts: dict[int, int] = {}
    with Spool(COPIED) as copy:
        for outcome in first_pass.process_all(batches, with_alerts=False):
            tally.scored(first_pass, outcome, 0.0)
            tally.count_rejects(outcome.rejects)
            left_out += _spool_normal(outcome, readings, copy if needs_copy else None, restarts)
        tally.require_readings()
        if tally.rejected["label"] and not left_out:
            raise InputError(
                "some labels are of neither class, and none is anomalous; check --anomaly-label"
            )
        if restarts:  # What a counter read before it was known for one is no rate.
            firsts = np.zeros(len(first_pass.names), np.int64)
            firsts[list(restarts)] = list(restarts.values())
            readings.keep(lambda part, indices: indices >= firsts[part["slot"]])
        moments = measure(readings, len(first_pass.names))
        engine = Engine(policy)
        for batch in _without_outliers(copy, first_pass, moments, policy):
            engine.detect(batch, with_alerts=False)

    model = _model(engine, first_pass, moments)
    if not any(each.n or each.state for each in model.series.values()):
        raise InputError(
            "no reading is labelled normal; check --label and --anomaly-label"
            if left_out == tally.readings > 0
            else "the data holds no values to fit"
        )
    first_pass.stages.export(model)
    _add_aliases(model, first_pass)
    return Fit(model, first_pass, moments, tally, left_out)


def _spool_normal(
    outcome: Outcome, readings: Spool, copy: Spool | None, restarts: dict[int, int]
) -> int:
    """Keep the readings that are labelled normal, and return how many are not.

    `restarts` gains, by slot, the index in `readings` from which a series has a new meaning.
    """
    batch, rows, label = outcome.batch, outcome.rows, outcome.label
    admitted = slice(None) if outcome.readings is None else outcome.readings
    normal = np.ones(len(rows), bool) if label is None else label == 0
    usable = normal & ~np.isnan(rows["x"]) & ~rows["muted"]
    for row in np.flatnonzero(rows["restart"]).tolist():
        restarts[rows["slot"].item(row)] = len(readings) + int(usable[:row].sum())
    readings.add(x=rows["x"][usable], slot=rows["slot"][usable])
    if copy is not None:
        value = np.where(normal, batch.value[admitted], np.nan)
        seen = {field: rows[field] for field in ("time", "x", "slot")}
        revision = 0 if batch.revision is None else batch.revision[admitted]
        copy.add(value=value, record=batch.record[admitted], revision=revision, **seen)
    return int(np.count_nonzero(~normal))


def _add_aliases(model: Model, engine: EngineView) -> None:
    """A thing's only channel is in its name or not, depending on the format."""
    identities = [engine.identity(slot) for slot in range(len(engine.names))]
    channels = Counter(identity.entity for identity in identities)
    for name, (_, entity, channel) in zip(engine.names, identities, strict=True):
        own = model.series.get(name)
        if (
            not own
            or own.mean is None
            or own.window
            or channels[entity] > 1
            or is_value_name(channel)
        ):
            continue
        spellings = {channel: "value", entity: f"{entity}.{channel}"}
        own.alias = spellings.get(name, entity)


def _without_outliers(
    copy: Spool, engine: EngineView, moments: Records, policy: Policy
) -> Iterator[Batch]:
    choices = (
        policy.choose(name, engine.identity(slot).labels, True)
        for slot, name in enumerate(engine.names)
    )
    is_robust = np.array([scorer_class(own.profile.detector).is_robust for own in choices], bool)
    names = pl.Series(engine.names[:], dtype=pl.String)
    for part in copy.as_added():
        slots = part["slot"].copy()
        gross = (part["x"] < moments["min"][slots]) | (part["x"] > moments["max"][slots])
        yield Batch(
            names=names.gather(slots),
            time=part["time"].copy(),
            value=np.where(gross & ~is_robust[slots], np.nan, part["value"]),
            record=part["record"].copy(),
            locate=lambda record: {},
            identify=partial(_identity, engine, slots),
            revision=part["revision"].copy(),
        )


def _identity(engine: EngineView, slots: Records, reading: int) -> Identity:
    return engine.identity(int(slots[reading]))


def _learning_policy(settings: Settings, **changes: str) -> Policy:
    """A config that is shared with `run` may name a model and freeze it. A fit does neither."""
    rules = tuple(replace(rule, frozen=None, **changes) for rule in settings.detection.rules)
    detection = replace(settings.detection, frozen=None, model=None, rules=rules, **changes)
    policy = Policy(dataclasses.replace(settings, detection=detection), fitting=True)
    check_detectors(policy)
    policy.check_thresholds()
    return policy


def _model(engine: Engine, first_pass: EngineView, moments: Records) -> Model:
    policy, names = engine.policy, first_pass.names
    if all(engine.profile(slot).detector == "normal" for slot in engine.slots().tolist()):
        series = {
            name: SeriesFit(detector="normal", counter=first_pass.is_rate(slot))
            for slot, name in enumerate(names)
        }
        model = Model(detector=policy.detector, series=series)
    else:
        model = engine.export()
        # The channels of a joint model have no model of their own.
        fits = model.series.items()
        model.series = {
            name: own for name, own in fits if own.n or not is_multivariate(own.detector)
        }
    columns = (moments[field].tolist() for field in ("n", "mean", "std", "step"))
    for name, n, mean, std, step in zip(names, *columns, strict=True):
        if n and (own := model.series.get(name)) and not is_multivariate(own.detector):
            own.n, own.mean, own.std, own.step = n, mean, std, step or None
    # A level from the config stays there: in the model it would outrank later edits.
    if policy.settings.overrides & {"alpha", "threshold"}:
        model.alpha, model.threshold = policy.detection.alpha, policy.detection.threshold
        if model.threshold and (model.detector, policy.detection.direction) == ("score", "low"):
            model.threshold = -model.threshold
    return model
