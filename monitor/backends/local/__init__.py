"""Files and pipes as input, with positions, models and an outbox in SQLite."""

from monitor.backends.local.backend import LocalBackend

__all__ = ["LocalBackend"]
