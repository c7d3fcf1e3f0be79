"""Which series have gauges and a history: all of a few, or those in trouble among many."""

import math
from collections.abc import Collection, Sequence
from time import monotonic
from typing import NamedTuple

import numpy as np

from monitor.core.jit import Records
from monitor.detect.view import EngineView
from monitor.observe.scan import HISTORY, LATEST, MEASURES, POINT, UNWATCHED, trace

CAPACITY = 1000
PEAK_WINDOW = 60.0

_BLANK = np.array((0, math.nan, -math.inf, -math.inf, *[math.nan] * len(MEASURES)), LATEST)


class Exported(NamedTuple):
    """A copy of what is known about the watched series."""

    names: list[str]
    latest: Records
    """A `LATEST` for each name."""
    incidents: dict[str, list[str]]
    """The kinds of a series' open incidents."""
    labels: Sequence[dict[str, str]] = ()
    """Each name's own."""


class _Watched(NamedTuple):
    engine: EngineView
    slot: int
    name: str


class Watchlist:
    """A watched series has a place, which indexes its latest reading and its history."""

    def __init__(self, capacity: int = CAPACITY) -> None:
        self._latest = np.zeros(capacity, LATEST)
        # Series tend to report in turn, and with places innermost they then write side by side.
        self._history = np.zeros((HISTORY, capacity), POINT)
        self._watched: dict[int, _Watched] = {}
        self._labels: list[dict[str, str]] = [{}] * capacity
        self._places: dict[EngineView, Records] = {}
        self._free = list(reversed(range(capacity)))
        self._calm: list[int] = []
        """Places that may be taken for an incident, the longest untroubled last."""
        self._troubled_at = np.zeros(capacity)
        self._by_name: dict[str, int] = {}
        self._peaks_turned = monotonic()

    def record(self, engine: EngineView, rows: Records) -> None:
        arrays, at = (self._places_of(engine), self._latest, self._history), 0
        while (at := trace(rows, at, *arrays, bool(self._free), bool(self._calm))) < len(rows):
            self._admit(engine, int(rows["subject"][at]))

    def refresh(self, engines: Collection[EngineView]) -> Exported:
        """Let go of the series that are gone, and take in those with open incidents."""
        self._places = {engine: self._places_of(engine) for engine in engines}
        for place, (engine, slot, name) in list(self._watched.items()):
            if engine not in self._places or engine.names[slot] != name:
                self._release(place)
        open_kinds = {engine: engine.open_kinds() for engine in engines}
        opened = {engine: np.fromiter(own, np.int64) for engine, own in open_kinds.items()}
        self._rank(opened)
        for engine, slots in opened.items():
            self._admit_known(engine, slots, len(self._free) + len(self._calm))
        for engine in engines:
            if self._free:
                restored = np.flatnonzero(~np.isnan(engine.series["score"]))
                in_use = engine.series["in_use"][restored]
                self._admit_known(engine, restored[in_use], len(self._free))
        self._rank(opened)
        self._turn_peaks()
        return self._export(opened, open_kinds)

    def history(self, name: str) -> Records:
        """A copy of a series' recent points, oldest first."""
        place = self._by_name.get(name, UNWATCHED)
        if place not in self._watched or self._watched[place].name != name:
            return np.zeros(0, POINT)
        newest = int(self._latest["points"][place])
        return self._history[np.arange(max(newest - HISTORY, 0) + 1, newest + 1) % HISTORY, place]

    def _places_of(self, engine: EngineView) -> Records:
        """The place of each of an engine's slots."""
        places = self._places.get(engine, np.zeros(0, np.int16))
        if (missing := len(engine.series) - len(places)) > 0:
            places = self._places[engine] = np.pad(places, (0, missing), constant_values=UNWATCHED)
        return places

    def _admit(self, engine: EngineView, slot: int) -> int:
        if not self._free:
            self._release(self._calm.pop())
        place = self._free.pop()
        self._watched[place] = _Watched(engine, slot, engine.names[slot])
        self._places[engine][slot], self._labels[place] = place, engine.identity(slot).labels
        self._latest[place], self._troubled_at[place] = _BLANK, 0.0
        return place

    def _admit_known(self, engine: EngineView, slots: Records, room: int) -> None:
        """Take in series whose last reading was not traced, with what the engine kept of it."""
        places = self._places[engine]
        for slot in dict.fromkeys(slots[places[slots] == UNWATCHED][:room].tolist()):
            last, series = self._latest[self._admit(engine, slot)], engine.series[slot]
            last["time"], last["score"] = series["latest"], series["score"]
            last["value"] = math.nan if engine.is_rate(slot) else series["raw"]

    def _release(self, place: int) -> None:
        engine, slot, _ = self._watched.pop(place)
        if engine in self._places:
            self._places[engine][slot] = UNWATCHED
        self._free.append(place)

    def _rank(self, opened: dict[EngineView, Records]) -> None:
        now = monotonic()
        for engine, slots in opened.items():
            places = self._places[engine][slots]
            self._troubled_at[places[places != UNWATCHED]] = now
        watched = np.fromiter(self._watched, np.int64)
        calm = watched[self._troubled_at[watched] != now]
        self._calm = calm[np.argsort(-self._troubled_at[calm], kind="stable")].tolist()

    def _turn_peaks(self) -> None:
        if monotonic() - self._peaks_turned >= PEAK_WINDOW:
            self._peaks_turned = monotonic()
            self._latest["earlier_peak"] = self._latest["peak_score"]
            self._latest["peak_score"] = -math.inf

    def _export(
        self, opened: dict[EngineView, Records], open_kinds: dict[EngineView, dict[int, list[str]]]
    ) -> Exported:
        latest, incidents = self._latest.copy(), dict[str, list[str]]()
        for engine, slots in opened.items():
            places = self._places[engine]
            for slot in slots[places[slots] != UNWATCHED].tolist():
                incidents.setdefault(engine.names[slot], []).extend(open_kinds[engine][slot])
            own = engine.with_fixed_threshold(np.flatnonzero(places != UNWATCHED))
            # From the engine, so that a reload shows before the next reading does.
            latest["threshold"][places[own]] = engine.series["threshold"][own]
        peaks = (latest["peak_score"], latest["earlier_peak"], latest["score"])
        latest["peak_score"] = np.fmax.reduce(peaks)
        # A series that is not keyed to one partition is in several engines. The freshest speaks.
        by_time = np.argsort(np.nan_to_num(latest["time"], nan=-math.inf)).tolist()
        self._by_name = {self._watched[at].name: at for at in by_time if at in self._watched}
        kinds = {name: sorted(set(kinds)) for name, kinds in incidents.items()}
        shown = list(self._by_name.values())
        labels = [self._labels[place] for place in shown]
        return Exported(list(self._by_name), latest[shown], kinds, labels)
