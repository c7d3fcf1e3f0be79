"""`auto`'s models: how they are started from a fit, exported and explained."""

import math
from datetime import datetime, timedelta
from typing import Any

import msgspec
import numpy as np

from monitor.core.batch import Integers
from monitor.core.jit import Record, Records
from monitor.core.model import Offsets, SeriesFit
from monitor.core.table import as_bytes
from monitor.detect.departure import steadiness
from monitor.detect.departure.record import NORMAL
from monitor.detect.detectors.auto import model, network, offsets, starts
from monitor.detect.detectors.auto.judgement import EXAMPLE
from monitor.detect.detectors.auto.scan import scan
from monitor.detect.detectors.bounds import CHANNEL_RANGES, Bounds
from monitor.detect.detectors.packing import damaged, pack_state, unpack_state
from monitor.detect.detectors.window import WINDOW
from monitor.detect.scorer import Cause, Scorer, Work

_BOUNDS = Bounds(model.MODEL, CHANNEL_RANGES)
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_PHRASES = {
    model.VALUE: "{side}",
    model.STEP: "suddenly {side}",
    model.SWING: "{moving} fast",
    model.RESIDUAL: "{side}{when}",
    model.INNOVATION: "suddenly {side}",
    model.UNREST: "unusually erratic",
    model.SHORT: "{side}{when}",
    model.MEDIUM: "staying {side}{when}",
    model.LONG: "staying {side}{when}",
    model.SLOW: "drifting {side}",
    model.MISSED_JOB: "without its usual {job} of the last hour",
    model.ZERO: "at zero, where it has not been,",
}


class Auto(Scorer):
    dtype = model.MODEL
    is_robust = True

    def __init__(self, name: str, code: int, catalog: Any) -> None:
        super().__init__(name, code, catalog)
        self.weights = network.shipped_weights()
        self.examples: Records = np.zeros(0, EXAMPLE)
        """`make fit-auto` sets both."""
        self._workspace = np.zeros(1, network.WORKSPACE)
        self.keeps_ratios = False
        self.ratios = np.zeros((0, model.VIEW_COUNT), np.float32)
        """For calibration: each view's z / tolerance in the `scored` rows since it was emptied."""
        self._offsets: dict[int, Offsets] = {}
        self._factors: Records | None = None

    def scan(self, work: Work) -> None:
        if self._factors is None:
            self._factors = offsets.as_table(self._offsets)
        ratios = np.zeros((len(work.rows) * self.keeps_ratios, model.VIEW_COUNT), np.float32)
        shared = self.weights, self._workspace, self._factors
        scan(*work[:4], self.table.records, self.code, *shared, self.examples, ratios)
        if self.keeps_ratios:
            self.ratios = np.concatenate([self.ratios, ratios[self.scored(work.rows)]])

    def scored(self, rows: Records) -> Integers:
        return np.flatnonzero((rows["detector"] == self.code) & ~np.isnan(rows["score"]))

    def set_offsets(self, place: int, given: Offsets | None) -> None:
        if given:
            offsets.check(given)
            self._offsets[place], self._factors = given, None
        elif self._offsets.pop(place, None):
            self._factors = None

    def release(self, places: Integers) -> None:
        super().release(places)
        for place in places.tolist() if self._offsets else ():
            self.set_offsets(place, None)

    @property
    def has_extras(self) -> bool:
        return bool(self._offsets)

    def dump_extras(self, places: Integers) -> bytes:
        """They are stored, so that a replay has those that were in force."""
        own = [self._offsets.get(place) for place in places.tolist()] if self._offsets else []
        return msgspec.msgpack.encode(own) if any(own) else b""

    def load_extras(self, places: Integers, stored: bytes) -> None:
        for place, given in zip(places.tolist(), msgspec.msgpack.decode(stored), strict=True):
            self.set_offsets(place, given)

    def seed(self, place: int, fit: SeriesFit, frozen: bool) -> None:
        records = self.table.records
        if fit.detector == "auto" and fit.state:
            as_bytes(records)[place] = np.frombuffer(unpack(fit.state), np.uint8)
            records["departure"]["phase"][place] = NORMAL
            if records["reference"]["age"][place] >= starts.WARM_UP:
                return
        if fit.mean is not None and fit.std is not None and fit.n >= (1 if frozen else WINDOW):
            starts.seed(records, place, fit.n, fit.mean, fit.std, fit.step or 0.0)

    def export(self, place: int) -> dict[str, Any]:
        own = self.table.records[place]
        reference = own["reference"]
        if reference["age"] < WINDOW:
            return {}
        return {
            "n": int(own["views"]["n"][model.VALUE]),
            "mean": float(reference["origin"] + reference["mean"]),
            "std": math.sqrt(own["views"]["variance"][model.VALUE]),
            "state": pack(self.table.dump(np.array([place]))),
        }

    def accept(self, place: int) -> bool:
        steadiness.accept(self.table.records["departure"][place : place + 1])
        return True

    def describe(self, row: Record, index: int) -> Cause:
        is_high = row["value"] > row["expected"]
        words = {
            "side": "high" if is_high else "low",
            "moving": "rising" if is_high else "falling",
            "job": "dip" if is_high else "peak",
            "when": _when(row["local"], row["cause"] >> model.SEASON_SHIFT),
        }
        return Cause(_PHRASES[row["cause"] & model.CAUSE_MASK].format(**words))


def _when(local: float, season: int) -> str:
    if math.isnan(local) or not season:
        return ""
    moment = datetime(1970, 1, 1) + timedelta(seconds=local)
    day, hour = f"a {_WEEKDAYS[moment.weekday()]}", f"{moment.hour:02}:00"
    return " for " + {model.BY_HOUR: hour, model.BY_DAY: day}.get(season, f"{day} at {hour}")


def pack(record: bytes) -> dict[str, Any]:
    return pack_state(record, model.VERSION)


def unpack(state: dict[str, Any], bounds: Bounds = _BOUNDS, version: int = model.VERSION) -> bytes:
    record = unpack_state(state, "auto", version, bounds.dtype.itemsize + 1)
    if len(record) != bounds.dtype.itemsize or not bounds.admit(record):
        raise damaged("auto")
    return record
