"""Joint models: which channels belong to which, and how they are stored and explained."""

from collections import defaultdict
from typing import Any

import msgspec
import numpy as np

from monitor.core.batch import Identity, Integers
from monitor.core.jit import Record, Records, kernel_input
from monitor.core.model import SeriesFit
from monitor.core.table import Table
from monitor.detect.departure import steadiness
from monitor.detect.departure.record import NORMAL
from monitor.detect.detectors.hotelling import fits
from monitor.detect.detectors.hotelling.layout import GROUP, LINK, MAX_CHANNELS, MISSED_START, WORK
from monitor.detect.detectors.hotelling.quantiles import QUANTILES, upper_points
from monitor.detect.detectors.hotelling.scan import scan
from monitor.detect.detectors.hotelling.storage import Joint, Store, Stored
from monitor.detect.records import PLAIN
from monitor.detect.scorer import Cause, Scorer, Work
from monitor.detect.series.catalog import JOINT, Catalog

NAMED_CHANNELS = 3
NAMED_SHARE = 0.25

_NO_MODEL = -1


class Hotelling(Scorer):
    """Each channel keeps its slot, for limits and sensor faults, and the model has one more."""

    dtype = GROUP
    multivariate = True
    catalog: Catalog

    def __init__(self, name: str, code: int, catalog: Catalog) -> None:
        super().__init__(name, code, catalog)
        self._store = Store(self.table)
        self._links = Table(LINK)
        self._unlinked: list[int] | None = []
        """Slots to link before the next batch, or None for all."""
        self._work = np.zeros(1, WORK)
        self._rows: Records = None
        self._contributions = np.zeros(0)

    def enrol(self, slots: Integers) -> Integers:
        if self._unlinked is not None:
            self._unlinked += slots.tolist()
        return np.array([self._new_model() if self._is_joint(at) else _NO_MODEL for at in slots])

    def ready(self) -> None:
        catalog, waiting = self.catalog, self._unlinked
        if waiting is None:
            own = dict(catalog.by_scorer(catalog.slots())).get(self)
            waiting = [] if own is None else own.tolist()
        self._unlinked = []
        added: dict[int, list[str]] = defaultdict(list)
        for slot in waiting:
            if catalog.identity(slot).channel != JOINT:
                link = self._join(slot, added)
                self._links.extend_to(catalog.table.size)
                self._links.records[slot] = link
        for place, names in added.items():
            if names:
                self._store.put(place, self._store.get(place).widened(names))

    def scan(self, work: Work) -> None:
        thresholds = np.array([upper_points(each.alpha or 1.0) for each in self.catalog.profiles])
        self._work["is_fitting"] = self.catalog.policy.fitting
        joint = work.profiles.copy()  # A record has no side, size or unit of its own.
        joint["direction"], joint["min_deviation"], joint["transform"] = 0, 0.0, PLAIN
        self._rows, self._contributions = work.rows, np.zeros(len(work.rows))
        scan(
            *work[:4],
            joint,
            kernel_input(work.record),
            self.code,
            self._links.records,
            self.table.records,
            self._store.channels.records,
            self._store.cells.records.view(float),
            thresholds,
            QUANTILES,
            self._work,
            self._contributions,
        )

    def accept(self, place: int) -> bool:
        steadiness.accept(self._store.get(place).channels["departure"])
        return True

    def describe(self, row: Record, index: int) -> Cause:
        if row["cause"] == MISSED_START:
            return Cause("is not running as it usually does at this hour")
        rows, start = self._rows, index
        while start and (
            rows["subject"][start - 1] < 0 or rows["detector"][start - 1] != self.code
        ):
            start -= 1
        shares = self._contributions[start : index + 1]
        names = [
            self.catalog.identity(int(rows["slot"][start + at])).channel
            for at in np.argsort(-shares, kind="stable")[:NAMED_CHANNELS]
            if shares[at] >= NAMED_SHARE * shares.max() > 0
        ]
        return Cause(f"is unusual in {', '.join(names)}" if names else "is unusual", names)

    def export(self, place: int) -> dict[str, Any]:
        if place == _NO_MODEL:
            return {}
        joint = self._store.get(place)
        n = joint.group["records"][0]
        return {"n": int(n), "state": fits.pack(joint)} if n else {}

    def seed(self, place: int, fit: SeriesFit, frozen: bool) -> None:
        if place == _NO_MODEL or fit.detector != self.name or not fit.state:
            return
        joint = fits.unpack(fit.state)
        joint.channels["departure"]["phase"] = NORMAL
        timetable = joint.group["timetable"]
        timetable["departure"]["phase"], timetable["due"] = NORMAL, 0
        joint.group["has_accepted"] = False
        self._store.put(place, joint)
        self._unlinked = None

    def release(self, places: Integers) -> None:
        for place in places[places != _NO_MODEL].tolist():
            self._store.remove(place)
        self._unlinked = None

    def dump(self, places: Integers) -> bytes:
        models = [
            None if at == _NO_MODEL else self._store.get(at).encode() for at in places.tolist()
        ]
        return msgspec.msgpack.encode(models)

    def load(self, count: int, stored: bytes) -> Integers:
        self._unlinked = None
        models = msgspec.msgpack.decode(stored, type=list[Stored | None])
        add = self._store.add
        return np.array([add(Joint.decode(model)) if model else _NO_MODEL for model in models])

    def _is_joint(self, slot: int) -> bool:
        _, entity, channel = self.catalog.identity(slot)
        return channel == JOINT or entity == self.catalog.names[slot]

    def _join(self, slot: int, added: dict[int, list[str]]) -> tuple[int, int]:
        """Return the slot of a channel's model, and its number there, adding either if need be."""
        _, name, channel = self.catalog.identity(slot)
        while True:
            joint = self.catalog.find(name)
            joint = self._new_joint(name, slot) if joint is None else joint
            place = int(self.catalog.series["model"][joint])
            if self.catalog.profile(joint).detector == self.name and place != _NO_MODEL:
                names = self._store.names[place] + added[place]
                if channel not in names and len(names) < MAX_CHANNELS:
                    added[place].append(channel)
                    names.append(channel)
                if channel in names:
                    return joint, names.index(channel)
            name += "+"  # The name is another detector's, or the model is full.

    def _new_joint(self, name: str, first_channel: int) -> int:
        catalog = self.catalog
        labels, _, channel = catalog.identity(first_channel)
        shared = {label: text for label, text in labels.items() if text != channel}
        timed = bool(catalog.series["timed"][first_channel])
        slots = catalog.place(
            [name], [Identity(shared, catalog.names[first_channel], JOINT)], [timed]
        )
        catalog.assign(slots, [catalog.choose(int(slots[0]), timed)])
        catalog.series["model"][slots] = self._new_model()
        catalog.seed(slots)
        self._unlinked = []
        return int(slots[0])

    def _new_model(self) -> int:
        return self._store.add(Joint.blank([]))
