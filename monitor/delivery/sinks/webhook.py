"""A plain webhook as a target."""

import logging
import math
import time
from collections.abc import Sequence

import msgspec

from monitor.clients.http import Endpoint
from monitor.config.paging import PagingSettings
from monitor.core.alert import Alert
from monitor.delivery.base import DeliveryError, Message, PostponedError
from monitor.delivery.staleness import event_time, is_exceedance, is_history

log = logging.getLogger(__name__)

_decode = msgspec.json.Decoder(Alert).decode


class WebhookSink:
    """POSTs each alert by itself, in order and at least once, except those that are history."""

    batch_size = 20_000
    pages = True

    def __init__(self, settings: PagingSettings, every_exceedance: bool = False) -> None:
        self._endpoint = Endpoint(settings.webhook or "", settings.webhook_headers)
        self.name = f"the webhook at {self._endpoint.name}"
        self._stale_after = settings.stale_after
        self._every_exceedance = every_exceedance
        self._skips: dict[bytes, bool] = {}

    def send(self, messages: Sequence[Message]) -> None:
        # A verdict stands through retries, or an outage would turn pages into history.
        self._skips = {
            message.payload: self._skips.get(message.payload, skip)
            for message, skip in zip(messages, self._find_history(messages), strict=True)
        }
        due = self._count_due(messages)
        for index, message in enumerate(messages[:due]):
            try:
                if not self._skips[message.payload]:
                    self._endpoint.request(body=message.payload)
            except DeliveryError as error:
                error.handled = index
                raise
        if due < len(messages):
            self._skips = {payload: skip for payload, skip in self._skips.items() if skip}
            raise PostponedError("the unread input may show that the incidents are over", due)
        if skipped := sum(self._skips.values()):
            log.info("Kept %d alerts from the webhook: their incidents are long over", skipped)
        self._skips = {}

    def close(self) -> None:
        pass

    def _count_due(self, messages: Sequence[Message]) -> int:
        """How many come before the first old incident that is open only for want of reading on."""
        if messages[0].cut_short:
            start = 0
        elif len(messages) == self.batch_size and not messages[0].live:
            start = self.batch_size // 2  # The next batch may have the ends of the later half.
        else:
            return len(messages)
        alerts = [_decode(message.payload) for message in messages[start:]]
        ended, now = {alert.id for alert in alerts if alert.status == "resolved"}, time.time()
        for index, alert in enumerate(alerts, start):
            is_open = alert.id not in ended and not is_exceedance(alert, self._every_exceedance)
            if is_open and is_history(event_time(alert), self._stale_after, now, None):
                return index
        return len(messages)

    def _find_history(self, messages: Sequence[Message]) -> list[bool]:
        alerts = [_decode(message.payload) for message in messages]
        times = [event_time(alert) for alert in alerts]
        newest = max((each for each in times if not math.isnan(each)), default=math.nan)
        now, skips = time.time(), [False] * len(messages)
        fired: dict[str, int] = {}
        for index, alert in enumerate(alerts):
            if alert.status == "firing":
                fired[alert.id] = index
                if not is_exceedance(alert, self._every_exceedance):
                    continue
            first = fired.pop(alert.id, None)
            # A firing alert that was found worth sending is owed its resolved one.
            if first is None or self._skips.get(messages[first].payload) is False:
                continue
            present = newest if messages[first].live else None
            if is_history(times[index], self._stale_after, now, present):
                skips[index] = not messages[first].in_doubt
                skips[first] = True
        return skips
