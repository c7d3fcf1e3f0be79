"""The one rule that tells an incident somebody should be paged for from one that is history.

An alert's age is measured when it is committed, so an outage or a restart makes nothing stale.
"""

import math
import threading
from collections.abc import Callable, Sequence
from time import monotonic, time

import msgspec

from monitor.core.alert import Alert, event_time
from monitor.core.batch import Batch, Reject
from monitor.delivery.outbox import PAGERS, Message, setting_of

LIVE_GRACE = 10.0
"""Seconds for which a monitor may be behind before it counts as catching up."""
MAX_HOLD = 60.0
"""Seconds for which an old incident is held back while the monitor catches up."""
LOOK_AHEAD = 10_000
"""Messages among which the end of an incident is sure to be found."""


class InputClock:
    """Whether input is read as it arrives, and so how old an alert is."""

    def __init__(self) -> None:
        self.caught_up = threading.Event()
        """The outbox has had the alerts of all the input so far."""
        self.newest = math.nan
        """The time of the last reading."""
        self._live_until = -math.inf
        self._heard_live, self._every_exceedance = True, False

    def note(self, caught_up: bool) -> None:
        if caught_up:
            self._live_until = monotonic() + LIVE_GRACE
            self.caught_up.set()
        else:
            self.caught_up.clear()

    def fall_behind(self) -> None:
        """Say that there is a new input, which may begin with a backlog."""
        self._live_until = -math.inf

    def heard(self, batch: Batch, every_exceedance: bool) -> None:
        """Call it before noting whether the batch was the last one waiting."""
        if len(batch):
            self.newest, self._every_exceedance = float(batch.time[-1]), every_exceedance
            self._heard_live = monotonic() < self._live_until

    def is_live(self) -> bool:
        return self._heard_live and monotonic() < self._live_until

    def messages(self, queue: str, alerts: list[Alert], rejects: list[Reject]) -> list[Message]:
        """The messages that a commit adds to a queue."""
        encode = msgspec.json.encode
        if setting_of(queue) == "rejects":
            return [Message(reject.reason, encode(reject)) for reject in rejects]
        if setting_of(queue) not in PAGERS:
            return [Message(alert.series, encode(alert)) for alert in alerts]
        now, newest = time(), self.newest if self.is_live() else None
        return [
            Message(
                alert.series, encode(alert), age(alert, now, newest), now, self._is_final(alert)
            )
            for alert in alerts
        ]

    def _is_final(self, alert: Alert) -> bool:
        return self._every_exceedance and (alert.kind, alert.status) == ("anomaly", "firing")


def age(alert: Alert, now: float, newest: float | None = None) -> float:
    """A live monitor's `newest` reading counts as now too, so that a wrong clock can still page."""
    then = event_time(alert)
    if math.isnan(then):
        return math.inf if newest is None else 0.0
    return abs(now - then) if newest is None else min(abs(now - then), max(0.0, newest - then))


class StaleFilter:
    """Judges one pager's queue, in order."""

    def __init__(self, clock: InputClock, stale_after: float) -> None:
        self.is_holding = False
        """The last `select` stopped at an incident that the unread input may show to be over."""
        self._clock, self._stale_after = clock, stale_after
        self._first_seen: dict[str, float] = {}
        self._verdicts: dict[str, dict[str, bool]] = {}
        """By id and status. They stand through retries, since a failed send may have arrived."""

    def select(self, peek: Callable[[int], Sequence[Message]], size: int) -> list[Message | None]:
        """The first messages that can be judged now, with None for each that is history."""
        caught_up, self.is_holding, now = self._clock.caught_up.is_set(), False, monotonic()
        messages = peek(size)
        if not self._verdicts and all(each.age <= self._stale_after for each in messages):
            return list(messages)
        pairs = [(each, decode_alert(each.payload)) for each in peek(2 * LOOK_AHEAD)]
        ends = {pair[1].id: pair for pair in pairs if pair[0].final or pair[1].status == "resolved"}
        self._first_seen = {alert.id: self._first_seen.get(alert.id, now) for _, alert in pairs}
        self._verdicts = {id: own for id, own in self._verdicts.items() if id in self._first_seen}
        selected: list[Message | None] = []
        for message, alert in pairs[:LOOK_AHEAD]:
            if alert.status == "firing" and alert.id not in self._verdicts:
                waited = now - self._first_seen[alert.id]
                pages = self._pages(message, ends.get(alert.id), caught_up, waited)
                if pages is None:
                    self.is_holding = True
                    break
                self._verdicts[alert.id] = {"firing": pages, "resolved": pages or message.in_doubt}
            is_wanted = alert.id not in self._verdicts or self._verdicts[alert.id][alert.status]
            selected.append(message if is_wanted else None)
        return selected

    def _pages(
        self, first: Message, end: tuple[Message, Alert] | None, caught_up: bool, waited: float
    ) -> bool | None:
        """Whether an incident pages, or None while it is too early to say."""
        if first.age <= self._stale_after or (end and end[0].age <= self._stale_after):
            return True
        if end and (caught_up or self._clock.newest - event_time(end[1]) > self._stale_after):
            return False
        # After a whole hold, the readings' own clock has shown that the monitor keeps pace.
        return True if caught_up or waited >= MAX_HOLD else None


decode_alert = msgspec.json.Decoder(Alert).decode
