"""Metrics, health checks and the live page."""

from monitor.config import Settings
from monitor.pipeline.listener import Listener


class Observer(Listener):
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
