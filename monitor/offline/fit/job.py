"""From recorded data to a model."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from monitor.batch import Batch
from monitor.config import Settings
from monitor.detect.engine import Engine
from monitor.detect.jit import Records
from monitor.detect.policy import Policy
from monitor.detect.roster import Roster
from monitor.errors import InputError
from monitor.model import Model, SeriesFit
from monitor.offline.fit.moments import measure
from monitor.offline.spool import Spool
from monitor.pipeline.tally import Tally


@dataclass
class Fit:
    model: Model
    roster: Roster
    moments: Records
    """A `MOMENTS` record for each slot of `roster`."""
    tally: Tally
    left_out: int
    """Readings that were not labelled normal."""

    @property
    def names(self) -> list[str]:
        return self.roster.names

    def set_aside(self) -> dict[str, int]:
        """The gross outliers of each series that had any, the most first."""
        aside = self.moments["read"] - self.moments["n"]
        slots = np.argsort(-aside, kind="stable")[: np.count_nonzero(aside)].tolist()
        fitted = self.model.series
        return {self.names[at]: int(aside[at]) for at in slots if self.names[at] in fitted}


def fit_batches(
    settings: Settings, batches: Iterable[Batch], readings: Spool, channels: bool = False
) -> Fit:
    """Fit the batches, and leave in `readings` the values that the detectors saw.

    With `channels`, those that `hotelling` models together are also measured one by one.
    """
    engine, tally, left_out = Engine(_learning_policy(settings)), Tally(), 0
    witness = _witness(settings, channels)
    for batch in batches:
        outcome = engine.process(_normal_part(batch), announce=False)
        tally.scored(engine, batch, outcome, 0.0)
        tally.count_rejects(outcome.rejects)
        rows, indices, *_ = outcome if witness is None else witness.process(batch, announce=False)
        usable = ~np.isnan(rows["x"]) & (rows["slot"] == rows["subject"])
        if batch.label is not None:
            normal = (batch.label if indices is None else batch.label[indices]) == 0
            usable &= normal
            left_out += int(np.count_nonzero(~normal))
        readings.add(x=rows["x"][usable], slot=rows["slot"][usable])
    tally.require_readings()

    measured = (engine if witness is None else witness).roster
    moments = measure(readings, len(measured.names))
    model = _model(engine, measured.names, moments)
    if not any(each.n or each.state for each in model.series.values()):
        raise InputError(
            "no reading is labelled normal; check --label and --anomaly-label"
            if left_out == tally.readings > 0
            else "the data holds no values to fit"
        )
    return Fit(model, measured, moments, tally, left_out)


def _witness(settings: Settings, channels: bool) -> Engine | None:
    """A second engine that shows every reading, where the one that learns would not.

    A counter's rate needs the reading before it, even one that is labelled anomalous.
    """
    layers = (settings.detection, *settings.detection.rules)
    hidden_counts = settings.reading.label and any(each.counter for each in layers)
    hidden_channels = channels and any(each.detector == "hotelling" for each in layers)
    if hidden_counts or hidden_channels:
        return Engine(_learning_policy(settings, detector="normal"))
    return None


def _learning_policy(settings: Settings, **changes: str) -> Policy:
    """A config that is shared with `run` may name a model and freeze it. A fit does neither."""
    rules = tuple(replace(rule, frozen=None, **changes) for rule in settings.detection.rules)
    detection = replace(settings.detection, frozen=None, model=None, rules=rules, **changes)
    policy = Policy(dataclasses.replace(settings, detection=detection), fitting=True)
    policy.check()
    return policy


def _normal_part(batch: Batch) -> Batch:
    if batch.label is None:
        return batch
    return dataclasses.replace(batch, value=np.where(batch.label == 0, batch.value, np.nan))


def _model(engine: Engine, names: list[str], moments: Records) -> Model:
    policy = engine.roster.policy
    if engine.roster.scorers.keys() == {"normal"}:
        series = {name: SeriesFit(detector="normal") for name in engine.names}
        model = Model(detector=policy.detector, series=series)
    else:
        model = engine.export()
        # The channels of a joint model have no model of their own.
        fits = model.series.items()
        model.series = {name: own for name, own in fits if own.n or own.detector != "hotelling"}
    columns = (moments[field].tolist() for field in ("n", "mean", "std", "step"))
    for name, n, mean, std, step in zip(names, *columns, strict=True):
        if n and (own := model.series.get(name)) and own.detector != "hotelling":
            own.n, own.mean, own.std, own.step = n, mean, std, step or None
    # A level from the config stays there: in the model it would outrank later edits.
    if policy.settings.overrides & {"alpha", "threshold"}:
        model.alpha, model.threshold = policy.detection.alpha, policy.detection.threshold
        if model.threshold and (model.detector, policy.detection.direction) == ("score", "low"):
            model.threshold = -model.threshold
    return model
