"""Logs, on standard error: one line an event, plain or as JSON."""

import json
import logging
import sys
from dataclasses import dataclass
from datetime import UTC, datetime

from monitor.config.running import ObserveSettings
from monitor.core.text import printable

LINES_PER_WINDOW = 30
"""The most that one statement in the code may write in a window."""
WINDOW = 60.0


def configure_logs(settings: ObserveSettings) -> None:
    """Log our own events, and the warnings of libraries. A later call replaces an earlier one."""
    root = logging.getLogger()
    for earlier in [handler for handler in root.handlers if isinstance(handler, _Stderr)]:
        root.removeHandler(earlier)
    root.addHandler(_Stderr(settings.log_format == "json"))
    logging.getLogger("monitor").setLevel(settings.log_level.upper())
    logging.captureWarnings(settings.log_format == "json")


@dataclass
class _Window:
    opened: float
    lines: int = 0


class _Stderr(logging.Handler):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._render = _json if as_json else _plain
        self._windows: dict[tuple[str, int], _Window] = {}

    def emit(self, record: logging.LogRecord) -> None:
        try:
            if (remark := self._admit(record)) is not None:
                # Looked up each time, since progress bars and embedding programs replace it.
                sys.stderr.write(self._render(record, record.getMessage() + remark) + "\n")
                sys.stderr.flush()
        except Exception:
            self.handleError(record)

    def _admit(self, record: logging.LogRecord) -> str | None:
        """Return what to add to the message, or None to leave it out."""
        window = self._windows.setdefault((record.pathname, record.lineno), _Window(record.created))
        left_out = 0
        if not 0 <= record.created - window.opened < WINDOW:
            left_out = window.lines - LINES_PER_WINDOW
            window.opened, window.lines = record.created, 0
        window.lines += 1
        if window.lines > LINES_PER_WINDOW:
            return None
        if window.lines == LINES_PER_WINDOW:
            return " (more like this are left out for up to a minute)"
        return f" ({left_out:,} like this were left out)" if left_out > 0 else ""


def _plain(record: logging.LogRecord, message: str) -> str:
    stamp = f"{datetime.fromtimestamp(record.created):%X}" if sys.stderr.isatty() else _utc(record)
    level = "" if record.levelno == logging.INFO else f"{record.levelname.lower()}: "
    return "\n".join(map(printable, [f"{stamp} {level}{message}", *_trace(record).splitlines()]))


def _json(record: logging.LogRecord, message: str) -> str:
    fields = {
        "time": _utc(record),
        "level": record.levelname.lower(),
        "logger": record.name,
        "message": message,
    }
    return json.dumps(fields | ({"trace": _trace(record)} if record.exc_info else {}))


def _utc(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat("T", "milliseconds")[:-6] + "Z"


def _trace(record: logging.LogRecord) -> str:
    return logging.Formatter().formatException(record.exc_info) if record.exc_info else ""
