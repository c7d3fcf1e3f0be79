"""Sending pages to one Alertmanager, on a thread of its own."""

import logging
import threading
import time
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import NamedTuple

import msgspec

from monitor.clients.http import Endpoint
from monitor.delivery.base import PermanentError, RetryableError
from monitor.delivery.dispatcher import FIRST_BACKOFF, LAST_BACKOFF
from monitor.delivery.sinks.alertmanager.notifications import MAX_PAGES, Key, Page
from monitor.delivery.sinks.alertmanager.payload import postable

BATCH_SIZE = 256
PROBE_EVERY = 30.0
"""An idle peer is sent an empty list this often, so that its death shows before a page is due."""

log = logging.getLogger(__name__)


class PeerHealth(NamedTuple):
    name: str
    problem: str | None
    sent: int
    failures: int
    """Requests that failed."""
    refused: int
    """Pages that it would not take, or that there was no room to keep for it."""
    waiting: int


class Peer(threading.Thread):
    """Keeps only the latest word on each page, so an outage builds no queue of resends."""

    def __init__(self, endpoint: Endpoint, name: str, graph_url: str | None) -> None:
        super().__init__(name=name, daemon=True)
        self._endpoint, self._graph_url = endpoint, graph_url
        self._waiting: dict[Key, Page] = {}
        self._sending: dict[Key, Page] = {}
        self._changed = threading.Condition()
        self._closing = threading.Event()
        self._problem: str | None = None
        self._sent = self._failures = self._refused = 0

    def offer(self, pages: Mapping[Key, Page]) -> None:
        with self._changed:
            self._waiting |= pages
            excess = max(len(self._waiting) - MAX_PAGES, 0)
            self.withdraw(list(islice(self._waiting, excess)))
            self._refused += excess
            self._changed.notify()

    def withdraw(self, keys: Iterable[Key]) -> None:
        with self._changed:
            for key in keys:
                self._waiting.pop(key, None)
                self._sending.pop(key, None)

    def finish(self) -> None:
        """Have the thread try once more to send what waits, and end."""
        with self._changed:
            self._closing.set()
            self._changed.notify()

    def health(self) -> PeerHealth:
        with self._changed:
            waiting = len(self._waiting) + len(self._sending)
        counts = (self._sent, self._failures, self._refused, waiting)
        return PeerHealth(self.name, self._problem, *counts)

    def run(self) -> None:
        backoff, patience = FIRST_BACKOFF, 0.0
        while True:
            last_try = self._closing.is_set()
            pages = self._take(patience)
            if self._closing.is_set() and not pages:
                return
            try:
                self._post(pages)
                backoff, patience = FIRST_BACKOFF, PROBE_EVERY
            except RetryableError as error:
                self._fail(f"cannot page through Alertmanager at {self.name}: {error}")
                self._put_back()
                if last_try:
                    return
                self._closing.wait(backoff)
                backoff, patience = min(2 * backoff, LAST_BACKOFF), 0.0

    def _take(self, patience: float) -> list[Page]:
        with self._changed:
            self._sending = {}
            self._changed.wait_for(lambda: self._waiting or self._closing.is_set(), patience)
            keys = list(islice(self._waiting, BATCH_SIZE))
            self._sending = {key: self._waiting.pop(key) for key in keys}
            return list(self._sending.values())

    def _put_back(self) -> None:
        with self._changed:
            self._waiting, self._sending = self._sending | self._waiting, {}

    def _post(self, pages: list[Page]) -> None:
        now = time.time()
        body = msgspec.json.encode([postable(page, now, self._graph_url) for page in pages])
        try:
            self._endpoint.request("/api/v2/alerts", body)
        except PermanentError as error:
            if not pages:
                raise RetryableError(str(error)) from None
            self._narrow_down(pages, error)
            return
        for page in pages:
            page.accepted = min(page.accepted, time.monotonic())
        self._sent += len(pages)
        if self._problem:
            log.info("Paging through Alertmanager at %s again", self.name)
        self._problem = None

    def _narrow_down(self, pages: list[Page], error: PermanentError) -> None:
        """A refusal may be for one page, or for the request's size, and must cost no other."""
        if len(pages) == 1:
            self._refused += 1
            self._fail(f"Alertmanager at {self.name} refused a page: {error}")
        else:
            self._post(pages[: len(pages) // 2])
            self._post(pages[len(pages) // 2 :])

    def _fail(self, problem: str) -> None:
        self._failures += 1
        if problem != self._problem:
            log.warning("%s", problem)
        self._problem = problem
