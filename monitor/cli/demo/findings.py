"""Comparing the alerts that fired with the faults that were planted."""

from collections import Counter
from collections.abc import Iterator

from monitor.cli.demo import plant
from monitor.cli.demo.plant import Fault
from monitor.core.alert import Alert, event_time
from monitor.core.batch import Reject
from monitor.detect.outcome import Outcome
from monitor.detect.view import EngineView
from monitor.pipeline.listener import Listener

_TIME_TO_SHOW = {"spike": 0.0, "shift": 2.0, "stuck": 20.0, "silent": 65.0}
"""A fault younger than this has not been missed, since there is too little of it to judge."""


class Findings(Listener):
    def __init__(self, origin: float) -> None:
        self._origin = origin
        self._reached = 0.0
        self._found: dict[Fault, set[float]] = {fault: set() for fault in plant.FAULTS}
        """The cycles in which each fault raised an alert."""
        self._unplanted: Counter[str] = Counter()

    def scored(self, engine: EngineView, outcome: Outcome, seconds: float) -> None:
        self._reached = (outcome.batch.time - self._origin).max(initial=self._reached)

    def committed(self, alerts: list[Alert], rejects: list[Reject], seconds: float) -> None:
        for alert in alerts:
            if alert.status == "firing":
                self._note(alert)

    def summary(self) -> Iterator[str]:
        for fault, cycles in self._found.items():
            verdict = _verdict(fault, cycles, self._reached)
            yield f"Planted {fault.kind} on {fault.series}: {verdict}"
        others = ", ".join(f"{name} {count}" for name, count in self._unplanted.most_common())
        yield f"Alerts with no planted fault behind them: {others or 'none'}"

    def _note(self, alert: Alert) -> None:
        moment = event_time(alert) - self._origin
        if alert.kind == "silent":
            moment += plant.STEP  # Its time is that of the last reading before the silence.
        for fault, cycles in self._found.items():
            if fault.series == alert.series and fault.is_active(moment):
                cycles.add((moment - fault.start) // plant.CYCLE)
                return
        if not plant.is_blip(alert.series, moment):
            self._unplanted[alert.series] += 1


def _verdict(fault: Fault, cycles: set[float], reached: float) -> str:
    last_due = (reached - fault.start - _TIME_TO_SHOW[fault.kind]) // plant.CYCLE
    chances = int(max([last_due, *cycles])) + 1
    if chances > 1:
        return f"found {len(cycles)} of {chances} times"
    if chances == 1:
        return "found" if cycles else "MISSED"
    return "the demo ended before it could show"
