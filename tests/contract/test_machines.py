"""Conditions and forecasts give the same alerts whatever happens to a run."""

import json
import random

import msgspec
import numpy as np

from monitor.config import load_settings
from monitor.formats import StreamDecoder
from tests.contract.driver import Run, comparable, models
from tests.support.detection import engine
from tests.support.pumps import pump, readings

RULES = [
    {"match": "*.running", "ignore": True},
    {"match": "*.disk", "max": 95, "warn_before": "2h", "threshold": 1e30},
    {"match": "*.flow", "when": {"running": "RUN"}, "settle": "3m"},
]


def records():
    own = pump(3, 900, range(600, 700))
    own["running"][650:660] = 0
    own["disk"] = np.linspace(55, 100, 900)
    rows = list(readings({"p": own}, ("disk", "flow", "running"), on_change=True))
    return [
        json.dumps(
            {
                "time": time,
                "series": f"{name}.{channel}",
                "value": ("STOP", "RUN")[value] if channel == "running" else value,
            }
        ).encode()
        for time, name, channel, value in rows
    ]


def test_random_batches_commits_and_restarts(harness):
    everything, chance, sent, unread = records(), random.Random(3), 0, 0
    flags = {**harness.flags, "rules": RULES}
    for _ in range(3):
        with Run(flags) as run:
            for _ in range(5):
                part = everything[sent : sent + chance.choice([1, 2, 41, 201, 300])]
                harness.append(part)
                sent, unread = sent + len(part), unread + len(part)
                run.take(unread - run.read)
                if chance.random() < 0.7:
                    assert run.commit(checkpoint=chance.random() < 0.4)
                    unread = run.read = 0
    harness.append(everything[sent:])
    with Run(flags) as run:
        learned = run.finish()

    decoder = StreamDecoder(load_settings({"rules": RULES}).reading, "feed.jsonl")
    whole = engine(rules=RULES)
    alerts = whole.process(decoder.feed(b"\n".join(everything), final=True)).alerts
    assert {"paused", "superseded", "recovered"} <= {alert.reason for alert in alerts}
    assert comparable(harness.alerts()) == comparable(msgspec.to_builtins(alerts))
    assert learned == models(whole)
