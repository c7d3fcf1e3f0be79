"""What a target provides."""

from collections.abc import Sequence

from monitor.core.alert import Alert
from monitor.delivery.outbox import Message


class Sink:
    """Used by one thread at a time. It never retries, and its constructor waits for no network."""

    name: str
    """For logs and health checks, so without secrets."""
    problem: str | None = None
    """Anything amiss that `send` does not raise."""
    batch_size = 1000
    interval: float | None = None
    """For a target that forgets: call `remind`, and `send` this often even with no messages.

    Such a sink keeps in memory what a failed `send` was given.
    """

    def send(self, messages: Sequence[Message]) -> int | None:
        """Return once the target has every message. Any error but a `DeliveryError` is fatal.

        A slow sink may stop early and return how many it sent, so that a crash repeats few.
        """
        raise NotImplementedError

    def remind(self, open_alerts: list[Alert] | None) -> None:
        """These incidents are still open. None says that some may now be another worker's."""

    def counts(self) -> dict[str, int]:
        return {}

    def close(self) -> None:
        pass
