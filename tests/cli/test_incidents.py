"""The commands about incidents, as they are typed. The contract suite has their effects."""

import pytest

from monitor.core.model import Model
from monitor.state import publishing
from monitor.state.model_file import save_model
from tests.contract.live import Live, Plant
from tests.contract.local_harness import LocalHarness
from tests.support.command import monitor

METERS = [f"meter-{number}" for number in range(12)]


@pytest.fixture
def state(tmp_path):
    harness, plant = LocalHarness(tmp_path), Plant("pump\x1b[2J", *METERS)
    with Live(harness, timezone="Asia/Tokyo") as run:
        run.feed(plant(99) + plant(1, **{"pump\x1b[2J": 30}) + plant(30))
        run.feed(plant(2, **dict.fromkeys(METERS, 30)))
    return harness.state


def test_a_crowd_is_one_row_and_an_incident_shows_its_readings(state):
    _, pump, crowd = monitor("incidents", state).out.splitlines()
    assert "recovered" in pump and "12 open" in crowd and "12 incidents of meter*" in crowd
    assert len(monitor("incidents", state, "--all").out.splitlines()) == 14
    assert len(monitor("incidents", state, "--json", "--until", "2026-01-01 11:00").lines) == 1
    shown = monitor("incidents", "--state", state, pump[:6]).out
    assert "above the threshold" in shown and "\x1b" not in shown + pump
    assert [line[:20] for line in shown.splitlines() if line.endswith("fired")] == [
        "2026-01-01T01:39:00Z"
    ]


def test_feedback_and_mutes_are_listed_and_undone(state):
    id = monitor("incidents", state, "--json").lines[0]["id"]
    monitor("feedback", state, id, "TRUE")
    period = ("--since", "2026-01-01 10:00", "--until", "2026-01-01T01:30Z")
    monitor("feedback", state, "--missed", "meter-3", *period)
    verdict, miss = monitor("feedback", state, "--list", "--json").lines
    assert (verdict["is_real"], miss["since"]) == (True, "2026-01-01T01:00:00Z")
    monitor("feedback", state, miss["id"], "--undo")
    assert monitor("feedback", state, "--list").out.splitlines()[1].split()[:2] == [id, "real"]
    assert "whole name" in monitor("mute", state, "meter", "--for", "2h").err
    monitor("mute", state, "meter", "--undo")
    assert "whole name" not in monitor("mute", "meter-*", "--for", "2h", "--state", state).err
    (mute,) = monitor("mute", state, "--list", "--json").lines
    monitor("mute", state, "--undo", mute["id"])
    assert monitor("mute", state, "--list").out == "Nothing is muted.\n"


def test_mistakes_are_named(state, tmp_path):
    id = monitor("incidents", state, "--json").lines[0]["id"]
    save_model(Model(detector="auto"), other := tmp_path / "auto.json")
    for words, status, cause in [
        (("feedback", state, "abcd", "false"), 1, "no incident abcd"),
        (("feedback", state, id, "maybe"), 2, "true (a real fault) or false"),
        (("feedback", state, "--missed", "meter-1"), 2, "--since and --until"),
        (("feedback", state, "--missed", "metre-1", "--since", "2h", "--until", "1h"), 1, "mean"),
        (("accept", state, id), 1, "is over (recovered)"),
        (("mute", state, "*", "--for", "soon"), 2, "not a duration"),
        (("mute", state, "*", "--for", "never"), 2, "up to a year"),
        (("mute", state, " ", "--for", "1h"), 2, "a glob is text"),
        (("mute", tmp_path / "typo", "*", "--for", "1h"), 1, "has no state"),
        (("publish", other, state), 2, "--detector normal"),
        (("publish", state, "--rollback"), 1, "nothing is published"),
    ]:
        assert cause in monitor(*words, status=status).err
    assert not (state / "commands.db").exists()


def test_only_the_last_few_models_are_kept(state, tmp_path):
    for threshold in range(30, 31 + publishing.KEPT):
        save_model(Model(detector="normal", threshold=threshold), tmp_path / "model.json")
        monitor("publish", tmp_path / "model.json", state)
    for _ in range(publishing.KEPT - 1):
        monitor("publish", state, "--rollback")
    assert "no longer kept" in monitor("publish", state, "--rollback", status=1).err
    assert monitor("state", "export", state).lines[0]["threshold"] == 31
    monitor("publish", state, "--withdraw")
    assert monitor("state", "export", state).lines[0]["threshold"] is None


def test_a_damaged_list_of_commands_names_the_way_out(state):
    (state / "commands.db").write_bytes(b"?" * 5000)
    assert "move that file away" in monitor("mute", state, "--list", status=1).err
