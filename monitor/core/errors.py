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
