"""`monitor run` on files and pipes, as a user runs it."""

import json
import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from monitor.delivery.sinks.lines import StdoutSink
from monitor.state.sqlite.folder import default_folder
from tests.contract.driver import Run, comparable, feed, minutes, models, uninterrupted
from tests.contract.local_harness import LocalHarness
from tests.support.command import monitor, running

RECORDS = feed(1100)


def text(records):
    return b"".join(record + b"\n" for record in records)


def run(*words, status=0):
    return monitor("run", "--detector", "normal", *words, status=status)


@pytest.fixture
def data(tmp_path):
    path = tmp_path / "feed.jsonl"
    path.write_bytes(text(RECORDS))
    return path


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def pipe(monkeypatch):
    """The writing end of standard input."""
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", buffering=0) as writer:
        monkeypatch.setattr(sys, "stdin", stdin)
        yield writer


def test_a_plain_run_keeps_no_state(data):
    first = run(data).lines
    assert comparable(first) == uninterrupted(RECORDS, "normal")[0]
    assert run(data).lines == first
    assert not default_folder(str(data)).exists()


def test_with_state_each_run_reads_only_what_is_new(data, state):
    whole = run(data).lines
    content, alerts = data.read_bytes(), []
    for end in (len(content) * 8 // 10, len(content) * 9 // 10, len(content) - 1, len(content) - 1):
        data.write_bytes(content[:end])
        alerts += run(data, "--state", state).lines
    assert alerts == whole
    assert monitor("state", "show", state, "valve", "--json").lines[0]["readings"] == 1100


def test_models_carry_over_to_another_input_and_back(tmp_path, state):
    monday, tuesday = tmp_path / "monday.jsonl", tmp_path / "tuesday.jsonl"
    monday.write_bytes(text(minutes(RECORDS, 0, 852)))
    tuesday.write_bytes(text(minutes(RECORDS, 852)))
    results = [run(path, "--state", state) for path in (monday, tuesday, monday, tmp_path)]
    alerts = [alert for result in results for alert in result.lines]
    assert comparable(alerts) == uninterrupted(RECORDS, "normal")[0]
    assert all("Done: 0 readings" in result.err for result in results[2:])


def test_following_keeps_state_by_default_and_says_where(data, monkeypatch):
    follow = ("--follow", "--until-idle", "0.1", "--listen", "127.0.0.1:0")
    first = run(data, *follow)
    assert first.lines
    assert str(default_folder(str(data))) in first.err
    monkeypatch.chdir(data.parent)
    assert run(data.name, *follow).lines == []


def test_alerts_and_rejects_go_to_their_files(data, tmp_path):
    data.write_bytes(text([*RECORDS, b"{oops"]))
    alerts, rejects = tmp_path / "out.jsonl", tmp_path / "bad.jsonl"
    assert run(data, "--alerts", alerts, "--rejects", rejects).out == ""
    assert alerts.read_text() == run(data).out
    assert json.loads(rejects.read_text())["position"] == {"file": str(data), "line": 3301}


def test_bad_targets_and_inputs_get_one_line(data, tmp_path, state):
    assert "cannot write" in run(data, "--alerts", tmp_path / "no/such.jsonl", status=1).err
    assert "both the input and a target" in run(data, "--alerts", data, status=2).err
    assert "cannot keep state" in run(data, "--state", data, status=1).err
    assert "no such file" in run(tmp_path / "typo.csv", "--state", state, status=1).err
    assert not state.exists()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")  # noqa: PTH110
def test_undelivered_alerts_fail_the_run_and_wait_for_the_next(data, state, monkeypatch):
    monkeypatch.setattr("monitor.delivery.dispatcher.LAST_TRIES", 0.01)
    assert "not delivered" in run(data, "--alerts", "/dev/full", status=1).err
    failed = run(data, "--state", state, "--alerts", "/dev/full", status=1)
    assert "No space left" in failed.err
    assert run(data, "--state", state).lines == run(data).lines


def test_a_second_process_on_one_folder_is_refused(data, state):
    with Run({"input": str(data), "state": str(state), "alerts": os.devnull}):
        refusal = run(data, "--state", state, status=1)
    assert "in use by another monitor" in refusal.err
    assert run(data, "--state", state).lines


def test_state_and_alerts_ask_macos_to_flush_the_drive(data, state, tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr("fcntl.F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr("fcntl.fcntl", lambda _, command: asked.append(command))
    with Run({"input": str(data), "state": str(state), "alerts": str(tmp_path / "out")}) as run:
        assert run.backend._database._connection.execute("PRAGMA fullfsync").fetchone() == (1,)
        run.finish()
    assert asked == [51]


def newer(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")


def flipped(path):
    with closing(sqlite3.connect(path)) as database:
        (part,) = database.execute("SELECT body FROM parts ORDER BY length(body) DESC").fetchone()
    path.write_bytes(path.read_bytes().replace(part[-20:], part[-20:][::-1]))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (newer, "upgrade monitor"),
        (flipped, "checksum"),
        (lambda path: path.write_bytes(b"not a database" * 99), "corrupt"),
        (lambda path: os.truncate(path, 0), "corrupt"),
        (lambda path: os.truncate(path, 40_000), "corrupt"),
    ],
)
def test_a_damaged_database_is_refused_untouched(data, state, damage, cause):
    run(data, "--state", state)
    damage(state / "state.db")
    before = {path: path.read_bytes() for path in state.iterdir()}
    (line,) = run(data, "--state", state, status=1).err.splitlines()
    assert cause in line
    assert "move that folder away" in line
    assert {path: path.read_bytes() for path in state.iterdir()} == before


def test_a_slow_pipe_alerts_while_it_is_still_open():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running("run", "-", "--detector", "normal", **pipes) as process:
        process.stdin.write(text(minutes(RECORDS, 0, 851)))
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["status"] == "firing"
        process.stdin.close()
        assert process.wait() == 0


def test_piped_input_survives_a_crash_and_a_full_disk(tmp_path, pipe):
    harness = LocalHarness(tmp_path)
    flags = harness.flags | {"input": "-"}

    def send(run, start, stop):
        pipe.write(text(minutes(RECORDS, start, stop)))
        run.take(3 * (stop - start))

    with Run(flags) as first:
        for start in range(0, 900, 100):
            send(first, start, start + 100)
            assert first.commit()
    with Run(flags) as second:
        send(second, 900, 1100)
        with harness.storage_failing(second.backend):
            assert not second.commit()
        assert "disk is full" in second.backend.status().problems[0]
        second.take(600)
        assert second.commit()
        assert not second.backend.status().problems
        learned = models(second.engine)
    assert (comparable(harness.alerts()), learned) == uninterrupted(RECORDS, "normal")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells of a writer")
def test_half_a_row_waits_while_its_writer_has_the_file_open(tmp_path):
    path, state = tmp_path / "in.csv", tmp_path / "rows"
    rows = "".join(f"{60 * minute},pump,{50 + minute % 7 / 10}\n" for minute in range(200))
    with path.open("wb", buffering=0) as writer:
        writer.write(f"time,series,value\n{rows}12000,pump,5".encode())
        first = run(path, "--state", state)
        writer.write(b"0.2\n12060,pump,50.3")
    second = run(path, "--state", state)
    assert first.lines == second.lines == []
    assert "Done: 200 readings" in first.err
    assert "Done: 2 readings" in second.err


def test_a_closed_output_ends_the_run_as_a_broken_pipe(data, monkeypatch):
    def closed(sink, messages):
        raise BrokenPipeError

    monkeypatch.setattr(StdoutSink, "send", closed)
    with pytest.raises(BrokenPipeError), Run({"input": str(data)}) as run:
        run.finish()
        run.until(lambda: False)


def test_named_pipes_as_input_and_target(data, tmp_path):
    source, target = tmp_path / "in", tmp_path / "out"
    os.mkfifo(source)
    os.mkfifo(target)
    with ThreadPoolExecutor() as pool:
        pool.submit(source.write_bytes, data.read_bytes())
        heard = pool.submit(target.read_text)
        run(source, "--alerts", target)
    alerts = map(json.loads, heard.result().splitlines())
    assert comparable(alerts) == uninterrupted(RECORDS, "normal")[0]
