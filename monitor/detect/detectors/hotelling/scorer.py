"""Joint models: which channels belong to which, and how they are stored and explained."""

from functools import cache
from typing import Any

import msgspec
import numpy as np
from scipy.special import chdtri

from monitor.core.batch import Floats, Identity, Integers
from monitor.core.jit import Record, Records, kernel_input
from monitor.core.model import SeriesFit
from monitor.core.table import Table
from monitor.detect.detectors.hotelling.layout import CHANNEL, GROUP, LINK, MAX_CHANNELS, PRESENT
from monitor.detect.detectors.hotelling.scan import scan
from monitor.detect.scorer import Cause, Scorer, Work
from monitor.detect.series.catalog import JOINT, Catalog

LEARN_UP_TO = 1e-3
CALM_UP_TO = 0.1
NAMED_CHANNELS = 3
NAMED_SHARE = 0.25

_NO_MODEL = -1
_VECTORS = ("mean", "step", "share")
_MATRICES = ("covariance", "change_covariance")
_Stored = tuple[list[str], bytes, bytes] | None


class Hotelling(Scorer):
    """Each channel keeps its slot, for limits and sensor faults, and the model has one more."""

    dtype = GROUP
    multivariate = True
    catalog: Catalog

    def __init__(self, name: str, code: int, catalog: Catalog) -> None:
        super().__init__(name, code, catalog)
        self._channels = Table(CHANNEL)
        self._channel_names: dict[int, list[str]] = {}
        self._links = Table(LINK)
        self._unlinked: list[int] | None = []
        """Slots to link before the next batch, or None for all."""
        self._scratch = (np.zeros(MAX_CHANNELS, PRESENT), np.zeros((MAX_CHANNELS, MAX_CHANNELS)))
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
        for slot in waiting:
            if catalog.identity(slot).channel != JOINT:
                link = self._join(slot)
                self._links.extend_to(catalog.table.size)
                self._links.records[slot] = link

    def scan(self, work: Work) -> None:
        thresholds = np.array([_quantiles(each.alpha or 1.0) for each in self.catalog.profiles])
        self._rows, self._contributions = work.rows, np.zeros(len(work.rows))
        scan(
            *work[:4],
            kernel_input(work.record),
            self.code,
            self.catalog.policy.fitting,
            self._links.records,
            self.table.records,
            self._channels.records,
            thresholds,
            _quantiles(LEARN_UP_TO),
            _quantiles(CALM_UP_TO),
            *self._scratch,
            self._contributions,
        )

    def describe(self, row: Record, index: int) -> Cause:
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
        if place == _NO_MODEL or not self.table.records["n"][place]:
            return {}
        channels = self._channels.records[self._members(place)]
        active = np.flatnonzero(channels["active"])
        state = {"channels": [self._channel_names[place][at] for at in active]}
        state |= {field: channels[field][active].tolist() for field in _VECTORS}
        for field in _MATRICES:
            lower = channels[field][np.ix_(active, active)]
            state[field] = (lower + np.tril(lower, -1).T).tolist()
        return {"n": int(self.table.records["n"][place]), "state": state}

    def seed(self, place: int, fit: SeriesFit, frozen: bool) -> None:
        if place == _NO_MODEL or fit.detector != self.name or not fit.state:
            return
        self._channels.release(self._members(place))
        self._adopt_channels(place, list(fit.state["channels"]))
        members, channels = self._members(place), self._channels.records
        for field in _VECTORS:
            channels[field][members] = fit.state[field]
        for field in _MATRICES:
            channels[field][members, : len(members)] = np.tril(fit.state[field])
        channels["active"][members] = 1
        channels["last"][members] = channels["before"][members] = fit.state["mean"]
        group = self.table.records[place]
        group["n"], group["weight"], group["age"] = fit.n, 1 / fit.n, 1 << 30 if frozen else fit.n
        self._unlinked = None

    def release(self, places: Integers) -> None:
        models = places[places != _NO_MODEL]
        for place in models.tolist():
            self._channels.release(self._members(place))
            del self._channel_names[place]
        self.table.release(models)
        self._unlinked = None

    def dump(self, places: Integers) -> bytes:
        return msgspec.msgpack.encode([self._stored(place) for place in places.tolist()])

    def load(self, count: int, stored: bytes) -> Integers:
        self._unlinked = None
        models = msgspec.msgpack.decode(stored, type=list[_Stored])
        return np.array([self._restored(*model) if model else _NO_MODEL for model in models])

    def _stored(self, place: int) -> _Stored:
        if place == _NO_MODEL:
            return None
        group, channels = np.array([place]), self._members(place)
        return self._channel_names[place], self.table.dump(group), self._channels.dump(channels)

    def _restored(self, names: list[str], group: bytes, channels: bytes) -> int:
        place = self._new_model()
        self.table.load(np.array([place]), group)
        self._adopt_channels(place, names)
        self._channels.load(self._members(place), channels)
        return place

    def _is_joint(self, slot: int) -> bool:
        _, entity, channel = self.catalog.identity(slot)
        return channel == JOINT or entity == self.catalog.names[slot]

    def _join(self, slot: int) -> tuple[int, int]:
        """Return the slot of a channel's model, and its number there, adding either if need be."""
        _, name, channel = self.catalog.identity(slot)
        while True:
            joint = self.catalog.find(name)
            joint = self._new_joint(name, slot) if joint is None else joint
            place = int(self.catalog.series["model"][joint])
            if self.catalog.profile(joint).detector == self.name and place != _NO_MODEL:
                names = self._channel_names[place]
                if channel not in names and len(names) < MAX_CHANNELS:
                    group = self.table.records[place]
                    group["members"][len(names)] = self._channels.allocate(1)[0]
                    group["size"] += 1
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
        place = int(self.table.allocate(1)[0])
        self._channel_names[place] = []
        return place

    def _adopt_channels(self, place: int, names: list[str]) -> None:
        self._channel_names[place], group = names, self.table.records[place]
        group["size"], group["members"][: len(names)] = (
            len(names),
            self._channels.allocate(len(names)),
        )

    def _members(self, place: int) -> Integers:
        members: Integers = self.table.records["members"][place, : len(self._channel_names[place])]
        return members.copy()


@cache
def _quantiles(alpha: float) -> Floats:
    return np.asarray(chdtri(np.maximum(np.arange(MAX_CHANNELS + 1), 1), alpha), float)
