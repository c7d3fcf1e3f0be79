"""Commands and the history, on a running monitor that crashes between any two steps."""

import json
import threading

import numpy as np
import pytest

from monitor.core.model import Model, SeriesFit
from monitor.history import tables
from monitor.state import publishing
from monitor.state.model_file import load_policy, save_model
from tests.contract.live import Live, Plant
from tests.support.command import monitor


@pytest.fixture(autouse=True)
def without_checkpoints(monkeypatch):
    """As with a large state, so that a restart must find each command in the journal."""
    monkeypatch.setattr("monitor.detect.engine.FEW_SERIES", 0)
    monkeypatch.setattr("monitor.pipeline.schedule.CHECKPOINT_EVERY", 1e6)
    monkeypatch.setattr("monitor.pipeline.loop.POLL_TIMEOUT", 0.02)
    monkeypatch.setattr("monitor.pipeline.timers.RELEASE_EVERY", 0.0)


@pytest.fixture
def plant():
    return Plant("pump", "fan")


def story(harness):
    return [f"{a['series']} {a.get('reason', 'fires')}" for a in harness.alerts()]


def incidents(harness, *words):
    return monitor("incidents", *harness.where, "--json", *words).lines


def test_an_incident_keeps_its_evidence_across_a_crash(harness, plant):
    with Live(harness) as run:
        run.feed(plant(100))
        run.feed(plant(100) + plant(5, pump=30))
        assert incidents(harness, "--open") == [harness.alerts()[0] | {"verdict": None}]
    with Live(harness) as run:
        run.feed(plant(5, pump=30) + plant(60))
        (listed,) = run.history.incidents().items
    assert incidents(harness) == [harness.alerts()[1] | {"verdict": None}]
    assert incidents(harness, "--open") == incidents(harness, "--match", "fan") == []
    (shown,) = incidents(harness, listed.alert.id[:8])
    values = np.array([point["value"] for point in shown["evidence"]])
    assert np.flatnonzero(values > 70).tolist() == list(range(63, 73))
    assert len(values) > 73 + 14 + 15 and "above the threshold" in shown["why"]
    assert all(40 < point["low"] < point["high"] < 60 for point in shown["evidence"])


def test_a_failed_commit_leaves_nothing_in_the_history(harness, plant):
    with Live(harness) as run:
        run.feed(plant(100))
        engine = run.engine
        with harness.storage_failing(run.backend):
            harness.append(plant(3, pump=30))
            run.until(lambda: run.shards.engines.get(0) is not engine)
            assert incidents(harness) == []
        run.until(harness.alerts)
        assert [each["id"] for each in incidents(harness)] == [a["id"] for a in harness.alerts()]


def test_a_mute_resolves_and_a_fault_that_outlasts_it_pages(harness, plant, monkeypatch):
    with Live(harness) as run:
        run.feed(plant(100))
        run.feed(plant(5, pump=30))
        run.tell("mute", "*", "--for", "2h")
        run.feed(plant(3, pump=30, fan=30))
        assert run.engine.open_alerts() == []
    with Live(harness) as run:
        run.feed(plant(30, pump=30))
        assert story(harness) == ["pump fires", "pump muted"]
        (mute,) = run.history.mutes()
        monkeypatch.setattr("monitor.pipeline.loop.time", lambda: mute.until)
        run.until(run.engine.open_alerts)
        run.commit()
    with Live(harness) as run:
        run.feed(plant(30))
    assert story(harness) == ["pump fires", "pump muted", "pump fires", "pump recovered"]
    first, muted, again, recovered = (alert["id"] for alert in harness.alerts())
    assert first == muted != again == recovered
    assert [each["reason"] for each in incidents(harness)] == ["muted", "recovered"]


def test_a_false_alarm_is_tolerated_until_that_is_undone(harness, plant):
    def spike(**moved):
        return plant(2, **moved) + plant(40)

    with Live(harness) as run:
        run.feed(plant(300))
        run.feed(spike(pump=10))
        run.tell("feedback", judged := harness.alerts()[0]["id"], "false")
        run.feed(spike(pump=11))
    with Live(harness) as run:
        run.feed(spike(pump=9, fan=9) + spike(pump=60))
        assert [each["verdict"] for each in incidents(harness)] == [False, None, None]
        run.tell("feedback", judged, "--undo")
        run.feed(spike(pump=10))
    fired = [(a["series"], round(a["value"], -1)) for a in harness.alerts() if "reason" not in a]
    assert fired == [("pump", 60), ("fan", 60), ("pump", 110), ("pump", 60)]


def test_accept_and_reset_are_replayed_in_their_place(harness, plant):
    with Live(harness) as run:
        run.feed(plant(100))
        run.feed(plant(30, pump=30, fan=30))
        run.tell("accept", harness.alerts()[0]["id"])
        run.feed(plant(7, pump=30, fan=30))
        run.tell("state reset", "fan")
        run.feed(plant(50, pump=30, fan=30))
        learned = run.engine.export()
    with Live(harness) as run:
        assert run.engine.export() == learned
        assert run.engine.explain("fan")["readings"] == 50
        run.feed(plant(1, pump=45, fan=30))
    ends = ["pump new_normal", "fan expired"]
    assert story(harness) == ["pump fires", "fan fires", *ends, "pump fires"]


def test_commands_wait_for_a_monitor_that_is_stopped(harness, plant):
    with Live(harness) as run:
        run.feed(plant(100) + plant(3, pump=30))
    assert "next start" in monitor("mute", *harness.where, "pump", "--for", "1h").err
    monitor("feedback", *harness.where, "--missed", "fan", "--since", "2h", "--until", "1h")
    with Live(harness) as run:
        run.commit()
        assert [miss.series for miss in run.history.misses()] == ["fan"]
        run.tell("mute", "pump", "--undo")
        run.feed(plant(1, pump=30))
    assert story(harness) == ["pump fires", "pump muted", "pump fires"]


def test_a_published_model_outranks_the_file_until_it_is_rolled_back(
    harness, plant, tmp_path, monkeypatch
):
    monkeypatch.setattr(publishing, "MOST_PART_BYTES", 50)
    own, first, second, bad = (tmp_path / f"{n}.json" for n in range(4))
    fits = {"valve": SeriesFit(detector="normal", n=500, mean=50, std=1)}
    for path, threshold in ((own, 30), (first, 40), (second, 50)):
        save_model(Model(detector="normal", threshold=threshold, series=fits), path)
    fits["last"] = SeriesFit(detector="normal", n=-1)
    save_model(Model(detector="normal", series=fits), bad)

    def threshold(run):
        run.until(lambda: not run.shards.model._task)
        return run.engine.explain("pump")["threshold"], run.status.model[1]

    with Live(harness, model=str(own)) as run:
        run.feed(plant(50))
        assert threshold(run) == (30, "file")
        assert "'last'" in monitor("publish", bad, *harness.where, status=2).err
        run.tell("publish", first=[first])
        said = run.tell("publish", first=[second]).err
        run.reloader.request()
        assert threshold(run) == (50, "published") and run.status.model[0] in said
    with Live(harness) as run:
        run.feed(Plant("valve")(1, valve=20))
        assert story(harness) == ["valve fires"]
    with Live(harness, model=str(own)) as run:
        assert [alert.series for alert in run.engine.open_alerts()] == ["valve"]
        assert json.loads(monitor("state", "export", *harness.where).out)["threshold"] == 50
        run.tell("publish", "--rollback")
        assert threshold(run) == (40, "published")
        run.tell("publish", "--rollback")
        assert threshold(run) == (30, "file")


def test_the_history_keeps_to_its_limit_but_for_open_incidents(harness, plant, monkeypatch):
    monkeypatch.setattr(tables, "MOST_INCIDENTS", 3)
    with Live(harness) as run:
        run.feed(plant(100))
        for size in (20, 30, 40, 50):
            run.feed(plant(1, pump=size, fan=30) + plant(40, fan=30))
        monkeypatch.setattr("monitor.history.stores.NOTES_PER_PRUNING", 0)
        run.commit()
        run.until(lambda: run.history.incidents().total == 3)
    peaks = [(each["series"], round(each.get("peak", 0), -1)) for each in incidents(harness)]
    assert peaks == [("fan", 0), ("pump", 90), ("pump", 100)]


def test_more_commands_than_a_journal_holds_are_all_taken(harness, plant, monkeypatch):
    monkeypatch.setattr("monitor.detect.journal.MOST_BYTES", 400)
    with Live(harness) as run:
        run.feed(plant(100) + plant(3, pump=30))
        for name in [*map(str, range(20)), "pump"]:
            run.history.mute(name, 3600)
        run.until(lambda: not run.engine.open_alerts())
        assert len(run.engine.journal.entries) < 6
        run.commit()
    assert story(harness) == ["pump fires", "pump muted"]


def test_a_checkpoint_that_the_backend_begins_takes_the_evidence_along(harness, plant, monkeypatch):
    with Live(harness) as run:
        run.feed(plant(100))
        with monkeypatch.context() as patch:
            patch.setattr("monitor.pipeline.schedule.Schedule.evidence_is_due", lambda *_: False)
            run.feed(plant(3, pump=30))
            patch.setattr(type(run.backend), "is_saving", True)
            run.pipeline._commit(checkpoint=False)
        assert len(run.history.evidence(harness.alerts()[0]["id"])) == 64 + 2


def test_alerts_go_on_while_a_model_file_is_loaded(harness, tmp_path, monkeypatch):
    plant, own, may_finish = Plant("pump"), tmp_path / "own.json", threading.Event()
    save_model(Model(detector="normal", threshold=30, series={}), own)
    monkeypatch.setattr(
        "monitor.pipeline.reload.load_policy",
        lambda settings: may_finish.wait(60) and load_policy(settings),
    )
    with Live(harness, model=str(own)) as run:
        run.feed(plant(100))
        save_model(Model(detector="normal", threshold=40, series={}), own)
        run.reloader.request()
        run.feed(plant(1, pump=20))
        assert [alert["threshold"] for alert in harness.alerts()] == [30]
        may_finish.set()
        run.until(lambda: run.engine.explain("pump")["threshold"] == 40)
