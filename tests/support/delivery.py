"""An outbox and its dispatcher, with the calls that the loop and a backend would make."""

import numpy as np

from monitor.config import load_settings
from monitor.core.batch import Batch
from monitor.delivery.dispatcher import Dispatcher
from monitor.delivery.outbox import targets
from monitor.delivery.sinks import open_sinks
from monitor.delivery.staleness import InputClock
from monitor.sources.base import Progress
from monitor.state.sqlite.database import Database


class Delivery:
    """Has the pagers alone. With a `folder`, the outbox outlasts it."""

    def __init__(self, folder=None, **flags):
        self.settings, self.clock = load_settings(flags, environ={}), InputClock()
        pagers = dict(list(targets(self.settings).items())[1:])
        self.sinks = open_sinks(pagers, self.settings)
        self.outbox = Database(folder, list(pagers))
        stale_after = self.settings.paging.stale_after
        self.dispatcher = Dispatcher(self.outbox, self.sinks, self.clock, stale_after)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.left = self.dispatcher.close()
        self.outbox.close()

    def hear(self, time, every_exceedance=False):
        self.clock.heard(Batch.of("any", np.array([time], float), np.ones(1)), every_exceedance)

    def commit(self, *alerts, caught_up=True):
        self.clock.note(False)
        messages = {queue: self.clock.messages(queue, list(alerts), []) for queue in self.sinks}
        self.outbox.commit(messages, Progress(), None)
        self.clock.note(caught_up)
        self.dispatcher.wake()

    @property
    def status(self):
        return self.dispatcher.status()
