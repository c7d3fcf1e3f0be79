"""A source that is added with one module and one line works with every command."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from monitor.sources import SOURCES
from tests.contract.driver import Run, comparable, feed, uninterrupted
from tests.contract.local_harness import LocalHarness
from tests.support import counter_source
from tests.support.command import monitor

ADDRESS, RECORDS = "counter://1400", feed(1400)


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    monkeypatch.setitem(SOURCES, "counter://", counter_source.PATH)


@pytest.fixture
def harness(tmp_path):
    (made := LocalHarness(tmp_path)).flags.update(input=ADDRESS, follow=False)
    return made


@pytest.mark.parametrize("point", ["commit_method", "inside_commit", "delivered"])
def test_it_is_killed_and_resumed(harness, point):
    victim = [sys.executable, "-m", "tests.contract.victim", harness.commit_method, "after"]
    flags = json.dumps({**harness.flags, "detector": "normal"})
    words = [*victim, getattr(harness, point), flags, "tests.support.counter_source:register"]
    ended = subprocess.run(words, cwd=Path(__file__).parents[2], timeout=200)
    assert ended.returncode == -signal.SIGKILL
    with Run(harness.flags) as run:
        models = run.finish()
    assert (comparable(harness.alerts()), models) == uninterrupted(RECORDS, "normal")


def test_its_journal_is_replayed_by_a_restart_and_by_the_state_command(harness):
    del harness.flags["state"]
    with Run(harness.flags) as run:
        for count, checkpoint in ((900, True), (2700, False)):
            run.until(lambda count=count: run.read >= count)
            run.commit(checkpoint)
    listed = monitor("state", "list", ADDRESS, "--json").lines
    assert [each["readings"] for each in listed] == [900] * 3
    with Run(harness.flags) as run:
        models = run.finish()
    assert (run.replayed, run.read) == (1800, 1500)
    assert (comparable(harness.alerts()), models) == uninterrupted(RECORDS, "normal")


def test_it_is_opened_again_after_a_failed_commit(harness):
    with Run(harness.flags) as run:
        run.until(lambda: run.output.alerts)
        with harness.storage_failing(run.backend):
            assert not run.commit()
        models = run.finish()
    assert (comparable(harness.alerts()), models) == uninterrupted(RECORDS, "normal")


def test_the_offline_commands_read_it_to_its_end(tmp_path):
    (data := tmp_path / "feed.jsonl").write_bytes(b"\n".join(RECORDS))
    (labels := tmp_path / "labels.csv").write_text(
        "series,start,end\nfan,2026-01-01T15:50:00Z,2026-01-01T15:53:00Z\n"
    )
    for words in (["score"], ["fit", "--json"], ["calibrate", "--labels", labels, "--force"]):
        assert monitor(*words, ADDRESS).out == monitor(*words, data).out != ""
    assert "4,200 readings of 3 series" in monitor("check", ADDRESS).out


@pytest.mark.parametrize("command", ["run", "run --follow", "score", "fit", "check", "state list"])
@pytest.mark.parametrize("address", ["kafak://localhost/topic", "HTTP://ann:secret@localhost"])
def test_an_unknown_scheme_is_a_usage_error(command, address):
    result = monitor(*command.split(), address, status=2)
    assert "prometheus+https:// or counter://" in result.out + result.err
    assert "secret" not in result.out + result.err
