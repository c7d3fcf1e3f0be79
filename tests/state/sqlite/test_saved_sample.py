import gzip
import json
import sqlite3
from contextlib import closing

import pytest

from monitor.state.sqlite.folder import DATABASE
from tests.contract.driver import SERIES, Run
from tests.state.sqlite.sample import FLAGS, TEXT, sample_path
from tests.support.command import monitor
from tests.support.services import Receiver

RELEASED = [1]


def unpack(sample, folder):
    (folder / "state").mkdir()
    (folder / "feed.jsonl").write_bytes(TEXT)
    database = folder / "state" / DATABASE
    database.write_bytes(gzip.decompress(sample_path(sample).read_bytes()))
    return database


@pytest.mark.parametrize("version", RELEASED)
def test_state_saved_by_an_earlier_run_elsewhere_is_resumed(version, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    unpack(version, tmp_path)
    with Run(FLAGS, "auto") as run:
        run.finish()
        found = [run.engine.explain(name) for name in SERIES]
    assert (run.replayed, run.read) == (2 * 3, 47 * 3)
    assert [each["detector"] for each in found] == ["auto", "normal", "auto"]
    assert [each["readings"] for each in found] == [900] * 3
    assert [each["model"]["mean"] for each in found] == pytest.approx([50] * 3, abs=0.5)
    firing, resolved = map(json.loads, (tmp_path / "alerts.jsonl").read_text().splitlines())
    assert (firing["status"], resolved["status"]) == ("firing", "resolved")
    assert firing["id"] == resolved["id"]


@pytest.mark.parametrize("version", RELEASED)
def test_looking_at_old_state_leaves_it_as_it_is(version, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stored = (database := unpack(version, tmp_path)).read_bytes()
    listed = monitor("state", "list", "state", "--json").lines
    assert [each["readings"] for each in listed] == [853] * 3
    assert "holds 3 series" in monitor("check", "feed.jsonl", "--state", "state").out
    assert (
        "afresh"
        in monitor("run", "feed.jsonl", "--state", "state", "--detector", "normal", status=1).err
    )
    assert database.read_bytes() == stored


@pytest.mark.parametrize("table", ["setup", "cursors", "journal", "outbox"])
def test_a_migration_does_not_hide_damage(table, tmp_path):
    with closing(sqlite3.connect(unpack(1, tmp_path))) as database, database:
        database.execute(f"UPDATE {table} SET checksum = checksum + 1")
    assert "corrupt" in monitor("state", "list", tmp_path / "state", status=1).err


@pytest.mark.parametrize("reset", [False, True])
def test_alerts_that_waited_for_a_webhook_in_version_1_go_on(
    tmp_path, monkeypatch, receiver, reset
):
    """Release 0.1.0 read the first 852 minutes, with a webhook that was down."""
    monkeypatch.chdir(tmp_path)
    unpack("1-webhook", tmp_path)
    if reset:
        monitor("state", "reset", "state", SERIES[0])
    with Receiver() as added:
        hooks = ["--webhook", receiver.url, "--webhook", added.url]
        (tmp_path / "config.yaml").write_text("stale_after: never")
        result = monitor("run", "feed.jsonl", "--state", "state", "-c", "config.yaml", *hooks)
    (end,) = result.lines
    assert end["reason"] == ("expired" if reset else "recovered")
    told = [(body["status"], body["id"]) for body in receiver.bodies]
    assert told == [("firing", end["id"]), ("resolved", end["id"])]
    assert added.bodies == [end]
