"""Where messages wait, and where they go."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, Protocol

import msgspec

from monitor.core.alert import Alert
from monitor.core.batch import Reject
from monitor.core.errors import MonitorError

Route = Literal["alerts", "rejects", "webhook"]
"""The setting that names a sink. Each route has a queue of its own, so none holds up another."""


class Message(NamedTuple):
    key: str
    """An alert's series, or a reject's reason."""
    payload: bytes
    """One JSON object on one line, or for `lines.bundled`, several such lines."""
    in_doubt: bool = False
    """It was waiting before a restart, so the target may have it already."""
    live: bool = False
    """For a sink that pages: it was raised while the monitor kept pace with its input."""
    cut_short: bool = False
    """For a sink that pages: the monitor stopped in a backlog, whose rest may end the incident."""


def messages_for(route: Route, alerts: Iterable[Alert], rejects: Iterable[Reject]) -> list[Message]:
    encode = msgspec.json.encode
    if route == "rejects":
        return [Message(reject.reason, encode(reject)) for reject in rejects]
    return [Message(alert.series, encode(alert)) for alert in alerts]


class DeliveryError(MonitorError):
    """A send failed after its first `handled` messages. The text is logged, so no secrets."""

    def __init__(self, problem: str, handled: int = 0) -> None:
        super().__init__(problem)
        self.handled = handled


class RetryableError(DeliveryError):
    """The target is down or busy. The remaining messages wait, and are sent again."""


class PermanentError(DeliveryError):
    """The target will never take the next message. That one is dropped and counted."""


class PostponedError(DeliveryError):
    """The next message cannot be judged without later ones: send it again with them."""


class Sink(Protocol):
    """Used by one thread at a time. Its constructor does not wait for the network."""

    name: str
    """For logs and health checks, so without secrets."""
    batch_size: int
    """The most messages that one `send` is given."""
    pages: bool
    """It wakes people, so its messages are held while the input catches up on old data."""

    def send(self, messages: Sequence[Message]) -> None:
        """Return once the target has every message. Any error but a `DeliveryError` is fatal."""

    def close(self) -> None: ...


class Outbox(Protocol):
    """Committed messages, in order. Each route is served by a thread of its own."""

    def peek(self, route: Route, limit: int) -> Sequence[Message]:
        """Return the oldest messages that are not yet acknowledged."""

    def acknowledge(self, route: Route, count: int) -> None:
        """Forget the first `count` messages of the last `peek`. May raise `RetryableError`."""
