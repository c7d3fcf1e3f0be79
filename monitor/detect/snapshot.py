"""An engine's state as numbered pages, so that a backend stores only what changed.

Page -1 is the header, and page n holds the series in slots 256 n to 256 n + 255. The stages' pages
are numbered from -2 down. A change to what they hold needs a step in `state.migrations.PAGES`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec
import numpy as np

from monitor.config.policy import Profile
from monitor.core.batch import Identity, Integers
from monitor.core.names import Slots
from monitor.core.table import as_bytes
from monitor.detect.incidents.alerts import AlertBuilder, Opened
from monitor.detect.series.catalog import Catalog
from monitor.detect.series.identities import Recipe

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


class Page(msgspec.Struct):
    names: list[str]
    identities: dict[int, Identity]
    series: bytes
    limits: bytes
    models: dict[str, bytes]
    incidents: list[Opened]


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


def write_pages(
    numbers: Iterable[int], catalog: Catalog, alerts: AlertBuilder
) -> Iterator[tuple[int, Page]]:
    incidents = defaultdict(list)
    for key in sorted(alerts.open):
        incidents[key[0] >> SLOT_BITS].append(alerts.open[key])
    return ((number, _page(number, catalog, incidents[number])) for number in numbers)


def _page(number: int, catalog: Catalog, incidents: list[Opened]) -> Page:
    start = number << SLOT_BITS
    stop = min(start + (1 << SLOT_BITS), catalog.table.size)
    series = catalog.series[start:stop]
    slots = start + np.flatnonzero(series["in_use"])
    described = catalog.identities.spelt_out
    return Page(
        names=catalog.names[start:stop],
        identities={at: described[at] for at in range(start, stop) if at in described}
        if described
        else {},
        series=as_bytes(series).tobytes(),
        limits=catalog.limits.dump(catalog.with_limits(np.arange(start, stop))),
        models={
            scorer.name: scorer.dump(catalog.series["model"][own].astype(np.int64))
            for scorer, own in catalog.by_scorer(slots)
        },
        incidents=incidents,
    )


def read_page(page: Page, catalog: Catalog, alerts: AlertBuilder) -> None:
    """Add the next page to a catalog that has its profiles and all earlier pages."""
    slots = len(catalog.names) + np.arange(len(page.names))
    catalog.names.put(slots, page.names)
    catalog.identities.spelt_out |= page.identities
    catalog.table.load(slots, page.series)
    if page.limits:
        catalog.limits.extend_to(catalog.table.size)
        catalog.limits.load(slots, page.limits)
    for scorer, own in catalog.by_scorer(slots[catalog.series["in_use"][slots]]):
        catalog.series["model"][own] = scorer.load(len(own), page.models[scorer.name])
    alerts.open |= {(opened.slot, opened.kind): opened for opened in page.incidents}
