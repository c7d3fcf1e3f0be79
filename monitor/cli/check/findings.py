"""What a check has to say."""

from collections.abc import Callable
from typing import NamedTuple

from monitor.core.errors import MonitorError


class Finding(NamedTuple):
    subject: str
    text: str
    status: int = 0
    """The exit status that it calls for."""
    warning: bool = False

    @property
    def verdict(self) -> str:
        return "FAILED" if self.status else "warning" if self.warning else "ok"


class CheckWarning(Exception):  # noqa: N818
    """Worth knowing, but `monitor run` may well work."""


def attempt(subject: str, probe: Callable[[], str]) -> Finding:
    """Run a probe, which returns what it found, or raises what is wrong."""
    try:
        return Finding(subject, probe())
    except CheckWarning as warning:
        return Finding(subject, str(warning), warning=True)
    except MonitorError as error:
        return Finding(subject, str(error), error.exit_status)
    except OSError as error:
        return Finding(subject, f"{error.filename}: {error.strerror}", 1)
