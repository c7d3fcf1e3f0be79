"""Failures that reach the user as one line, which names the cause and the remedy."""


class MonitorError(Exception):
    """The job failed."""

    exit_status = 1


class ConfigError(MonitorError, ValueError):
    """A flag, variable or config key is wrong."""

    exit_status = 2


class InputError(MonitorError):
    """A whole input cannot be read. One bad record is a `Reject` instead."""


class StateError(MonitorError):
    """Stored state is corrupt, newer or from another detector, and was left untouched."""


class DeliveryError(MonitorError):
    """A send failed after its first `handled` messages. The text is logged, so no secrets."""

    def __init__(self, problem: str, handled: int = 0) -> None:
        super().__init__(problem)
        self.handled = handled


class RetryableError(DeliveryError):
    """The target is down or busy. The remaining messages wait, and are sent again."""


class PermanentError(DeliveryError):
    """The target will never take the next message. That one is dropped and counted."""
