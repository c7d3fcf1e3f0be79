"""Commands and the history, for a group of several workers."""

import json
from contextlib import ExitStack
from datetime import datetime
from types import SimpleNamespace

import pytest

from monitor.core.model import Model
from monitor.core.names import Names
from monitor.state.kafka import directory
from monitor.state.kafka.archive import GroupArchive
from monitor.state.kafka.group import agreement
from monitor.state.model_file import save_model
from tests.contract.live import Live, Plant
from tests.support.command import monitor

NAMES = [f"pump-{number}" for number in range(9)]


def turn(workers, until):
    def all_turned():
        for other in workers[1:]:
            other.pipeline._turn()
        return until()

    workers[0].until(all_turned)


def test_two_workers_share_one_model_and_one_history(scene, tmp_path, monkeypatch):
    monkeypatch.setattr(agreement, "GRACE", 0)
    monkeypatch.setattr("monitor.pipeline.loop.POLL_TIMEOUT", 0.02)
    plant, where = Plant(*NAMES), (scene.flags["input"], "--group", scene.group)
    old, new = tmp_path / "old.json", tmp_path / "new.json"
    for path, threshold in ((old, 30), (new, 40)):
        save_model(Model(detector="normal", threshold=threshold), path)

    def send(*minutes, **moved):
        scene.send(list(map(json.loads, plant(*minutes, **moved))))

    send(60)
    group = SimpleNamespace(flags=scene.flags)
    with Live(group, model=str(old)) as stays, ExitStack() as leaving:
        both = [stays, leaves := Live(group, model=str(new))]
        leaving.callback(leaves.backend.close)
        turn(both, lambda: all("different models" in str(each.status.problems) for each in both))
        monitor("publish", new, *where)
        turn(both, lambda: not any(each.status.problems for each in both))
        assert stays.status.model == leaves.status.model
        turn(both, lambda: all(each.shards.engines and each.status.caught_up for each in both))

        send(3, **dict.fromkeys(NAMES, 30))
        turn(both, lambda: all(each.history.incidents().total == 9 for each in both))
        assert {alert["threshold"] for alert in scene.alerts()} == {40}
        assert all(len(stays.history.evidence(alert["id"])) > 2 for alert in scene.alerts())
        mute = leaves.history.mute("*", 3600)
        turn(both, lambda: not any(each.is_open for each in stays.history.incidents().items))

        leaving.close()
        turn([stays], lambda: len(stays.shards.engines) == 3 and stays.status.caught_up)
        send(3, **dict.fromkeys(NAMES, 30))
        turn([stays], lambda: scene.committed() == len(scene.sent))
        assert [alert.get("reason") for alert in scene.alerts()].count("muted") == 9
        stays.history.undo(mute.id)
        turn([stays], lambda: stays.history.incidents().total == 18)
    assert len({(alert["id"], alert["status"]) for alert in scene.alerts()}) == 27
    assert len(scene.alerts()) == 27


@pytest.mark.parametrize("state_partitions", [None, 2], ids=["own directory", "shared"])
def test_a_command_finds_its_incident_without_an_index(scene, monkeypatch, state_partitions):
    if state_partitions:
        scene.broker.create(scene.state_topic, state_partitions, {"cleanup.policy": "compact"})
    plant, where = Plant(*NAMES), (scene.flags["input"], "--group", scene.group)
    moved = dict.fromkeys(NAMES[:2], 30)
    scene.send(list(map(json.loads, plant(60) + plant(5, **moved))))
    with Live(SimpleNamespace(flags=scene.flags)) as run:
        run.until(lambda: run.history.incidents().total == 2)
        first, second = scene.alerts()
        run.until(lambda: len(run.history.evidence(first["id"])) == 60 + 5)

        def refuse(_):
            raise AssertionError("the history was indexed")

        with monkeypatch.context() as patch:
            patch.setattr(GroupArchive, "_read", refuse)
            monitor("feedback", *where, first["id"][:6], "false")
            monitor("accept", *where, second["id"])
            assert "no incident" in monitor("accept", *where, "zzzz", status=1).err
            (shown,) = monitor("incidents", *where, first["id"], "--json").lines
        assert len(shown["evidence"]) == 65
        run.until(lambda: len(scene.alerts()) == 4)
        (verdict,) = run.history.verdicts()
    assert verdict.until == datetime.fromisoformat(first["time"]).timestamp() + 4 * 60
    assert "is over (new_normal)" in monitor("accept", *where, second["id"], status=1).err


def test_each_worker_knows_the_series_of_the_other(scene, monkeypatch):
    monkeypatch.setattr(directory, "NAMES_PER_RECORD", 2)
    monkeypatch.setattr("monitor.pipeline.loop.POLL_TIMEOUT", 0.02)
    scene.send(list(map(json.loads, Plant(*NAMES)(5))))

    def all_know(wanted):
        for worker in both:
            others, engines = worker.shards.others(), worker.shards.engines.values()
            own = [name for engine in engines for name in engine.names]
            known = own + [name for part in others.parts for name in part]
            if not (own and others.is_whole and sorted(filter(None, known)) == sorted(wanted)):
                return False
        return True

    group = SimpleNamespace(flags=scene.flags)
    with Live(group) as one, Live(group) as other:
        turn(both := [one, other], lambda: all_know(NAMES))
        scene.send(list(map(json.loads, Plant("late")(5))))
        one.history.reset("pump-0")
        turn(both, lambda: all_know([*NAMES[1:], "late"]))


def test_a_late_listing_by_a_fenced_worker_is_put_right(scene, monkeypatch):
    scene.send(list(map(json.loads, Plant(*NAMES)(5))))
    with Live(SimpleNamespace(flags=scene.flags)) as run:
        session = run.backend._session
        reader = directory.DirectoryReader(session.topology, set)

        def listed():
            return sorted(name for part in reader.read().parts for name in part if name)

        run.until(lambda: listed() == NAMES)
        directory.DirectoryWriter(session.topology)._write(dict.fromkeys(session.held, Names()))
        run.until(lambda: not listed())
        monkeypatch.setattr(directory, "RELIST_AFTER", 0)
        run.until(lambda: listed() == NAMES)
