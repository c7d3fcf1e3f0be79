"""`auto` and `normal` go on from what release 0.1.0 had learned.

seasons-v1.db.gz is its state after `monitor run` on a CSV file of the first `STOP` rows of `FEED`.
"""

import gzip
from pathlib import Path

import numpy as np
import pytest

from monitor.state.pages import restore_engine
from monitor.state.sqlite.folder import DATABASE
from monitor.state.sqlite.last_commit import open_saved
from tests.support.detection import batch, fired, noise, policy, timeline

EVERY, STOP, COUNT = 300, 17 * 288 + 60, 24 * 288
RULES = [{"match": "flat", "detector": "normal"}]
_CYCLE = 20 * np.sin(2 * np.pi * np.arange(COUNT) / 288)
_FAULT = 40.0 * (abs(np.arange(COUNT) - STOP - 20) < 30)
FEED = {
    "healthy": noise(COUNT, 1, std=1) + _CYCLE,
    "faulty": noise(COUNT, 2, std=1) + _CYCLE + _FAULT,
    "flat": noise(COUNT, 3, std=1) + _FAULT,
}


@pytest.fixture
def engine(tmp_path):
    sample = Path(__file__).with_name("seasons-v1.db.gz")
    (tmp_path / DATABASE).write_bytes(gzip.decompress(sample.read_bytes()))
    with open_saved(tmp_path) as saved:
        restored = restore_engine(
            current := policy(detector="auto", rules=RULES, silent=False), dict(saved.pages)
        )
    restored.adopt(current)
    return restored


def go_on(engine, name, change=0):
    return engine.process(batch(FEED[name][STOP:] + change, name, EVERY, STOP))


def test_the_level_and_seasons_are_known_from_the_first_reading(engine):
    outcome = go_on(engine, "healthy")
    assert outcome.alerts == []
    assert np.abs(outcome.rows["expected"] - 50 - _CYCLE[STOP:]).max() < 5
    assert not np.isnan(outcome.rows["score"]).any()


def test_a_fault_within_the_daily_range_is_caught_at_once(engine):
    assert fired(go_on(engine, "healthy", -18.0 * (np.arange(COUNT - STOP) == 2))) == [2]


@pytest.mark.parametrize("name", ["faulty", "flat"])
def test_an_open_incident_ends_with_its_fault_and_is_not_repeated(engine, name):
    (opened,) = (alert for alert in engine.open_alerts() if alert.series == name)
    outcome = go_on(engine, name)
    assert timeline(outcome) == [(50 + 13, "recovered")]
    assert outcome.alerts[0].id == opened.id
