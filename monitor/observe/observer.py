"""Following the loop, for metrics, health checks and the live page."""

import copy
import logging
from collections import Counter, defaultdict, deque
from contextlib import ExitStack
from time import thread_time, time

import numpy as np
from numba.core.event import install_listener

from monitor.config import Settings
from monitor.core.alert import Alert
from monitor.core.batch import Floats, Reject
from monitor.detect.outcome import Outcome
from monitor.detect.view import EngineView
from monitor.history import History
from monitor.observe import scan
from monitor.observe.inspection import Inspector
from monitor.observe.metrics import Metrics
from monitor.observe.routes import Routes
from monitor.observe.server import serving
from monitor.observe.snapshot import Published, Sample, Snapshot, SnapshotSchedule, Totals
from monitor.observe.watchlist import Watchlist
from monitor.pipeline.listener import Listener
from monitor.state.backend import Shards, Status

log = logging.getLogger(__name__)

LISTED_REJECTS = 5
SAMPLES = 120


class Observer(Listener, Published):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.metrics = Metrics(self)
        self._watchlist = Watchlist()
        self._uncommitted: dict[EngineView, Floats] = defaultdict(lambda: np.zeros(scan.COUNTS))
        self._rejects: deque[Reject] = deque(maxlen=LISTED_REJECTS)
        self._samples: deque[Sample] = deque(maxlen=SAMPLES)
        self._reloads: Counter[bool] = Counter()
        self._reload_failure: str | None = None
        self._heard_at = 0.0
        self._schedule = SnapshotSchedule()
        self._cleanup = ExitStack()
        responder = Routes(self, self.metrics)
        self.url = self._cleanup.enter_context(serving(settings.observing, responder))
        if self.url:
            self._cleanup.enter_context(install_listener("numba:compile", self.liveness))

    def opened(self, history: History) -> None:
        self._history = history

    def scored(self, engine: EngineView, outcome: Outcome, seconds: float) -> None:
        self.metrics.batch_seconds.observe(seconds)
        if outcome.accepted:
            self._heard_at = time()
        if outcome.ignored:
            self._uncommitted[engine][scan.IGNORED] += outcome.ignored
        taken = outcome.accepted - outcome.ignored
        if engine.policy.detection.windows and (outcome.accepted or len(outcome.rows)):
            self._uncommitted[engine][scan.READINGS] += taken - len(outcome.rows)
        if len(rows := outcome.rows):
            scan.count(rows, engine.series, engine.profiles, self._uncommitted[engine])
            self._watchlist.record(engine, rows)

    def committed(self, alerts: list[Alert], rejects: list[Reject], seconds: float) -> None:
        self.metrics.commit_seconds.observe(seconds)
        before = self.totals
        firing = [alert for alert in alerts if alert.status == "firing"]
        resolved = [alert for alert in alerts if alert.status == "resolved"]
        self.totals = Totals(
            counts=sum(self._uncommitted.values(), before.counts),
            firing=before.firing + Counter([alert.kind for alert in firing]),
            resolved=before.resolved + Counter([alert.kind for alert in resolved]),
            rejected=before.rejected + Counter([reject.reason for reject in rejects]),
            committed_at=time(),
            rejected_at=time() if rejects else before.rejected_at,
        )
        self._rejects_in_a_row = 0 if self._uncommitted else self._rejects_in_a_row + len(rejects)
        self._uncommitted.clear()
        self._schedule.has_news = True
        self._rejects.extend(rejects[-LISTED_REJECTS:])

    def turned(self, shards: Shards, status: Status, settled: bool) -> None:
        is_first = not self.liveness.has_turned
        shown = self.snapshot.status
        self._schedule.has_news |= (status.caught_up, status.saving) != (
            shown.caught_up,
            shown.saving,
        )
        if is_first or status.ready != shown.ready or (settled and self._schedule.is_due()):
            self._publish(shards, status)
        self.liveness.turn()
        if is_first and self.url:
            # Not sooner, so that an input that cannot be opened is the only thing said.
            log.info("Live page at %s, with /metrics, /healthz and /readyz", self.url)
        while self._asked:
            question, answer = self._asked.popleft()
            try:
                answer.set_result(question(Inspector([*shards.engines.values()], self._watchlist)))
            except Exception as error:  # A fault of the page must not stop the alerts.
                answer.set_exception(error)

    def discarded(self, engine: EngineView) -> None:
        self._uncommitted.pop(engine, None)

    def reloaded(self, failure: str | None) -> None:
        self._reloads[failure is None] += 1
        self._reload_failure = failure
        self._schedule.has_news = True

    def close(self) -> None:
        self._cleanup.close()

    def _publish(self, shards: Shards, status: Status) -> None:
        started, engines = thread_time(), list(shards.engines.values())
        if not self._samples or abs(time() - self._samples[-1].time) >= 1:
            readings, rejected = self.totals.counts.item(scan.READINGS), self.totals.rejected
            self._samples.append(Sample(time(), readings, rejected.total()))
        opened = tuple(alert for engine in engines for alert in engine.open_alerts())
        self.snapshot = Snapshot(
            status=copy.deepcopy(status),
            detector=shards.policy.detector,
            policy=shards.policy,
            names_version=tuple((id(each), each.admitted, len(each)) for each in engines),
            shards=len(engines),
            series=sum(map(len, engines)),
            others=shards.others,
            exported=self._watchlist.refresh(engines),
            open_counts=Counter([alert.kind for alert in opened]),
            open=opened,
            rejects=tuple(self._rejects),
            samples=tuple(self._samples),
            heard_at=self._heard_at,
            reloads=self._reloads.copy(),
            reload_failure=self._reload_failure,
        )
        self._schedule.note(thread_time() - started)
