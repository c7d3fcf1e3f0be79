"""A plain webhook as a target."""

from collections.abc import Sequence
from time import monotonic

from monitor.clients.http import Endpoint
from monitor.config import Settings
from monitor.core.errors import DeliveryError
from monitor.delivery.outbox import Message
from monitor.delivery.sinks.base import Sink

ACKNOWLEDGE_EVERY = 0.5
"""Seconds of deliveries that a crash may repeat."""


class WebhookSink(Sink):
    """POSTs each alert by itself."""

    def __init__(self, url: str, settings: Settings) -> None:
        headers = next(hook.headers for hook in settings.paging.webhooks if hook.url == url)
        self._endpoint = Endpoint(url, headers)
        self.name = f"the webhook at {self._endpoint.name}"

    def send(self, messages: Sequence[Message]) -> int:
        deadline = monotonic() + ACKNOWLEDGE_EVERY
        for index, message in enumerate(messages):
            try:
                self._endpoint.request(body=message.payload)
            except DeliveryError as error:
                error.handled = index
                raise
            if monotonic() >= deadline:
                return index + 1
        return len(messages)
