"""Driving an engine that has windows."""

import numpy as np
import polars as pl

from monitor.core.batch import Identity
from monitor.formats import StreamDecoder
from tests.support.detection import START, Batch, engine


def readings(times, values=None, names="s"):
    times = START + np.asarray(times, float)
    batch = Batch.of(
        names, times, np.ones(len(times)) if values is None else np.asarray(values, float)
    )
    batch.identify = lambda at: Identity({}, batch.series[at], "value")
    return batch


def decoded(monitor, text, name="feed.jsonl"):
    return StreamDecoder(monitor.policy.settings.reading, name).feed(text.encode(), final=True)


def table(*outcomes):
    """By series, each window's end, in seconds from the start, with its value."""
    found = {}
    for batch in (outcome.batch for outcome in outcomes if outcome):
        for name, time, value in zip(batch.series, batch.time - START, batch.value, strict=True):
            found.setdefault(name, []).append((float(time), float(value)))
    return found


def counts(times, names="s", **settings):
    """Each series' counts, and the reasons of the readings that were left out."""
    monitor = engine(**{"window": "60s", "stats": ["count"]} | settings)
    outcome = monitor.process(readings(times, names=names))
    found = {name.removesuffix(".count"): dict(own) for name, own in table(outcome).items()}
    return found, pl.Series([each.reason for each in outcome.rejects], dtype=pl.String).to_list()
