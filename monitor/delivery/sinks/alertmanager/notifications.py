"""Which incidents Alertmanager should show, and when to tell it. No I/O and no clock."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from monitor.config.paging import PagingSettings
from monitor.core.alert import Alert
from monitor.delivery.dispatcher import MAX_HOLD
from monitor.delivery.staleness import event_time, is_history

RESEND_EVERY = 30.0
RESEND_RESOLVED_FOR = 300.0
GIVE_UP_AFTER = 3600.0
"""Seconds for which an incident that is over waits for any peer to take its page."""
MAX_PAGES = 100_000

Key = tuple[str, str, frozenset[tuple[str, str]]]
"""What Alertmanager knows an alert by, so incidents in a row on one series share it."""


class Moment(NamedTuple):
    steady: float
    """For timers."""
    wall: float
    """For what is sent, and for comparing with readings."""


@dataclass(slots=True)
class Page:
    alert: Alert
    end: Alert | None
    """The alert that ended the incident. The page may go on firing for a while."""
    raised: Moment
    accepted: float = math.inf
    """When a peer first took it. Set by that peer's thread."""
    resolved: Moment | None = None
    sent: float = -math.inf
    moved: bool = False
    """Another worker has the series now, and may be firing the same labels."""


@dataclass(slots=True)
class _Held:
    alert: Alert
    end: Alert | None
    since: float
    first_time: float
    live: bool
    inherited: bool = False
    """It opened before a restart or a rebalance, so it has probably paged."""


def key_of(alert: Alert) -> Key:
    return alert.series, alert.kind, frozenset(alert.labels.items())


class Pages:
    """An incident is held until it is known not to be history. Then it fires, and then resolves."""

    def __init__(self, settings: PagingSettings) -> None:
        self._settings = settings
        self._held: dict[Key, _Held] = {}
        self._pages: dict[Key, Page] = {}
        self.dropped = 0

    @property
    def is_full(self) -> bool:
        return len(self._held) + len(self._pages) >= MAX_PAGES

    def fire(self, alert: Alert, now: Moment, live: bool, over: bool = False) -> None:
        key, time = key_of(alert), event_time(alert)
        if self.is_full and key not in self._held and key not in self._pages:
            self.dropped += 1
            return
        held = _Held(alert, alert if over else None, now.steady, time, live)
        if earlier := self._held.get(key):
            held.inherited = earlier.inherited
            # A flapping series must not start its wait afresh each time.
            if not time - earlier.first_time > self._settings.stale_after:
                held.since, held.first_time = earlier.since, earlier.first_time
        self._held[key] = held

    def resolve(self, alert: Alert, now: Moment) -> None:
        key = key_of(alert)
        if entry := self._held.get(key) or self._pages.get(key):
            if entry.alert.id == alert.id:
                entry.end = alert
        elif not self.is_full:
            self._pages[key] = Page(alert, alert, raised=now, resolved=now)

    def adopt(self, open_alerts: Iterable[Alert], now: Moment) -> None:
        """Take on the open incidents that were never announced to this process."""
        for alert in open_alerts:
            if self.is_full:
                return
            key = key_of(alert)
            entry = self._held.get(key) or self._pages.get(key)
            if entry is None or entry.alert.id != alert.id:
                self._held[key] = _Held(alert, None, now.steady, event_time(alert), False, True)

    def release(self, open_ids: set[str]) -> list[Key]:
        """Forget, without resolving them, incidents that have not ended but are no longer ours."""
        for key in _gone(self._held, open_ids):
            del self._held[key]
        for key in (gone := _gone(self._pages, open_ids)):
            del self._pages[key]
        return gone

    def disown(self, is_ours: Callable[[str], bool]) -> list[Key]:
        """Stop resolving the ended pages of series that moved, lest we end a newer incident."""
        moved = [key for key, page in self._pages.items() if page.end and not is_ours(key[0])]
        for key in moved:
            self._pages[key].moved = True
        return [key for key in moved if self._pages[key].resolved]

    def due(self, now: Moment, caught_up: bool, newest: float) -> dict[Key, Page]:
        """Move everything on, and return what must be sent. `newest` is the last reading's time."""
        for key, held in list(self._held.items()):
            self._decide(key, held, now, caught_up, newest)
        due = {}
        for key, page in list(self._pages.items()):
            if self._is_done(page, now):
                del self._pages[key]
                continue
            shown_for = now.steady - page.accepted
            if page.end and not page.resolved and shown_for >= self._settings.shortest_page:
                page.resolved, page.sent = now, -math.inf
            if now.steady - page.sent >= RESEND_EVERY:
                due[key], page.sent = page, now.steady
        return due

    def _decide(self, key: Key, held: _Held, now: Moment, caught_up: bool, newest: float) -> None:
        time, stale_after = event_time(held.end or held.alert), self._settings.stale_after
        fresh = not held.inherited and not is_history(time, stale_after, now.wall, None)
        if not (fresh or caught_up or now.steady - held.since >= MAX_HOLD):
            return
        del self._held[key]
        # After a whole wait without catching up, the readings' own clock shows if we keep pace.
        present = newest if held.live or not caught_up else None
        shown = self._pages.get(key)
        if not (held.end and is_history(time, stale_after, now.wall, present)):
            raised = shown.raised if shown and not shown.resolved else now
            self._pages[key] = Page(held.alert, held.end, raised)
        elif held.inherited and not shown:
            self._pages[key] = Page(held.alert, held.end, raised=now, resolved=now)

    def _is_done(self, page: Page, now: Moment) -> bool:
        if page.resolved:
            return page.moved or now.steady - page.resolved.steady > RESEND_RESOLVED_FOR
        if math.isfinite(page.accepted):
            return page.moved
        lost = page.end is not None and now.steady - page.raised.steady > GIVE_UP_AFTER
        self.dropped += lost
        return lost


def _gone(entries: dict[Key, _Held] | dict[Key, Page], open_ids: set[str]) -> list[Key]:
    return [key for key, each in entries.items() if not each.end and each.alert.id not in open_ids]
