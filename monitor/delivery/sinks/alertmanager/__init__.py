"""Paging through Alertmanager. The loop decides what is due, and a thread for each peer sends it.

A stalled loop therefore resends nothing, and cannot keep firing what another worker has resolved.
"""

import logging
import math
import time
from weakref import WeakSet

from monitor.clients.http import Endpoint
from monitor.config import Settings
from monitor.core.alert import Alert
from monitor.core.batch import Batch, Reject
from monitor.delivery.sinks.alertmanager.notifications import MAX_PAGES, Key, Moment, Pages
from monitor.delivery.sinks.alertmanager.peer import Peer, PeerHealth
from monitor.delivery.staleness import Pace, is_exceedance
from monitor.detect.engine import Engine, Outcome
from monitor.pipeline.listener import Listener
from monitor.state.backend import Status
from monitor.state.shards import Shards

REVIEW_EVERY = 0.5
WORK_PER_REVIEW = 20
"""With many incidents open, the loop works this many times as long as the last review took."""
LAST_FLUSH = 5.0

log = logging.getLogger(__name__)


class AlertmanagerPager(Listener):
    def __init__(self, settings: Settings) -> None:
        self._pages = Pages(settings.paging)
        self._every_exceedance = settings.detection.every_exceedance
        self._pace = Pace()
        self._engines: WeakSet[Engine] = WeakSet()
        self._engine_count = 0
        self._lost_a_shard = self._news = self._caught_up = False
        self._reviewed = self._rested = -math.inf
        self._peers: list[Peer] = []
        for number, url in enumerate(settings.paging.peers, 1):
            endpoint = Endpoint(url)
            taken = any(peer.name == endpoint.name for peer in self._peers)
            name = f"{endpoint.name} ({number})" if taken else endpoint.name
            self._peers.append(Peer(endpoint, name, settings.paging.graph_url))
            self._peers[-1].start()

    def peers(self) -> list[PeerHealth]:
        """Safe on any thread, as are `problems` and `dropped`."""
        return [peer.health() for peer in self._peers]

    def problems(self) -> list[str]:
        problems = [peer.problem for peer in self.peers() if peer.problem]
        if self._pages.is_full:
            problems.append(f"{MAX_PAGES:,} incidents are being paged, and further ones must wait")
        return problems

    @property
    def dropped(self) -> int:
        return self._pages.dropped

    def scored(self, engine: Engine, batch: Batch, outcome: Outcome, seconds: float) -> None:
        self._every_exceedance = engine.catalog.policy.detection.every_exceedance
        if engine not in self._engines:
            self._pace.fall_behind()
        self._pace.heard(batch)

    def committed(self, alerts: list[Alert], rejects: list[Reject], seconds: float) -> None:
        now, live = _now(), self._pace.is_live()
        for alert in alerts:
            if alert.status == "resolved":
                self._pages.resolve(alert, now)
            else:
                self._pages.fire(alert, now, live, is_exceedance(alert, self._every_exceedance))
        self._news |= bool(alerts)

    def turned(self, shards: Shards, status: Status, settled: bool) -> None:
        engines = list(shards.engines.values())
        self._follow(engines)
        self._caught_up = settled and status.ready and (status.caught_up or status.finished)
        self._pace.note(self._caught_up)
        now = _now()
        wanted = self._news or now.steady - self._reviewed >= REVIEW_EVERY
        # Until the engines' alerts are committed, what they hold open may yet be taken back.
        if settled and (status.finished or (wanted and now.steady >= self._rested)):
            self._review(engines, status.ready, now)
            self._reviewed, self._news = time.monotonic(), False
            self._rested = self._reviewed + WORK_PER_REVIEW * (self._reviewed - now.steady)

    def close(self) -> None:
        """Send what is due. Stopping resolves nothing: pages last until their lease runs out."""
        self._send_due(_now())
        deadline = time.monotonic() + LAST_FLUSH
        for peer in self._peers:
            peer.finish()
        for peer in self._peers:
            peer.join(max(deadline - time.monotonic(), 0))
            if waiting := peer.health().waiting:
                log.warning("Stopped with %d pages unsent to %s", waiting, peer.name)

    def _follow(self, engines: list[Engine]) -> None:
        kept = sum(engine in self._engines for engine in engines)
        if kept == len(engines) == self._engine_count:
            return
        if kept < len(engines):
            self._pace.fall_behind()
        self._lost_a_shard |= kept < self._engine_count
        self._engines, self._engine_count, self._news = WeakSet(engines), len(engines), True

    def _review(self, engines: list[Engine], ready: bool, now: Moment) -> None:
        open_alerts = [alert for engine in engines for alert in engine.open_alerts()]
        self._withdraw(self._pages.release({alert.id for alert in open_alerts}))
        if self._lost_a_shard:
            ours = {name for engine in engines for name in engine.names}
            self._withdraw(self._pages.disown(ours.__contains__))
            self._lost_a_shard = False
        if ready:
            self._pages.adopt(open_alerts, now)
        self._send_due(now)

    def _withdraw(self, keys: list[Key]) -> None:
        for peer in self._peers:
            peer.withdraw(keys)

    def _send_due(self, now: Moment) -> None:
        if due := self._pages.due(now, self._caught_up, self._pace.newest):
            for peer in self._peers:
                peer.offer(due)


def _now() -> Moment:
    return Moment(time.monotonic(), time.time())
