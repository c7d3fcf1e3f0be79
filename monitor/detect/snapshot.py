"""An engine's state as numbered pages, so that a backend stores only what changed.

Page -1 is the header, and page n holds the series in slots 256 n to 256 n + 255. The stages' pages
are numbered from -2 down. A change to what they hold needs a step in `state.migrations.PAGES`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
from functools import partial

import msgspec
import numpy as np
from numpy.typing import NDArray

from monitor.config.policy import Profile
from monitor.core.batch import Identity, Integers
from monitor.core.identities import Recipe
from monitor.core.jit import Records
from monitor.core.names import Slots
from monitor.core.table import Table, as_bytes
from monitor.detect.controls import Standing
from monitor.detect.incidents.alerts import AlertBuilder
from monitor.detect.incidents.opened import Opened
from monitor.detect.journal import Journal
from monitor.detect.scorer import Scorer
from monitor.detect.series.catalog import Catalog, Saved

HEADER = -1
SLOT_BITS = 8


class Header(msgspec.Struct):
    detector: str
    policy: str
    """The fingerprint of the policy that `profiles` and the thresholds came from."""
    profiles: list[Profile]
    recipes: list[Recipe]
    slots: int
    stream: bytes
    usual_pause: float
    stages: dict[str, list[int]] = {}
    """The numbers that each stage gave its pages."""
    groups: bytes = b""
    standing: Standing = msgspec.field(default_factory=Standing)


class Page(msgspec.Struct):
    names: list[str]
    identities: dict[int, Identity]
    series: bytes
    limits: bytes
    models: dict[str, bytes]
    incidents: list[Opened]
    extras: dict[str, bytes] = {}
    forecasts: bytes = b""
    saved: dict[int, Saved] = {}
    stops: bytes = b""


def page_count(slots: int) -> int:
    return -(-slots >> SLOT_BITS)


class Changes:
    """Which pages differ from their stored copy."""

    def __init__(self, stored_slots: int = 0, all_differ: bool = False) -> None:
        self._dirty = np.full(page_count(stored_slots), all_differ)

    def note(self, slots: Slots | Integers, slots_in_all: int) -> None:
        missing = page_count(slots_in_all) - len(self._dirty)
        if missing > 0:
            self._dirty = np.append(self._dirty, np.ones(missing, bool))
        if not self._dirty.all():
            self._dirty[slots >> SLOT_BITS] = True

    def take(self) -> list[int]:
        numbers: list[int] = np.flatnonzero(self._dirty).tolist()
        self._dirty[:] = False
        return numbers


class Snapshot:
    """The pages that had changed at one moment, made one at a time while the engine goes on.

    The engine calls `preserve` before it changes anything. That copies what is small, once, and of
    the models only those that are about to change.
    """

    def __init__(
        self,
        numbers: Iterable[int],
        others: Iterable[tuple[int, object]],
        catalog: Catalog,
        alerts: AlertBuilder,
        journal: Journal,
    ) -> None:
        self.others = others
        """The header and the stages' pages. Use them up before the next batch."""
        self.pending = dict.fromkeys(numbers)
        self.preserved = 0
        """The bytes of models that were copied for pending pages."""
        self.is_void = False
        self.note_stored = partial(journal.forget, journal.readings, journal.done)
        self._catalog = catalog
        self._incidents = defaultdict(list)
        for key in sorted(alerts.open):
            self._incidents[key[0] >> SLOT_BITS].append(copy(alerts.open[key]))
        self._exposed: NDArray[np.bool_] | None = None
        """For each slot, whether the engine has the only copy of a model that is yet to be read."""
        self._copies: dict[int, list[tuple[str, Integers, Records]]] = defaultdict(list)
        self._dumps: dict[tuple[int, str], bytes] = {}
        self._extras: dict[int, dict[str, bytes]] = {}

    def preserve(self, slots: Slots | Integers | None = None) -> None:
        if not self.pending:
            return
        exposed = self._freeze() if self._exposed is None else self._exposed
        if slots is None:
            return
        known = slots[slots < len(exposed)]
        changing = np.unique(known[exposed[known]]).astype(np.int64)
        exposed[changing] = False
        for scorer, own in self._catalog.by_scorer(changing):
            for part in np.split(own, np.flatnonzero(np.diff(own >> SLOT_BITS)) + 1):
                models = as_bytes(scorer.table.records)[self._catalog.series["model"][part]]
                self._copies[part.item(0) >> SLOT_BITS].append((scorer.name, part, models))
                self.preserved += models.nbytes

    def cancel(self) -> None:
        """For a change to every page, which the next snapshot will therefore hold."""
        if self.pending:
            self.pending, self._copies, self._dumps, self.is_void = {}, {}, {}, True

    def pop(self) -> tuple[int, Page, dict[str, int]]:
        """A page with its number, and for detectors whose models are a table, its rows."""
        number = next(iter(self._copies or self.pending))
        del self.pending[number]
        catalog, (start, stop) = self._catalog, self._span(number)
        described, by_scorer = catalog.identities.spelt_out, list(self._by_scorer(number))
        copies, saved = self._copies.pop(number, []), catalog.saved
        self.preserved -= sum(models.nbytes for *_, models in copies)
        if self._exposed is not None:
            self._exposed[start:stop] = False
        page = Page(
            names=catalog.names[start:stop],
            identities={at: described[at] for at in range(start, stop) if at in described}
            if described
            else {},
            series=as_bytes(catalog.series[start:stop]).tobytes(),
            limits=catalog.limits.dump(catalog.with_limits(np.arange(start, stop))),
            models={
                scorer.name: self._dumps.pop((number, scorer.name), b"")
                or self._dump(scorer, own, copies)
                for scorer, own in by_scorer
            },
            incidents=self._incidents.pop(number, []),
            extras=self._extras.pop(number)
            if number in self._extras
            else self._dump_extras(number),
            forecasts=catalog.forecasts.dump(np.arange(start, stop)) if catalog.forecasts else b"",
            saved={at: saved[at] for at in range(start, stop) if at in saved} if saved else {},
            stops=catalog.stops.dump(catalog.series, np.arange(start, stop)),
        )
        return number, page, {each.name: len(own) for each, own in by_scorer if _is_table(each)}

    def _freeze(self) -> NDArray[np.bool_]:
        catalog = self._catalog = copy(self._catalog)
        catalog.table, catalog.limits = _copied(catalog.table), _copied(catalog.limits)
        catalog.stops = catalog.stops.copy(catalog.series)
        catalog.names, catalog.identities = copy(catalog.names), copy(catalog.identities)
        catalog.forecasts, catalog.saved = copy(catalog.forecasts), dict(catalog.saved)
        catalog.identities.spelt_out = dict(catalog.identities.spelt_out)
        exposed = self._exposed = np.zeros(catalog.table.size, bool)
        for number in self.pending:
            exposed[slice(*self._span(number))] = True
        has_extras = any(scorer.has_extras for scorer in catalog.scorers.values())
        self._extras = {at: self._dump_extras(at) if has_extras else {} for at in self.pending}
        exposed &= catalog.series["in_use"][: len(exposed)]
        for number in () if all(map(_is_table, catalog.scorers.values())) else self.pending:
            for scorer, own in self._by_scorer(number):
                if not _is_table(scorer):
                    self._dumps[number, scorer.name] = self._dump(scorer, own, [])
                    exposed[own] = False
        return exposed

    def _span(self, number: int) -> tuple[int, int]:
        return number << SLOT_BITS, min((number + 1) << SLOT_BITS, self._catalog.table.size)

    def _by_scorer(self, number: int) -> Iterator[tuple[Scorer, Integers]]:
        start, stop = self._span(number)
        in_use = self._catalog.series["in_use"][start:stop]
        return self._catalog.by_scorer(start + np.flatnonzero(in_use))

    def _dump_extras(self, number: int) -> dict[str, bytes]:
        places = self._catalog.series["model"]
        return {
            scorer.name: extras
            for scorer, own in self._by_scorer(number)
            if (extras := scorer.dump_extras(places[own].astype(np.int64)))
        }

    def _dump(
        self, scorer: Scorer, slots: Integers, copies: list[tuple[str, Integers, Records]]
    ) -> bytes:
        places = self._catalog.series["model"][slots].astype(np.int64)
        if not (own := [each for each in copies if each[0] == scorer.name]):
            return scorer.dump(places)
        table = as_bytes(scorer.table.records)[places]
        for _, copied, models in own:
            table[slots.searchsorted(copied)] = models
        return bytes(table.data)


def _is_table(scorer: Scorer) -> bool:
    """Whether a model is one record, which only the readings of its own series change."""
    return type(scorer).dump is Scorer.dump and not scorer.multivariate


def _copied(table: Table) -> Table:
    other = copy(table)
    other.records = as_bytes(table.records).copy().ravel().view(table.records.dtype)
    return other


def read_page(page: Page, catalog: Catalog, alerts: AlertBuilder) -> None:
    """Add the next page to a catalog that has its profiles and all earlier pages."""
    slots = len(catalog.names) + np.arange(len(page.names))
    catalog.names.put(slots, page.names)
    catalog.identities.spelt_out |= page.identities
    catalog.table.load(slots, page.series)
    if page.limits:
        catalog.limits.extend_to(catalog.table.size)
        catalog.limits.load(slots, page.limits)
    catalog.forecasts.load(page.forecasts)
    catalog.stops.load(catalog.series, slots, page.stops)
    catalog.saved |= page.saved
    for scorer, own in catalog.by_scorer(slots[catalog.series["in_use"][slots]]):
        extras = page.extras.get(scorer.name, b"")
        catalog.load_models(scorer, own, page.models[scorer.name], extras)
    alerts.open |= {(opened.slot, opened.kind): opened for opened in page.incidents}
