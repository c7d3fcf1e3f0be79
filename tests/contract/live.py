"""The real loop, turned by hand, and the commands that a person gives it meanwhile."""

import json
import time

import numpy as np

from monitor.config import load_settings
from monitor.pipeline.listener import Listener
from monitor.pipeline.loop import Pipeline
from monitor.pipeline.reload import Reloader
from monitor.state.backend import Shards, open_backend
from monitor.state.model_file import load_policy
from tests.contract.driver import START
from tests.support.command import monitor


class Plant:
    """Readings a minute apart, near 50 with σ = 1, whose series are moved by what is asked."""

    def __init__(self, *series):
        self.series, self.minute, self._noise = series, 0, np.random.default_rng(1)

    def __call__(self, minutes, **moved):
        first, self.minute = self.minute, self.minute + minutes
        return [
            json.dumps({"time": START + 60 * at, "series": name, "value": value}).encode()
            for at in range(first, self.minute)
            for name in self.series
            for value in [round(self._noise.normal(50 + moved.get(name, 0)), 3)]
        ]


class Live(Listener):
    """Leaving it is a crash: there is no last commit."""

    def __init__(self, harness, detector="normal", **flags):
        settings = load_settings({**harness.flags, "detector": detector, **flags})
        policy = load_policy(settings)
        self.harness, self.shards = harness, Shards(policy)
        self.backend = open_backend(settings, self.shards)
        self.reloader = Reloader(lambda: settings, None, policy)
        self.history, self.pipeline = (
            self.backend.history,
            Pipeline(self.backend, [self], self.reloader),
        )
        self.read, self.status = 0, None

    def __enter__(self):
        self.until(lambda: self.status.caught_up)
        return self

    def __exit__(self, *_):
        self.backend.close()

    @property
    def engine(self):
        return self.shards.engines[0]

    def scored(self, engine, outcome, seconds):
        self.read += len(outcome.batch)

    def turned(self, shards, status, settled):
        self.status = status

    def until(self, condition, timeout=90):
        deadline = time.monotonic() + timeout
        self.pipeline._turn()
        while not condition():
            assert time.monotonic() < deadline, f"still false after {timeout} s"
            self.pipeline._turn()

    def feed(self, records):
        wanted = self.read + len(records)
        self.harness.append(records)
        self.until(lambda: self.read >= wanted)
        self.commit()

    def commit(self):
        self.pipeline._schedule._next_evidence = 0
        self.pipeline._commit(checkpoint=False)
        self.until(lambda: not self.status.outbox_depth)

    def tell(self, *words, first=()):
        """Give a command from outside, as `monitor WORD FIRST... WHERE WORDS...`, and take it."""
        before, (name, *rest) = self.history.log.read(), words
        result = monitor(*name.split(), *first, *self.harness.where, *rest)
        self.until(lambda: self.history.log.read() != before)
        self.until(lambda: not self.shards.model._task)
        self.commit()
        return result
