"""A checkpoint that is stored in steps, while its engine goes on."""

from copy import deepcopy

import numpy as np
import pytest

from monitor.core.batch import Batch, Identity
from monitor.core.errors import StateError
from monitor.detect import engine as engine_module
from monitor.state import checkpoints as checkpoints_module
from monitor.state.checkpoints import STEP_SECONDS, Checkpoints, StepSize
from monitor.state.pages import restore_engine, take_pages
from monitor.state.parts import Checkpoint
from tests.support.detection import START, policy

STEP = 2000


class Store:
    def __init__(self):
        self.root, self.parts, self.written = None, {}, 0
        self.checkpoints = Checkpoints(self.read())

    def read(self):
        return Checkpoint(self.root, dict(self.parts))

    def step(self, budget=STEP):
        step = self.checkpoints.step(budget)
        for key, part in step.parts:
            self.parts.update({key: part}) if part else self.parts.pop(key)
        self.root, self.written = step.root or self.root, self.written + step.size
        return step

    def save(self, engine):
        self.checkpoints.begin(engine)
        while self.checkpoints.is_busy:
            self.step(1 << 20)


def readings(minute, numbers):
    values = np.random.default_rng(minute).normal(50, 1, len(numbers))
    names = [f"pump-{number // 2}.{'ab'[number % 2]}" for number in numbers]
    batch = Batch.of(names, np.full(len(names), START + 60.0 * minute), values)
    batch.record = np.array(numbers) // 2
    batch.identify = lambda at: Identity({}, *names[at].split("."))
    return batch


def warmed(count=1200, minutes=60, **settings):
    engine = restore_engine(policy(**settings), {})
    for minute in range(minutes):
        engine.process(readings(minute, range(count)))
    return engine


def contents(engine):
    """Each series' record and model, but for the place that the model happens to have."""
    catalog, found = engine._catalog, {}
    for scorer, slots in catalog.by_scorer(engine.slots()):
        for slot in slots.tolist():
            record = catalog.series[[slot]]
            model = scorer.export(record["model"].item())
            record["model"] = 0
            found[engine.names[slot]] = repr((record.tolist(), model))
    return found, sorted(alert.id for alert in engine.open_alerts())


@pytest.mark.parametrize("detector", ["auto", "normal", "hotelling"])
@pytest.mark.parametrize("most_preserved", [0, 1 << 30])
def test_it_holds_the_moment_at_which_it_began(detector, most_preserved, monkeypatch):
    monkeypatch.setattr(checkpoints_module, "MOST_PRESERVED", most_preserved)
    settings = {"detector": detector, "rules": [{"match": "pump-1?.*", "detector": "normal"}]}
    engine, store, chance = warmed(**settings), Store(), np.random.default_rng(1)
    wanted = contents(engine)
    store.checkpoints.begin(engine)
    for minute in range(60, 70):
        engine.forget(f"pump-{9 * minute - 100}.a")
        engine.process(readings(minute, sorted(chance.choice(1300, 200, replace=False))))
        engine.sweep(3600.0)
        assert not store.step().root
    while not store.step(1 << 20).root:
        pass
    assert contents(restore_engine(engine.policy, store.read())) == wanted != contents(engine)
    store.save(engine)
    assert contents(restore_engine(engine.policy, store.read())) == contents(engine)


def test_only_what_changed_is_written_and_nothing_is_left_behind():
    engine, store = warmed(detector="auto"), Store()
    store.save(engine)
    whole, store.written = sum(map(len, store.parts.values())), 0
    engine.process(readings(60, range(10)))
    store.save(engine)
    assert store.written < whole / 4
    engine.process(readings(61, range(1200)))
    store.checkpoints.begin(engine)
    store.step()
    store.checkpoints = Checkpoints(store.read())  # after a crash
    store.save(engine := restore_engine(engine.policy, store.read()))
    fresh = Store()
    fresh.save(restore_engine(engine.policy, Checkpoint(whole=dict(store.read()))))
    assert len(store.parts) == len(fresh.parts)


def test_a_reload_in_the_middle_begins_it_again():
    engine, store = warmed(detector="normal"), Store()
    store.checkpoints.begin(engine)
    store.step()
    engine.adopt(changed := policy(detector="normal", transform="log"))
    assert not store.step(1 << 30).root
    assert store.checkpoints.is_due(engine)
    store.save(engine)
    assert contents(restore_engine(changed, store.read())) == contents(engine)
    assert engine.journal.entries == []


@pytest.mark.parametrize("damage", [lambda part: None, lambda part: part[:-1], lambda _: b"x"])
def test_any_damaged_part_is_noticed(damage):
    engine, store = warmed(300, 5, detector="normal"), Store()
    store.save(engine)
    for key, part in store.parts.items():
        with pytest.raises(StateError, match="corrupt"):
            restore_engine(engine.policy, Checkpoint(store.root, store.parts | {key: damage(part)}))


@pytest.mark.parametrize("size", [7, 100, 10_000])
def test_a_replay_repeats_sweeps_expiry_and_reloads_in_their_places(size, monkeypatch):
    monkeypatch.setattr(engine_module, "FEW_SERIES", 0)
    engine = warmed(20, detector="normal", expire_after="10m")
    stored, names, times, values = dict(take_pages(engine)), [], [], []
    for minute in range(60, 100):
        engine.process(batch := readings(minute, range(20 if minute < 70 else 15)))
        names, times, values = (
            names + list(batch.series),
            [*times, *batch.time],
            [*values, *batch.value],
        )
        assert minute != 65 or engine.sweep(3600.0)
        engine.expire(60.0)
        assert not engine.must_checkpoint or minute > 90
        if minute == 90:
            engine.adopt(policy(detector="normal", expire_after="10m", transform="log"))
    assert [entry.action for entry in engine.journal.entries] == ["sweep", "expire", "adopt"]
    again = restore_engine(engine.policy, stored)
    again.begin_replay(deepcopy(engine.journal.entries))
    for at in range(0, len(names), size):
        part = slice(at, at + size)
        again.process(Batch.of(names[part], np.array(times[part]), np.array(values[part])))
    assert contents(again) == contents(engine)
    assert again.journal.entries == engine.journal.entries


@pytest.mark.parametrize("quota", [300e3, 10e6])
def test_steps_stay_short_under_a_quota_that_lets_a_burst_through(quota):
    size, longest = StepSize(), 0
    for _ in range(3):
        allowance = 10 * quota
        for _ in range(300):
            seconds = max(size.bytes - allowance, 0) / quota + 0.01
            allowance, longest = max(allowance - size.bytes, 0), max(longest, seconds)
            size.note(size.bytes, seconds)
    assert longest < 1.5
    assert seconds > STEP_SECONDS / 3
