"""The series that an engine knows: their names, settings, shared state and detectors."""

import math
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np
import polars as pl

from monitor.config.policy import Choice, Policy, Profile
from monitor.core import counters
from monitor.core.batch import Batch, Identity, Integers, Reject
from monitor.core.identities import Identities
from monitor.core.jit import Records
from monitor.core.model import SeriesFit
from monitor.core.names import NameIndex, Names, Slots
from monitor.core.table import Table
from monitor.detect.records import INCIDENT, PROFILE, SERIES
from monitor.detect.scorer import Scorer, is_multivariate, scorer_class
from monitor.detect.series import arrivals
from monitor.detect.series.calendar import WINDOW, window_records
from monitor.detect.series.families import Families
from monitor.detect.series.forecasts import Forecasts
from monitor.detect.series.stop_table import StopTable

JOINT = ""
"""The channel of a series that stands for a whole record. Its entity is its first channel."""

_NAMES_AT_ONCE = 1 << 15
_DIRECTIONS = {"low": -1, "both": 0, "high": 1}
_TRANSFORMS = ("none", "log", "log1p", "arrivals")


class Saved(msgspec.Struct, frozen=True):
    """A series as it stood before a provisional reading. See `provisional`."""

    time: float
    """That reading's."""
    series: bytes
    model: bytes
    extras: bytes
    firing: list[int]
    """The kinds of its open incidents."""


class Catalog:
    """A series lives in a slot, which indexes `names` and `series`. A free slot's name is empty."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.table = Table(SERIES)
        self.limits = Table(INCIDENT)
        """Each slot's incident of crossing a limit. Empty until some series has a limit."""
        self.forecasts, self.stops = Forecasts(), StopTable()
        self.saved: dict[int, Saved] = {}
        """By slot."""
        self.index = NameIndex()
        self.names = Names()
        self.added = 0
        """Rises with every new series."""
        self.identities = Identities()
        self.families = Families()
        self.scorers: dict[str, Scorer] = {}
        self.profiles: list[Profile] = []
        self.profile_records: Records = np.zeros(0, PROFILE)
        self.windows: Records = np.zeros(0, WINDOW)
        self._profile_numbers: dict[Profile, int] = {}

    def __len__(self) -> int:
        return self.table.size - len(self.table.free)

    @property
    def series(self) -> Records:
        return self.table.records

    def slots(self) -> Integers:
        return np.flatnonzero(self.series["in_use"])

    def find(self, name: str) -> int | None:
        slot = int(self.index.find(pl.Series([name]))[0])
        return None if slot < 0 else slot

    def identity(self, slot: int) -> Identity:
        return self.identities.get(slot, self.names[slot], self.series["recipe"].item(slot))

    def profile(self, slot: int) -> Profile:
        return self.profiles[int(self.series["profile"].item(slot))]

    def scorer(self, detector: str) -> Scorer:
        if detector not in self.scorers:
            self.scorers[detector] = scorer_class(detector)(detector, len(self.scorers), self)
        return self.scorers[detector]

    def admit(
        self, names: list[str], identities: Sequence[Identity], timed: Sequence[bool]
    ) -> Integers:
        """Give slots, settings and models to new series."""
        slots = self.place(names, identities, timed)
        choose, triples = self.policy.choose, zip(names, identities, timed, strict=True)
        self.assign(slots, [choose(name, known.labels, flag) for name, known, flag in triples])
        self._enrol(slots)
        return slots

    def place(
        self, names: list[str], identities: Sequence[Identity], timed: Sequence[bool]
    ) -> Integers:
        """Give slots alone to new series."""
        slots = self.table.allocate(len(names))
        self.names.put(slots, names)
        recipes = map(self.identities.add, slots.tolist(), names, identities)
        self.series["recipe"][slots] = list(recipes)
        self.series["family"][slots] = self.families.join(names)
        self.index.add(names, slots)
        self.added += len(names)
        self.series["in_use"][slots], self.series["timed"][slots] = True, timed
        for unknown in ("latest", "raw", "rest", "score"):
            self.series[unknown][slots] = math.nan
        return slots

    def absorb(self, other: "Catalog", theirs: Integers, lead: float) -> Integers:
        """Copy series from a catalog whose clock is `lead` behind, and return their slots here."""
        listed, stored = theirs.tolist(), other.series[theirs]
        names, identities = other.names[theirs], list(map(other.identity, listed))
        slots = self.place(names, identities, stored["timed"].tolist())
        self.families.copy_from(
            other.families, stored["family"], self.series["family"][slots], lead
        )
        for field in ("recipe", "family"):
            stored[field] = self.series[field][slots]
        stored["seen"] += lead
        self.series[slots] = stored
        self.families.recount(self.series)
        self.assign(slots, list(map(Choice, map(other.profile, listed), stored["threshold"])))
        if other.limits.size:
            self.limits.extend_to(self.table.size)
            self.limits.load(slots, other.limits.dump(theirs))
        self.stops.load(self.series, slots, other.stops.dump(other.series, theirs))
        self.forecasts.copy_from(other.forecasts, theirs, slots)
        moved = zip(listed, slots.tolist(), strict=True)
        self.saved |= {own: other.saved[at] for at, own in moved if at in other.saved}
        for scorer, own in self.by_scorer(slots):
            source, places = other.scorers[scorer.name], self.series["model"][own].astype(np.int64)
            self.load_models(scorer, own, source.dump(places), source.dump_extras(places))
        return slots

    def load_models(self, scorer: Scorer, slots: Integers, models: bytes, extras: bytes) -> None:
        places = self.series["model"][slots] = scorer.load(len(slots), models)
        if extras:
            scorer.load_extras(places, extras)

    def adopt(self, policy: Policy) -> None:
        """Take new settings. A model is kept unless it would now describe something else."""
        self.policy, self.saved = policy, {}
        slots = self.slots()
        choices = list(map(self.choose, slots.tolist(), self.series["timed"][slots].tolist()))
        numbers = self.series["profile"][slots].tolist()
        restarts = [
            _modelled(self.profiles[number]) != _modelled(choice.profile)
            for number, choice in zip(numbers, choices, strict=True)
        ]
        restarted = slots[np.array(restarts, bool)]
        learned = [(slot, self.profile(slot), self.export(slot)) for slot in restarted.tolist()]
        self._release_models(restarted)
        self.load_profiles([])
        self.assign(slots, choices)
        self._enrol(restarted)
        for slot, before, fit in learned:
            now, offered = self.profile(slot), policy.fit(self.names[slot])
            fitted = offered and offered.state and offered.detector == now.detector
            if _modelled(before)[1:] == _modelled(now)[1:] and not fitted:
                self._start_from(slot, fit)
        # A frozen model has learned nothing that a new fit would lose.
        self.seed(slots[self.profile_records["frozen"][self.series["profile"][slots]]])
        self._set_offsets(slots)

    def choose(self, slot: int, timed: bool) -> Choice:
        labels, first_channel, channel = self.identity(slot)
        choice = self.policy.choose(self.names[slot], labels, timed)
        if channel == JOINT and not is_multivariate(choice.profile.detector):
            # The rule that joined the channels may fit their names and not the joint one.
            known = self.find(first_channel)
            return choice if known is None else self.choose(known, timed)
        return choice

    def remove(self, slots: Integers) -> None:
        self._release_models(slots)
        self.table.release(slots)
        self.limits.records[self.with_limits(slots)] = 0
        self.forecasts.remove(slots)
        self.names.put(slots, "")
        for slot in slots.tolist():
            self.identities.spelt_out.pop(slot, None)
        self.reindex()

    def reindex(self) -> None:
        in_use = self.series["in_use"][: self.table.size]
        self.table.free = np.flatnonzero(~in_use)[::-1].tolist()
        self.families.recount(self.series)
        slots = self.slots()
        self.index = NameIndex()
        for start in range(0, len(slots), _NAMES_AT_ONCE):
            part = slots[start : start + _NAMES_AT_ONCE]
            self.index.add(self.names[part], part)

    def by_scorer(self, slots: Integers) -> Iterator[tuple[Scorer, Integers]]:
        codes = self.profile_records["detector"][self.series["profile"][slots]]
        for scorer in list(self.scorers.values()):
            if len(own := slots[codes == scorer.code]):
                yield scorer, own

    def load_profiles(self, profiles: Sequence[Profile]) -> None:
        self.profiles, self._profile_numbers = [], {}
        self.profile_records, self.windows = np.zeros(0, PROFILE), np.zeros(0, WINDOW)
        for profile in profiles:
            self._number(profile)

    def assign(self, slots: Integers, choices: Sequence[Choice]) -> None:
        self.series["profile"][slots] = [self._number(choice.profile) for choice in choices]
        self.series["threshold"][slots] = [choice.threshold for choice in choices]
        edges = self.profile_records["min"], self.profile_records["max"]
        if self.limits.size or np.isfinite(edges).any():
            self.limits.extend_to(self.table.size)
        if self.forecasts or any(profile.warn_before for profile in self.profiles):
            self.forecasts.assign(slots, [choice.profile for choice in choices])

    def ignored(self) -> Integers:
        """The series that `ignore` covers, with the joint ones that it leaves no channel."""
        slots, flags = self.slots(), np.array([each.ignore for each in self.profiles], bool)
        is_ignored = flags[self.series["profile"][slots]]
        if is_ignored.any() and any(scorer.multivariate for scorer in self.scorers.values()):
            known = list(map(self.identity, slots.tolist()))
            pairs = zip(known, is_ignored, strict=True)
            kept = {each.entity for each, gone in pairs if each.channel != JOINT and not gone}
            for at, each in enumerate(known):
                if each.channel == JOINT:
                    is_ignored[at] = self.names[slots.item(at)].rstrip("+") not in kept
        return slots.compress(is_ignored)

    def with_limits(self, slots: Integers) -> Integers:
        """Those that have a place in `limits`."""
        return slots[slots < self.limits.size]

    def _enrol(self, slots: Integers) -> None:
        for scorer, own in self.by_scorer(slots):
            places = scorer.enrol(own)
            self.series["model"][own] = places
        self.seed(slots)
        if self.policy.model:
            self._set_offsets(slots)

    def _set_offsets(self, slots: Integers) -> None:
        for scorer, own in self.by_scorer(slots):
            for name, place in zip(
                self.names[own], self.series["model"][own].tolist(), strict=True
            ):
                fit = self.policy.fit(name)
                scorer.set_offsets(place, fit.offsets if fit else None)

    def seed(self, slots: Integers) -> None:
        if self.policy.model:
            for slot in slots.tolist():
                if fit := self.policy.fit(self.names[slot]):
                    self._start_from(slot, fit)

    def export(self, slot: int) -> SeriesFit:
        detector, started = self.profile(slot).detector, self.policy.fit(self.names[slot])
        learned = self.scorers[detector].export(int(self.series["model"][slot]))
        if started:
            learned |= {"threshold": started.threshold, "offsets": started.offsets}
        fit = SeriesFit(detector=detector, counter=self.is_counter(slot), **learned)
        return arrivals.unscaled_fit(fit) if self.profile(slot).transform == "arrivals" else fit

    def is_counter(self, slot: int) -> bool:
        """Whether its name and its readings have shown it to be one."""
        return bool(self.series["counting"][slot] >= counters.YOUNG_RATE)

    def _start_from(self, slot: int, fit: SeriesFit) -> None:
        profile = self.profile(slot)
        if profile.named_as_counter and fit.n:
            gauge = counters.GAUGE if profile.frozen else counters.PRESUMED_GAUGE
            self.series["counting"][slot] = counters.RATE if fit.counter else gauge
        fit = arrivals.scaled_fit(fit) if profile.transform == "arrivals" else fit
        self.scorers[profile.detector].seed(int(self.series["model"][slot]), fit, profile.frozen)

    def _release_models(self, slots: Integers) -> None:
        for slot in slots.tolist() if self.saved else ():
            self.saved.pop(slot, None)
        for scorer, own in self.by_scorer(slots):
            scorer.release(self.series["model"][own].astype(np.int64))

    def _number(self, profile: Profile) -> int:
        if profile not in self._profile_numbers:
            self._profile_numbers[profile] = len(self.profiles)
            self.profiles.append(profile)
            self.profile_records = np.append(self.profile_records, self._compile(profile))
        return self._profile_numbers[profile]

    def _compile(self, profile: Profile) -> Records:
        zone, first_window = self.policy.timezone, len(self.windows)
        windows = [part for entry in profile.maintenance for part in window_records(entry, zone)]
        self.windows = np.append(self.windows, np.array(windows, WINDOW))
        coded = {
            "alpha": profile.alpha or math.nan,
            "detector": self.scorer(profile.detector).code,
            "direction": _DIRECTIONS[profile.direction],
            "transform": _TRANSFORMS.index(profile.transform),
            "first_window": first_window,
            "last_window": len(self.windows),
        }
        fields = PROFILE.names or ()
        values = (coded[name] if name in coded else getattr(profile, name) for name in fields)
        return np.array([tuple(values)], PROFILE)


def _modelled(profile: Profile) -> tuple[object, ...]:
    width = profile.window if profile.statistic else None
    return profile.detector, profile.counter, profile.transform, width


def find_slots(catalog: Catalog, batch: Batch) -> tuple[Slots, Integers | None, list[Reject]]:
    """Return the admitted readings' slots, their indices unless all were, and the rest."""
    slots = catalog.index.find_readings(batch)
    if (slots < 0).any():
        _admit(catalog, batch, catalog.index.first_unknown(batch, slots))
        slots = catalog.index.find_readings(batch)
    if (slots >= 0).all():
        return slots, None, []
    admitted, refused = np.flatnonzero(slots >= 0), np.flatnonzero(slots < 0)
    detail = f"a new series past the limit of {catalog.policy.detection.max_series:,} (max_series)"
    names = batch.series.gather(refused).to_list()
    rejects = [
        Reject("series_limit", detail, batch.locate(record), name)
        for record, name in zip(batch.record[refused].tolist(), names, strict=True)
    ]
    return slots[admitted], admitted, rejects


def _admit(catalog: Catalog, batch: Batch, firsts: Integers) -> None:
    firsts = firsts[: max(catalog.policy.detection.max_series - len(catalog), 0)]
    identities = [batch.identify(index) for index in firsts.tolist()]
    timed = (~np.isnan(batch.time[firsts])).tolist()
    catalog.admit(batch.series.gather(firsts).to_list(), identities, timed)
