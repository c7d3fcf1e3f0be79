"""One peer of an Alertmanager cluster as a target."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import takewhile

import msgspec

from monitor.clients.http import Endpoint
from monitor.config import Settings
from monitor.core.alert import Alert
from monitor.core.errors import PermanentError, RetryableError
from monitor.delivery.outbox import Message
from monitor.delivery.sinks.alertmanager.notifications import (
    GIVE_UP_AFTER,
    Key,
    Notification,
    Notifications,
    postable,
)
from monitor.delivery.sinks.base import Sink
from monitor.delivery.staleness import decode_alert

PER_REQUEST = 256
PROBE_EVERY = 30.0
"""An idle peer is sent an empty list this often, so that its death shows before a page is due."""

log = logging.getLogger(__name__)


@dataclass
class _Cluster:
    """What the peers share, so that one which comes back does not fire what others resolved."""

    first_shown: dict[Key, tuple[str, float]] = field(default_factory=dict)
    last_taken: bytes = b""
    """The latest message that any of them has."""


@cache
def _cluster(*peers: str) -> _Cluster:
    return _Cluster()


class AlertmanagerSink(Sink):
    batch_size = 10_000
    interval = 1.0

    def __init__(self, url: str, settings: Settings) -> None:
        self._endpoint = Endpoint(url)
        self._links = settings.paging.graph_url, settings.paging.page_url
        self.name = f"Alertmanager at {self._endpoint.name}"
        self._cluster = _cluster(*settings.paging.peers)
        self._table = Notifications(settings.paging.shortest_page, self._cluster.first_shown)
        self._answered, self._sent = -math.inf, 0

    def remind(self, open_alerts: list[Alert] | None) -> None:
        if open_alerts is None:
            self._table.clear()
        for alert in open_alerts or ():
            self._table.add(alert, time.time())

    def send(self, messages: Sequence[Message]) -> None:
        now = time.time()
        for message in messages:
            self._table.add(decode_alert(message.payload), now, message.final, message.queued)
        due = self._table.due(now)
        try:
            for start in range(0, len(due), PER_REQUEST):
                self._post(due[start : start + PER_REQUEST])
            if time.monotonic() - self._answered >= PROBE_EVERY:
                self._post([])
        except RetryableError as error:
            # The table has these. Left in the outbox, one that another peer took would page again
            # after a restart.
            old = len(list(takewhile(partial(self._is_past, now), messages)))
            taken = (n for n, m in enumerate(messages, 1) if m.payload == self._cluster.last_taken)
            error.handled = max(old, next(taken, 0))
            self._answered = -math.inf
            raise
        if messages:
            self._cluster.last_taken = messages[-1].payload
        if self._table.is_full:
            self.problem = f"{self.name} has the most pages that are kept, and others must wait"

    def counts(self) -> dict[str, int]:
        return {"sent": self._sent, "dropped": self._table.dropped}

    def _is_past(self, now: float, message: Message) -> bool:
        """An old incident that has yet to page stays in the outbox, or a restart would lose it."""
        is_old = now - message.queued > GIVE_UP_AFTER
        return is_old and not self._table.is_unshown(decode_alert(message.payload))

    def _post(self, batch: list[Notification], with_link: bool = True) -> None:
        links = self._links if with_link else (None, None)
        body = msgspec.json.encode([postable(each, time.time(), *links) for each in batch])
        try:
            self._endpoint.request("/api/v2/alerts", body)
        except PermanentError as error:
            if not batch:
                raise RetryableError(str(error)) from None
            if len(batch) > 1:
                # A refusal may be for one page, or for the request's size, and must cost no other.
                self._post(batch[: len(batch) // 2])
                self._post(batch[len(batch) // 2 :])
                return
            if any(links):
                log.warning("%s refused a page; trying it without its link", self.name)
                self._post(batch, with_link=False)
                return
            self._table.sent(batch, time.time(), accepted=False)
            self.problem = f"{self.name} refused a page: {error}"
            log.warning("%s", self.problem)
        else:
            self._table.sent(batch, time.time())
            self._sent, self.problem = self._sent + len(batch), None
        self._answered = time.monotonic()
