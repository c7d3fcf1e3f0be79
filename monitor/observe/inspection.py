"""What the page asks of the loop, on whose thread alone all this may run."""

import math
from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from monitor.core.jit import Records
from monitor.core.names import Names
from monitor.detect.engine import Engine
from monitor.observe.scan import MEASURES, POINT
from monitor.observe.watchlist import Watchlist


class Inspected(NamedTuple):
    latest: dict[str, float]
    points: Records
    limits: tuple[float, float]
    is_channel: bool
    is_paused: bool


class Inspector(NamedTuple):
    engines: Sequence[Engine]
    watchlist: Watchlist

    def names(self) -> list[Names]:
        return [copy(engine.names) for engine in self.engines]

    def holds(self, name: str) -> bool:
        return any(engine.find(name) is not None for engine in self.engines)

    def inspect(self, name: str) -> Inspected | None:
        slots = ((engine, engine.find(name)) for engine in self.engines)
        found = [(engine, slot) for engine, slot in slots if slot is not None]
        if not found:
            return None
        # A series that is not keyed to one partition is in several engines. The freshest speaks.
        engine, slot = max(found, key=lambda each: each[0].series["latest"][each[1]])
        series, profile = engine.series[slot], engine.profile(slot)
        points, threshold = self.watchlist.history(name), float(series["threshold"])
        if not len(engine.with_fixed_threshold(np.array([slot]))):
            threshold = float(points["threshold"][-1]) if len(points) else math.nan
        ring = engine.recorder.evidence.recent(slot) if engine.recorder else points[:0]
        recent = as_points(ring, threshold) if len(ring) else points
        if len(recent):
            latest = dict(zip(MEASURES, recent[-1].item(), strict=True))
        else:  # What was stored, after a restart.
            latest = dict.fromkeys(MEASURES, math.nan) | {"threshold": threshold}
            latest |= {"time": float(series["latest"]), "score": float(series["score"])}
            latest["value"] = math.nan if engine.is_rate(slot) else float(series["raw"])
        return Inspected(
            latest=latest,
            points=max(points, recent, key=len),
            limits=(profile.min, profile.max),
            is_channel=engine.is_channel(slot) and math.isnan(latest["score"]),
            is_paused=bool(series["paused"]),
        )


def as_points(evidence: Records, threshold: float | None) -> Records:
    points = np.zeros(len(evidence), POINT)
    # Rounded as the scores are, or one that equals it could seem to exceed it.
    points["threshold"] = np.float32(math.nan if threshold is None else threshold)
    for field in evidence.dtype.names or ():
        points[field] = evidence[field]
    return points
