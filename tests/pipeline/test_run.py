import json
import signal
import subprocess
import sys

import pytest

from monitor.state.sqlite.database import Database
from monitor.state.sqlite.last_commit import StorageError
from tests.support.command import monitor, running, wait_for
from tests.support.detection import START, noise


def lines(values, first=0):
    return "".join(
        json.dumps({"time": START + 60 * (first + index), "series": "pump", "value": value}) + "\n"
        for index, value in enumerate(values)
    )


def spiked():
    values = noise(400)
    values[300] = 99
    return values.tolist()


def test_alerts_go_to_stdout_and_a_summary_to_stderr(tmp_path):
    (tmp_path / "in.jsonl").write_text(lines(spiked()))
    result = monitor("run", tmp_path / "in.jsonl")
    assert [alert["status"] for alert in result.lines] == ["firing", "resolved"]
    assert result.lines[0]["position"]["line"] == 301
    assert "not scored), 1 over the threshold, 1 alert fired, 1 resolved, 0 rejected" in result.err


def test_a_bad_record_costs_only_itself(tmp_path):
    values = spiked()
    (tmp_path / "in.jsonl").write_text(lines(values[:99]) + "{oops\n" + lines(values[99:], 99))
    result = monitor("run", tmp_path / "in.jsonl", "--rejects", tmp_path / "rejects.jsonl")
    (reject,) = map(json.loads, (tmp_path / "rejects.jsonl").read_text().splitlines())
    assert (reject["position"]["line"], reject["record"]) == (100, "{oops")
    assert "400 readings" in result.err
    assert len(result.lines) == 2


def test_a_run_whose_records_are_all_rejected_fails(tmp_path):
    (tmp_path / "in.jsonl").write_text("{oops\n" * 50)
    assert "every record was rejected (50)" in monitor("run", tmp_path / "in.jsonl", status=1).err


def test_a_missing_file_is_one_line(tmp_path):
    (line,) = monitor("run", tmp_path / "absent.csv", status=1).err.splitlines()
    assert "absent.csv" in line


def test_until_idle_ends_a_tail(tmp_path):
    (tmp_path / "in.jsonl").write_text(lines(spiked()))
    words = ("--follow", "--until-idle", "0.2", "--listen", "off")
    assert len(monitor("run", tmp_path / "in.jsonl", *words).lines) == 2


def test_readings_that_are_read_again_after_a_failed_commit_count_once(tmp_path, monkeypatch):
    (tmp_path / "in.jsonl").write_text(lines(spiked()))
    commit, failures = Database.commit, [StorageError("the disk is full")]

    def failing_once(store, messages, *rest):
        if failures and any(messages.values()):
            raise failures.pop()
        return commit(store, messages, *rest)

    monkeypatch.setattr(Database, "commit", failing_once)
    words = ("--follow", "--until-idle", "0.2", "--listen", "off", "--state", tmp_path / "state")
    log = monitor("run", tmp_path / "in.jsonl", *words).err
    assert not failures
    assert "Done: 400 readings" in log
    assert " 1 over the threshold, 1 alert fired" in log


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_cleanly_and_resolves_nothing(tmp_path, number):
    (tmp_path / "in.jsonl").write_text(lines(spiked()[:302]))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with running("run", tmp_path / "in.jsonl", "--follow", "--listen", "off", **pipes) as process:
        assert json.loads(process.stdout.readline())["status"] == "firing"
        process.send_signal(number)
        out, err = process.communicate()
    assert (process.returncode, out) == (0, "")
    assert "302 readings" in err


SIGTERM_IN_A_FINALIZER = """
import signal, sys
from monitor.cli import main

class Finalizer:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

def strike(event, details):
    if event == "open" and str(details[0]).endswith("feed.jsonl") and not struck:
        struck.append(True)
        Finalizer()

struck = []
sys.addaudithook(strike)
main(sys.argv[1:])
sys.exit("the signal was lost")
"""


@pytest.mark.parametrize(
    "words",
    [
        ["run", "in.jsonl", "--alerts", "feed.jsonl", "--listen", "off"],
        ["demo", "--feed", "feed.jsonl", "--duration", "1"],
    ],
)
def test_sigterm_during_the_start_is_never_lost(tmp_path, words):
    (tmp_path / "in.jsonl").write_text(lines([1.0]))
    command = [sys.executable, "-c", SIGTERM_IN_A_FINALIZER, *words]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Done" not in done.stderr


def test_a_changed_config_is_picked_up_and_a_broken_one_is_not(tmp_path):
    feed, config, log = tmp_path / "in.jsonl", tmp_path / "monitor.yaml", tmp_path / "log"
    feed.write_text(lines(spiked()[:302]))
    config.write_text("detector: normal\nlisten: off\nthreshold: 30")

    def append(values, first):
        with feed.open("a") as file:
            file.write(lines(values, first))

    with (
        log.open("w") as stderr,
        running(
            "run", feed, "--follow", "-c", config, stdout=subprocess.PIPE, stderr=stderr
        ) as run,
    ):
        firing = json.loads(run.stdout.readline())
        config.write_text("detector: normal\nlisten: off\nthreshold: 40")
        wait_for(lambda: "Reloaded" in log.read_text())
        append([50.0] * 20, 302)
        resolved = json.loads(run.stdout.readline())
        assert (firing["threshold"], resolved["threshold"]) == (30, 40)
        assert (resolved["id"], resolved["status"]) == (firing["id"], "resolved")

        config.write_text("threshold: [")
        run.send_signal(signal.SIGHUP)
        wait_for(lambda: "old settings stay in force" in log.read_text())
        append([99.0], 322)
        assert json.loads(run.stdout.readline())["threshold"] == 40


def test_a_kafka_address_is_known_in_any_case(tmp_path):
    (tmp_path / "in.jsonl").write_text(lines([1.0]))
    for words in (["KAFKA://127.0.0.1"], [tmp_path / "in.jsonl", "--alerts", "Kafka://127.0.0.1"]):
        assert "names no topic" in monitor("run", *words, "--listen", "off", status=2).err
