"""Readings that arrive later than their times, played to an engine as a live feed would be."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from monitor.core.batch import Batch, Identity
from tests.support.scores import START

IDLE_EVERY = 10.0


class Feed(NamedTuple):
    """Times are in seconds from the start."""

    name: str
    times: np.ndarray
    values: np.ndarray
    arrivals: np.ndarray


def held_up(times, since, lasting):
    """The arrivals of readings whose producer stalls, and then sends them all."""
    return np.where((times >= since) & (times < since + lasting), since + lasting, times)


def pods_in_batches(seed, seconds, pods, gap, every, staggered=True):
    """One series, from pods that each have a reading about every `gap` seconds."""
    random, parts = np.random.default_rng(seed), []
    for _ in range(pods):
        times = np.sort(random.uniform(0, seconds, random.poisson(seconds / gap)))
        phase = random.uniform(0, every if staggered else 1)
        parts.append((times, np.ceil((times - phase) / every) * every + phase))
    times, arrivals = map(np.concatenate, zip(*parts, strict=True))
    return Feed("s", times, random.normal(10, 1, len(times)), arrivals)


def play(engine, *feeds, is_live=True):
    """Return the outcomes, and each alert with the time at which it was sent."""
    names = pl.Series([feed.name for feed in feeds])
    codes = np.repeat(np.arange(len(feeds), dtype=np.uint32), [len(feed.times) for feed in feeds])
    columns = [np.concatenate(column) for column in list(zip(*feeds, strict=True))[1:]]
    order = np.argsort(columns[-1], kind="stable")
    codes, times, values, arrivals = (column[order] for column in (codes, *columns))
    pauses = np.flatnonzero(np.diff(arrivals) > 3 * IDLE_EVERY) + 1 if is_live else []
    outcomes, sent = [], []
    for start, stop in pairwise([0, *pauses, len(times)]):
        quiet = arrivals[start] - arrivals[start - 1] if start else 0.0
        for seconds in np.arange(IDLE_EVERY, quiet, IDLE_EVERY):
            if outcome := engine.idle(seconds):
                outcomes.append(outcome)
                sent += [(arrivals[start - 1] + seconds, each) for each in outcome.alerts]
        batch = Batch.of("", START + times[start:stop], values[start:stop])
        batch.names, batch.code = names, codes[start:stop]
        batch.identify = lambda at, own=batch.code: Identity({}, names[own.item(at)], "value")
        outcomes.append(outcome := engine.process(batch))
        sent += [
            (arrivals[start + each.position.get("index", -1)], each) for each in outcome.alerts
        ]
    return outcomes, sent
