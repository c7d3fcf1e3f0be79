"""The `auto` detector: normal models on several views of the value, with a tail correction."""

import base64
import math
import zlib
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from monitor.core.errors import ConfigError
from monitor.core.jit import Record
from monitor.core.model import SeriesFit
from monitor.core.table import as_bytes
from monitor.detect.detectors.auto.model import (
    DRIFT,
    LEVEL,
    MODEL,
    STEP,
    SURGE,
    SWING,
    UNREST,
    VERSION,
    WEEK,
)
from monitor.detect.detectors.auto.scan import scan
from monitor.detect.detectors.auto.starts import seed_from_moments
from monitor.detect.detectors.window import WINDOW
from monitor.detect.scorer import Cause, Scorer, Work

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_PHRASES = {
    STEP: "suddenly {side}",
    SWING: "{moving} fast",
    SURGE: "{moving} steadily",
    UNREST: "unusually erratic",
    DRIFT: "running {side} for {hour:02}:00",
    WEEK: "{side} for a {weekday} at {hour:02}:00",
}


class Auto(Scorer):
    dtype = MODEL

    def scan(self, work: Work) -> None:
        scan(work.rows, work.series, work.profiles, work.events, self.table.records, self.code)

    def seed(self, place: int, fit: SeriesFit, frozen: bool) -> None:
        if fit.detector == "auto" and fit.state:
            as_bytes(self.table.records)[place] = np.frombuffer(_unpack(fit.state), np.uint8)
            if self.table.records[place]["warm"]:
                return
        if fit.mean is not None and fit.std is not None and fit.n >= (1 if frozen else WINDOW):
            seed_from_moments(self.table.records, place, fit.n, fit.mean, fit.std, fit.step or 0.0)

    def export(self, place: int) -> dict[str, Any]:
        model = self.table.records[place]
        if model["age"] < WINDOW:
            return {}
        level = model["views"][LEVEL]
        packed = zlib.compress(self.table.dump(np.array([place])))
        return {
            "n": int(level["n"]),
            "mean": float(model["origin"] + level["mean"]),
            "std": math.sqrt(level["variance"]),
            "step": float(model["resolution"]),
            "state": {"version": VERSION, "model": base64.b64encode(packed).decode()},
        }

    def describe(self, row: Record, index: int) -> Cause:
        side, moving = ("high", "rising") if row["value"] > row["expected"] else ("low", "falling")
        if math.isnan(row["local"]):
            return Cause(side)
        local = datetime(1970, 1, 1) + timedelta(seconds=row["local"])
        words = {"side": side, "moving": moving, "weekday": _WEEKDAYS[local.weekday()]}
        return Cause(_PHRASES.get(row["cause"], "{side}").format(hour=local.hour, **words))


def _unpack(state: dict[str, Any]) -> bytes:
    if state.get("version") != VERSION:
        raise ConfigError(
            f"the model's `auto` state has version {state.get('version')!r}, "
            f"and this release reads {VERSION}; run `monitor fit` again"
        )
    damaged = ConfigError("the model's `auto` state is damaged; run `monitor fit` again")
    inflater = zlib.decompressobj()
    try:
        record = inflater.decompress(base64.b64decode(state["model"]), MODEL.itemsize + 1)
    except (KeyError, TypeError, ValueError, zlib.error) as error:
        raise damaged from error
    if len(record) != MODEL.itemsize or not inflater.eof:
        raise damaged
    return record
