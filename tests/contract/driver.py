"""A feed with planted faults, what an uninterrupted run makes of it, and a run by hand."""

import json
import time

import msgspec
import numpy as np

from monitor.config import load_settings
from monitor.formats import StreamDecoder
from monitor.state.backend import Output, Shards, open_backend
from monitor.state.model_file import load_policy

START = 1_767_225_600
SERIES = ("pump-é", "fan", "valve")
WARM_UP, FAULT_EVERY = 800, 100


def feed(minutes, seed=0):
    """A reading a minute for each series. After the warm-up, each 100 minutes hold one fault."""
    values = np.random.default_rng(seed).normal(50, 1, (minutes, len(SERIES)))
    for count, minute in enumerate(range(WARM_UP + FAULT_EVERY // 2, minutes, FAULT_EVERY)):
        values[minute : minute + 4, count % len(SERIES)] += 40 + 10 * count
    return [
        json.dumps(
            {"time": START + 60 * minute, "series": name, "value": round(value, 3)},
            ensure_ascii=False,
        ).encode()
        for minute, row in enumerate(values.tolist())
        for name, value in zip(SERIES, row, strict=True)
    ]


def minutes(records, start, stop=None):
    return records[start * len(SERIES) : stop and stop * len(SERIES)]


def uninterrupted(records, detector):
    """The alerts and final models of one engine that is given everything at once."""
    settings = load_settings({"detector": detector})
    engine = Shards(load_policy(settings)).open(0, {})
    batch = StreamDecoder(settings.reading, "feed.jsonl").feed(b"\n".join(records), final=True)
    alerts = msgspec.json.decode(msgspec.json.encode(engine.process(batch).alerts))
    assert alerts, "the feed must raise something for a comparison to mean anything"
    return comparable(alerts), models(engine)


def comparable(alerts):
    """Alerts without what depends on the kind of input."""
    return [{key: alert[key] for key in alert.keys() - {"position"}} for alert in alerts]


def models(engine):
    return msgspec.json.encode(engine.export().series, order="sorted")


class Run:
    """Does by hand what the pipeline does, so that a test chooses when to commit."""

    def __init__(self, flags, detector="normal"):
        settings = load_settings({**flags, "detector": detector})
        self.shards = Shards(load_policy(settings))
        self.backend = open_backend(settings, self.shards)
        self.output = Output(0, [], [])
        self.read = self.replayed = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """Leave without a last commit, so that whatever was not committed is lost."""
        self.backend.close()

    @property
    def engine(self):
        return self.shards.engines[0]

    def poll(self, timeout=0.02):
        """Return the batches that were new."""
        polled = self.backend.poll(timeout)
        for part in polled:
            if not self.engine.recorder:
                self.engine.keep_history()
            outcome = self.engine.process(part.batch)
            count = len(part.batch) + len(part.batch.rejects)
            if part.replay:
                self.replayed += count
            else:
                self.read += count
                self.output.alerts.extend(outcome.alerts)
                self.output.rejects.extend(outcome.rejects)
        return [part.batch for part in polled if not part.replay]

    def until(self, condition, timeout=90):
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline, f"still false after {timeout} s"
            self.poll()

    def take(self, count):
        """Read `count` new records."""
        wanted = self.read + count
        self.until(lambda: self.read >= wanted and self.backend.status().caught_up)
        assert self.read == wanted

    def commit(self, checkpoint=False):
        output, self.output = self.output, Output(0, [], [])
        if (engine := self.shards.engines.get(0)) is not None and engine.recorder:
            output = output._replace(notes=engine.recorder.take(output.alerts, True))
        return self.backend.commit([output], checkpoint)

    def finish(self):
        """Read what is left and take a checkpoint. Return the models."""
        self.until(lambda: self.backend.status().caught_up)
        assert self.commit(checkpoint=True)
        while self.backend.is_saving:
            assert self.commit()
        return models(self.engine)
