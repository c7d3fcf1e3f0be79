"""Driving the engine with arrays."""

import numpy as np

from monitor.config import load_settings
from monitor.config.policy import Policy
from monitor.core.batch import Batch, Identity
from monitor.detect.engine import Engine

START = 1_767_225_600.0  # Thursday 2026-01-01 00:00 UTC


def policy(model=None, **settings):
    return Policy(load_settings({"detector": "normal", **settings}, environ={}), model)


def engine(model=None, **settings):
    return Engine(policy(model, **settings))


def noise(count, seed=0, mean=50.0, std=2.0):
    return np.random.default_rng(seed).normal(mean, std, count)


def batch(values, series="pump", every=60.0, first=0, times=None):
    values = np.asarray(values, float)
    if times is None and every:
        times = START + every * (first + np.arange(len(values)))
    return Batch.of(series, times, values)


def wide(table, first=0, entity="all"):
    """A record for each row of `table`, with channels c0, c1, ..."""
    records, width = table.shape
    prefix = "" if entity == "all" else f"{entity}."
    names = [f"{prefix}c{channel}" for channel in range(width)] * records
    record = np.repeat(first + np.arange(records), width)
    readings = Batch.of(names, START + 60.0 * record, table.ravel())
    readings.record = record
    readings.identify = lambda reading: Identity({}, entity, f"c{reading % width}")
    return readings


def run(values, every=60.0, **settings):
    return engine(**settings).process(batch(values, every=every))


def timeline(outcome, kind="anomaly"):
    """Each alert of one kind as (the reading's index, `firing` or the reason it resolved)."""
    return [
        (alert.position.get("index"), alert.reason or alert.status)
        for alert in outcome.alerts
        if alert.kind == kind
    ]


def fired(outcome, kind="anomaly"):
    return [index for index, what in timeline(outcome, kind) if what == "firing"]
