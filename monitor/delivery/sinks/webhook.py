"""A plain webhook as a target."""

from collections.abc import Sequence

from monitor.clients.http import Endpoint
from monitor.config import Settings
from monitor.core.errors import DeliveryError
from monitor.delivery.outbox import Message
from monitor.delivery.sinks.base import Sink


class WebhookSink(Sink):
    """POSTs each alert by itself."""

    def __init__(self, url: str, settings: Settings) -> None:
        headers = next(hook.headers for hook in settings.paging.webhooks if hook.url == url)
        self._endpoint = Endpoint(url, headers)
        self.name = f"the webhook at {self._endpoint.name}"

    def send(self, messages: Sequence[Message]) -> None:
        for index, message in enumerate(messages):
            try:
                self._endpoint.request(body=message.payload)
            except DeliveryError as error:
                error.handled = index
                raise
