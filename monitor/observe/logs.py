"""Logs, on standard error."""

import logging

from monitor.config.observing import ObserveSettings


def configure_logs(settings: ObserveSettings) -> None:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
