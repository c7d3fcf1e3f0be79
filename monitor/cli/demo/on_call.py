"""The demo's stand-in for the person on call, who marks a harmless blip as a false alarm."""

import logging
from concurrent.futures import ThreadPoolExecutor

from monitor.cli.demo import plant
from monitor.core.alert import Alert, event_time
from monitor.core.batch import Reject
from monitor.detect.outcome import Outcome
from monitor.detect.view import EngineView
from monitor.history import History
from monitor.pipeline.listener import Listener

log = logging.getLogger(__name__)


class OnCall(Listener):
    def __init__(self, origin: float, page: str | None) -> None:
        self._origin, self._page = origin, page
        self._history: History | None = None
        self._paged: list[str] = []
        self._reached = 0.0
        self._is_judged = False
        self._judging = ThreadPoolExecutor(1, "verdict")  # A listener must not block.

    def opened(self, history: History) -> None:
        self._history = history

    def scored(self, engine: EngineView, outcome: Outcome, seconds: float) -> None:
        self._reached = (outcome.batch.time - self._origin).max(initial=self._reached)

    def committed(self, alerts: list[Alert], rejects: list[Reject], seconds: float) -> None:
        for alert in alerts:
            if alert.status == "firing":
                if self._page:
                    log.info("See why %s fired: %s#incident=%s", alert.series, self._page, alert.id)
                if plant.is_blip(alert.series, event_time(alert) - self._origin):
                    self._paged.append(alert.id)
            elif self._paged[:1] == [alert.id] and alert.reason == "recovered":
                self._judging.submit(self._judge, alert)

    def close(self) -> None:
        self._judging.shutdown()

    def summary(self) -> list[str]:
        if not self._is_judged:
            return []
        cycles = [(self._reached - blip.start) // plant.CYCLE + 1 for blip in plant.BLIPS]
        return [
            f"Harmless blips on {plant.BLIPS[0].series}, the first marked as a false alarm: "
            f"{len(self._paged)} of {sum(cycles):.0f} paged"
        ]

    def _judge(self, alert: Alert) -> None:
        if self._history and self._history.incident(alert.id).verdict is None:
            self._history.judge(alert.id, is_real=False)
            self._is_judged = True
            log.info(
                "The blip on %s was harmless, so the demo marks it as a false alarm, as you could "
                "on the page. Its like will not page again",
                alert.series,
            )
