import numpy as np
import pytest

from monitor.core.batch import Batch
from monitor.core.errors import StateError
from monitor.core.model import Model, SeriesFit
from monitor.detect.engine import Engine
from monitor.detect.snapshot import HEADER, Header, Page
from monitor.state import pages
from monitor.state.migrations import PAGES
from monitor.state.pages import restore_engine, take_pages
from tests.support.detection import batch, engine, fired, noise, policy, timeline


def troubled(**settings):
    """An engine whose series `pump` is inside an incident."""
    watcher, values = engine(**settings), noise(300)
    values[-1] = 99
    watcher.process(batch(values))
    return watcher


def test_series_past_the_limit_are_rejected_and_the_others_go_on():
    outcome = engine(max_series=2).process(Batch.of(list("abcab"), None, np.ones(5)))
    assert outcome.readings.tolist() == [0, 1, 3, 4]
    (reject,) = outcome.rejects
    assert (reject.reason, reject.record, reject.position) == ("series_limit", "c", {"index": 2})


def test_an_idle_series_expires_from_memory_and_from_stored_state():
    watcher = troubled(expire_after="1d", silent=False, max_series=2)
    stored = dict(take_pages(watcher))
    watcher.process(batch(noise(1400), "other", first=300))
    assert watcher.expire(60.0) == []
    watcher.process(batch(noise(100), "other", first=1700))
    (resolved,) = watcher.expire(60.0)
    assert (resolved.series, resolved.status, resolved.reason) == ("pump", "resolved", "expired")
    restored = restore_engine(policy(max_series=2), stored | dict(take_pages(watcher)))
    assert list(restored.export().series) == ["other"]
    assert np.isnan(restored.process(batch([1.0], "new")).rows["score"]).tolist() == [True]


def test_series_without_times_expire_by_the_wall_clock():
    watcher = engine(expire_after="100s")
    watcher.process(Batch.of(["a", "b"], None, np.ones(2)))
    watcher.expire(60.0)
    watcher.process(Batch.of("b", None, np.ones(1)))
    watcher.expire(60.0)
    assert list(watcher.export().series) == ["b"]


def test_only_changed_pages_are_taken():
    watcher = engine()
    watcher.process(Batch.of([str(number) for number in range(1000)], None, np.ones(1000)))
    assert sorted(dict(take_pages(watcher))) == [-1, 0, 1, 2, 3]
    watcher.process(Batch.of("600", None, np.ones(1)))
    assert sorted(dict(take_pages(watcher))) == [-1, 2]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda page: page[:-1] + bytes([page[-1] ^ 1]), "corrupt"),
        (lambda page: page[:3], "corrupt"),
        (lambda page: bytes([PAGES.version + 1]) + page[1:], "upgrade"),
    ],
)
@pytest.mark.parametrize("number", [HEADER, 0])
def test_damaged_or_newer_state_is_refused(damage, message, number):
    stored = dict(take_pages(troubled()))
    with pytest.raises(StateError, match=message):
        restore_engine(policy(), stored | {number: damage(stored[number])})


@pytest.mark.parametrize(
    ("number", "field", "wrong"),
    [
        (0, "series", b"short"),
        (0, "models", {"normal": b"short", "auto": b"short"}),
        (0, "models", {}),
        (0, "names", 7),
        (HEADER, "stream", b"short"),
        (HEADER, "slots", 0.5),
    ],
)
def test_a_sound_page_of_another_shape_is_refused(number, field, wrong):
    stored = dict(take_pages(troubled()))
    content = pages.unseal(stored, number, Page if number == 0 else Header)
    setattr(content, field, wrong)
    with pytest.raises(StateError, match="do not fit"):
        restore_engine(policy(), stored | {number: pages.seal(content)})


def test_state_from_another_detector_is_refused():
    with pytest.raises(StateError, match="--detector normal"):
        restore_engine(policy(detector="hotelling"), dict(take_pages(troubled())))


def test_new_settings_keep_models_and_open_incidents():
    watcher = troubled()
    (firing,), learned = watcher.open_alerts(), watcher.export()
    watcher.adopt(policy(threshold=100, direction="high"))
    assert watcher.export() == learned
    outcome = watcher.process(batch(noise(30), first=300))
    assert set(outcome.rows["threshold"]) == {100}
    assert (timeline(outcome), outcome.alerts[0].id) == ([(13, "recovered")], firing.id)


def test_a_replay_uses_the_stored_settings_until_new_ones_are_adopted():
    changed = policy(threshold=100)
    restored = restore_engine(changed, dict(take_pages(troubled(threshold=30))))
    assert restored.process(batch([50])).rows["threshold"][0] == 30
    restored.adopt(changed)
    assert restored.process(batch([50])).rows["threshold"][0] == 100
    assert restored.must_checkpoint


def test_a_rule_can_change_the_detector_of_a_live_series():
    watcher = troubled()
    watcher.adopt(policy(rules=[{"detector": "score", "threshold": 70}]))
    outcome = watcher.process(batch([*[50] * 20, 71], first=300))
    assert timeline(outcome) == [(13, "recovered"), (20, "firing")]


def test_a_frozen_series_takes_a_new_fit():
    def fitted(mean):
        fit = SeriesFit(detector="normal", n=100, mean=mean, std=1.0)
        return policy(Model(detector="normal", series={"pump": fit}), frozen=True)

    watcher = Engine(fitted(0.0))
    watcher.process(batch([0.0]))
    watcher.adopt(fitted(100.0))
    assert fired(watcher.process(batch([100.0, 0.0]))) == [1]


def test_explain_says_why_the_last_reading_did_or_did_not_alert():
    watcher = troubled()
    assert watcher.explain("pump")["why"].endswith("so it alerted.")
    watcher.process(batch([99], first=300))
    assert "An incident is open already" in watcher.explain("pump")["why"]
    watcher.process(batch([1], "young"))
    assert "warming up" in watcher.explain("young")["why"]


@pytest.mark.parametrize(("old", "new"), [("auto", "normal"), ("normal", "auto")])
def test_a_series_that_changes_detector_needs_no_new_warm_up(old, new):
    watcher = engine(detector=old)
    watcher.process(batch(noise(500)))
    watcher.adopt(policy(detector=old, rules=[{"detector": new}]))
    assert fired(watcher.process(batch([50, 99], first=500))) == [1]
