"""An engine with a history in memory, which is fed arrays and given commands."""

import time

import numpy as np

from monitor.history import History
from monitor.sources.base import Progress
from monitor.state.pages import restore_engine, take_pages
from monitor.state.sqlite.commands import FolderCommands
from monitor.state.sqlite.database import Database
from tests.support.detection import batch, engine


class Desk:
    def __init__(self, ring_bytes=1 << 20, **settings):
        self.engine, self.alerts, self.minute = engine(**settings), [], 0
        self.engine.keep_history(ring_bytes)
        self._database, self._pages = Database(None), {}
        self.history = History(self._database, FolderCommands(None))
        self._noise = np.random.default_rng(0)

    def read(self, count, moved=0.0, size=None):
        """Readings near 50 with σ = 1, in batches of `size`. Return what was sent."""
        values, first = self._noise.normal(50, 1, count) + moved, self.minute
        self.minute += count
        starts = range(0, count, size or count)
        return self.take(*(batch(values[at:][: size or count], first=first + at) for at in starts))

    def take(self, *batches):
        alerts = self.engine.obey(self.history.log.read(), time.time())
        for each in batches:
            alerts += self.engine.process(each).alerts
        return self.commit(alerts)

    def commit(self, alerts):
        self._database.commit({}, Progress(), None, self.engine.recorder.take(alerts, True))
        self.alerts += alerts
        return [alert.reason or "fires" for alert in alerts]

    def restart(self):
        self._pages |= dict(take_pages(self.engine))
        self.engine = restore_engine(self.engine.policy, self._pages)
        self.engine.keep_history()
