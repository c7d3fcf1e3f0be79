"""What an Alertmanager should show, when to tell it, and in what form. No I/O and no clock."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from monitor.core.alert import Alert
from monitor.core.labels import with_safe_labels

LEASE = 600.0
"""Seconds for which a page goes on firing without word from us, as during a restart."""
RESEND_EVERY = 30.0
RESEND_RESOLVED_FOR = 300.0
GIVE_UP_AFTER = 3600.0
"""Seconds for which an incident that is over waits for any peer to take its page."""
REVIEW_EVERY = 1.0
MOST_KEPT = 100_000

Key = tuple[str, str, str | None, frozenset[tuple[str, str]]]
"""What Alertmanager knows an alert by, so incidents in a row on one series share it."""
_DETAILS = ("id", "since", "value", "expected", "low", "high", "score", "threshold")
_END_DETAILS = ("reason", "duration", "peak", "peak_score")


@dataclass(slots=True)
class Notification:
    key: Key
    alert: Alert
    started: float
    end: Alert | None = None
    """The alert that ended the incident. The notification may go on firing for a while."""
    heard: float = 0.0
    """When the incident was last known to be open, or when it ended."""
    resolved: float | None = None
    sent: float = -math.inf


class Notifications:
    """The latest word on each series. `first_shown` has its incident, and when a peer took it."""

    def __init__(self, shortest: float, first_shown: dict[Key, tuple[str, float]]) -> None:
        self.dropped = 0
        self._shortest, self._first_shown = shortest, first_shown
        self._all: dict[Key, Notification] = {}
        self._due: dict[Key, Notification] = {}
        self._reviewed = -math.inf

    @property
    def is_full(self) -> bool:
        return len(self._all) >= MOST_KEPT

    def add(self, alert: Alert, now: float, final: bool = False, queued: float = 0.0) -> None:
        """Safe to repeat, as a retry does."""
        key = _key(alert)
        known, is_firing = self._all.get(key), alert.status == "firing"
        if not known and self.is_full:
            self.dropped += is_firing and queued > 0
            return
        if not known or (is_firing and known.alert.id != alert.id):
            started = known.started if known and not known.resolved else now
            known = self._all[key] = Notification(key, alert, started, heard=now)
            if not is_firing:  # It fired before a restart.
                self._note_shown(known, -math.inf)
        if known.alert.id == alert.id:
            self._due[key] = known
            if final or not is_firing:
                known.end, known.heard = alert, queued or now
            elif not known.end:
                known.heard = now

    def is_unshown(self, alert: Alert) -> bool:
        """Whether its incident still waits for any peer to take its page."""
        known = self._all.get(_key(alert))
        return bool(known and known.alert.id == alert.id and self._shown(known) == math.inf)

    def due(self, now: float) -> list[Notification]:
        if not 0 <= now - self._reviewed < REVIEW_EVERY:
            self._review(now)
        for each in self._due.values():
            if self._should_resolve(each, now):
                each.resolved = now
        return list(self._due.values())

    def sent(self, batch: list[Notification], now: float, accepted: bool = True) -> None:
        self.dropped += 0 if accepted else len(batch)
        for each in batch:
            each.sent = now
            del self._due[each.key]
            if accepted:
                self._note_shown(each, now)

    def clear(self) -> None:
        """Resolve nothing more, lest we end an incident that another worker has fired since."""
        self._all, self._due = {}, {}

    def _review(self, now: float) -> None:
        self._reviewed = now
        for key, each in list(self._all.items()):
            if self._is_done(each, now):
                del self._all[key]
                self._due.pop(key, None)
            elif self._should_resolve(each, now) or (each.end and now - each.sent >= RESEND_EVERY):
                self._due[key] = each
        for key, (_, shown) in list(self._first_shown.items()):
            if now - shown > 2 * GIVE_UP_AFTER and key not in self._all:
                self._first_shown.pop(key, None)

    def _shown(self, each: Notification) -> float:
        incident, shown = self._first_shown.get(each.key, ("", 0.0))
        return shown if incident == each.alert.id else math.inf

    def _note_shown(self, each: Notification, now: float) -> None:
        self._first_shown[each.key] = each.alert.id, min(now, self._shown(each))

    def _should_resolve(self, each: Notification, now: float) -> bool:
        return bool(each.end and not each.resolved and now - self._shown(each) >= self._shortest)

    def _is_done(self, each: Notification, now: float) -> bool:
        if each.resolved or not each.end:
            return now - (each.resolved or each.heard) > (
                RESEND_RESOLVED_FOR if each.end else LEASE
            )
        lost = self._shown(each) == math.inf and now - each.heard > GIVE_UP_AFTER
        self.dropped += lost
        return lost


def _key(alert: Alert) -> Key:
    return alert.series, alert.kind, alert.supersedes, frozenset(alert.labels.items())


def postable(
    notification: Notification, now: float, graph_url: str | None, page_url: str | None = None
) -> dict[str, Any]:
    alert, end = notification.alert, notification.end
    annotations = {"summary": alert.summary, **_details(alert, _DETAILS)}
    if end and end.status == "resolved":
        annotations |= {"outcome": end.summary, **_details(end, _END_DETAILS)}
    ends = notification.resolved or now + LEASE
    body = {
        "labels": labels_of(alert),
        "annotations": annotations,
        # Not the reading's time: Alertmanager skips `group_wait` for an alert that began earlier,
        # and the first series behind a dead gateway would be a notification of its own.
        "startsAt": datetime.fromtimestamp(min(notification.started, ends), UTC),
        "endsAt": datetime.fromtimestamp(ends, UTC),
    }
    incident_url = page_url and f"{page_url.strip().partition('#')[0]}#incident={alert.id}"
    if incident_url:
        annotations["incident_url"] = incident_url
    if link := graph_url or incident_url:
        link = re.sub(r"%(?![\da-fA-F]{2})", "%25", link.strip()).replace("{id}", alert.id)
        body["generatorURL"] = link.replace("{series}", quote(alert.series, safe=""))
    return body


def labels_of(alert: Alert) -> dict[str, str]:
    """The alert's labels under names that every Alertmanager takes. None displaces another."""
    labels = {
        "alertname": f"Series{alert.kind.title()}",
        "series": alert.series,
        "kind": alert.kind,
    }
    if alert.supersedes:
        # Alertmanager notifies again only of an alert whose labels are new.
        labels["supersedes"] = alert.supersedes
    return with_safe_labels(labels, alert.labels)


def _details(alert: Alert, names: tuple[str, ...]) -> dict[str, str]:
    values = {name: getattr(alert, name) for name in names}
    return {
        name: f"{value:.10g}" if isinstance(value, float) else str(value)
        for name, value in values.items()
        if value is not None
    }
