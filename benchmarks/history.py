"""What the history costs, and how soon a command acts: `python -m benchmarks.history [kafka]`."""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

os.environ.setdefault("POLARS_MAX_THREADS", "1")

import polars as pl

from benchmarks.support import report
from benchmarks.support.feed import SPIKE, Feed, json_lines
from benchmarks.support.processes import MONITOR, Monitor, Process, running
from benchmarks.support.topics import messages, scratch_topics, send
from monitor.config import load_settings
from monitor.history import Query
from monitor.state.where import open_state
from tests.support.command import wait_for

ROUNDS, READINGS, STORM, NEVER = 5, 8_000_000, 50_000, 1 << 62
WITHOUT_HISTORY = (
    "import sys; from monitor.cli import main; from monitor.detect.engine import Engine; "
    "Engine.keep_history = lambda *_: None; main(sys.argv[1:])"
)


def costs(folder: Path) -> None:
    report.header("Detector", "Series", "Incidents", "CPU", "Memory")
    for series, spike_every in ((1000, NEVER), (100_000, NEVER), (1000, 997)):
        feed = Feed(series, READINGS, spike_every).write(folder / "feed.jsonl")
        for detector in ("normal", "auto"):
            words = ["run", feed, "--detector", detector, "--state", folder / "state"]
            runs = []
            for command in [[sys.executable, "-c", WITHOUT_HISTORY], MONITOR] * ROUNDS:
                shutil.rmtree(folder / "state", ignore_errors=True)
                runs.append(Process([*command, *words]).finish())
            pairs = list(zip(runs[::2], runs[1::2], strict=True))
            cpu = median(kept.cpu / plain.cpu - 1 for plain, kept in pairs)
            memory = median(kept.megabytes - plain.megabytes for plain, kept in pairs)
            incidents = READINGS // spike_every
            report.row(
                detector, f"{series:,}", f"{incidents:,}", f"{cpu:+.0%}", f"{memory:+.0f} MB"
            )


def timed(action) -> str:
    began = time.perf_counter()
    action()
    return f"{time.perf_counter() - began:.2f} s"


def storm(send, where: str, *flags: str) -> None:
    """All series of a fleet fail at once, and are then muted."""
    feed, rounds = Feed(STORM, NEVER, NEVER), 40
    send(feed.frame(0, rounds * STORM))
    with running(Monitor([where, "--detector", "normal", "--alpha", "1e-12", *flags])) as monitor:

        def until(metric: str, count: int) -> None:
            wait_for(lambda: monitor.metric(metric) >= count, timeout=600)

        until("monitor_readings_total", rounds * STORM)
        history = open_state(where, load_settings()).history
        faults = feed.frame(rounds * STORM, (rounds + 1) * STORM).with_columns(value=pl.lit(SPIKE))
        send(faults[:1])
        until('monitor_alerts_total{kind="anomaly"}', 1)
        mute = timed(
            lambda: (
                history.mute("sensor-0", 600),
                until('monitor_resolved_total{kind="anomaly"}', 1),
            )
        )
        report.row("From one mute to its committed alert", mute)
        send(faults[1:])
        stored = timed(lambda: until('monitor_alerts_total{kind="anomaly"}', STORM))
        report.row(f"{STORM:,} incidents committed, with their history", stored)
        report.row("The first listing", timed(lambda: history.incidents(limit=50)))
        report.row("Grouping them", timed(history.groups))
        assert history.incidents(limit=0).total == STORM and history.groups().total == 1
        report.row("A search", timed(lambda: history.incidents(Query(search="sensor-4999"))))
        last = history.incidents(limit=1).items[0].alert.id
        wait_for(lambda: len(history.evidence(last)))
        first = history.groups().items[0].id
        report.row("One's evidence", timed(lambda: history.evidence(first)))
        first_open = history.incidents(offset=STORM - 2, limit=1).items[0].alert.id
        for verb, id, *rest in (("feedback", first_open, "false"), ("accept", last)):
            resolved = monitor.metric('monitor_resolved_total{kind="anomaly"}')
            began, command = time.perf_counter(), Process([*MONITOR, verb, where, id, *rest])
            until('monitor_resolved_total{kind="anomaly"}', resolved + 1)
            seconds, cpu = time.perf_counter() - began, command.finish().cpu
            what = f"From starting `monitor {verb}` to its committed alert"
            report.row(what, f"{seconds:.2f} s; the whole command takes {cpu:.2f} s of CPU")
        history.mute("*", 600)
        muted = timed(lambda: until('monitor_resolved_total{kind="anomaly"}', STORM))
        report.row("Muting them all", muted)


def main(words: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["XDG_STATE_HOME"] = name
        if words == ["kafka"]:
            with scratch_topics() as topics:
                topic = topics.create(4)
                report.header("On Kafka", "Takes")
                url = topics.broker.url(topic)

                def produce(frame: pl.DataFrame) -> None:
                    send(topics.producer, topic, messages(frame))
                    topics.producer.flush()

                storm(produce, url)
            return
        report.header("On files", "Takes")
        with (folder / "live.jsonl").open("ab", buffering=0) as file:
            storm(lambda frame: file.write(json_lines(frame)), file.name, "--follow")
        if words != ["files"]:
            costs(folder)


if __name__ == "__main__":
    main(sys.argv[1:])
