"""Whatever happens to a run, its alerts and models are those of an uninterrupted one."""

import json
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from monitor.config import load_settings
from monitor.core.errors import StateError
from monitor.detect.snapshot import HEADER
from monitor.pipeline.listener import Listener
from monitor.pipeline.loop import Pipeline
from monitor.state import checkpoints
from monitor.state.backend import Shards, open_backend
from monitor.state.model_file import load_policy
from tests.contract.driver import Run, comparable, feed, minutes, models, uninterrupted
from tests.support.command import monitor, wait_for

RECORDS = feed(1400)


def assert_finishes_as_if_uninterrupted(harness, detector, records=RECORDS):
    with Run(harness.flags, detector) as run:
        learned = run.finish()
    assert (comparable(harness.alerts()), learned) == uninterrupted(records, detector)
    history = monitor("incidents", *harness.where, "--json").lines
    latest = {alert["id"]: alert | {"verdict": None} for alert in harness.alerts()}
    assert {each["id"]: each for each in history} == latest


def read_and_commit(harness, detector, records, checkpoint):
    harness.append(records)
    with Run(harness.flags, detector) as run:
        run.take(len(records))
        assert run.commit(checkpoint)
    return run


def test_sigkill_at_each_point_of_a_commit(harness, detector):
    read_and_commit(harness, detector, minutes(RECORDS, 0, 900), checkpoint=True)
    points = [
        ("after", harness.commit_method),
        ("before", harness.commit_method),
        ("after", harness.inside_commit),
        ("after", harness.delivered),
    ]
    flags = json.dumps({**harness.flags, "detector": detector})
    for start, point in zip(range(900, 1300, 100), points, strict=True):
        harness.append(minutes(RECORDS, start, start + 100))
        victim = [sys.executable, "-m", "tests.contract.victim", harness.commit_method]
        ended = subprocess.run([*victim, *point, flags], cwd=Path(__file__).parents[2], timeout=200)
        assert ended.returncode == -signal.SIGKILL
    harness.append(minutes(RECORDS, 1300))
    assert_finishes_as_if_uninterrupted(harness, detector)


def test_random_batches_commits_and_restarts(harness, detector):
    chance, sent, unread = random.Random(7), 0, 0
    for _ in range(4):
        with Run(harness.flags, detector) as run:
            for _ in range(6):
                records = RECORDS[sent : sent + chance.choice([1, 2, 40, 300, 500])]
                harness.append(records)
                sent, unread = sent + len(records), unread + len(records)
                run.take(unread - run.read)
                if chance.random() < 0.6:
                    assert run.commit(checkpoint=chance.random() < 0.3)
                    unread = run.read = 0
    harness.append(RECORDS[sent:])
    assert_finishes_as_if_uninterrupted(harness, detector)


def test_input_between_checkpoint_and_mark_is_replayed_without_alerting_again(harness, detector):
    read_and_commit(harness, detector, minutes(RECORDS, 0, 900), checkpoint=True)
    read_and_commit(harness, detector, minutes(RECORDS, 900), checkpoint=False)
    with Run(harness.flags, detector) as run:
        run.until(lambda: run.backend.status().caught_up)
    assert (run.replayed, run.read) == (len(minutes(RECORDS, 900)), 0)
    assert_finishes_as_if_uninterrupted(harness, detector)


@pytest.mark.parametrize("checkpoint", [True, False])
def test_rejects_alone_advance_the_position(harness, checkpoint):
    read_and_commit(harness, "normal", RECORDS[:9], checkpoint=True)
    read_and_commit(harness, "normal", [b"{broken %d" % n for n in range(3)], checkpoint)
    read_and_commit(harness, "normal", RECORDS[9:], checkpoint)
    assert [reject["record"] for reject in harness.rejects()] == [f"{{broken {n}" for n in range(3)]
    assert_finishes_as_if_uninterrupted(harness, "normal")


@pytest.mark.parametrize(
    ("damage", "detector_now", "cause"),
    [
        (lambda pages: {0: pages[0][:-9] + bytes(8) + b"?"}, "normal", "corrupt"),
        (lambda pages: {HEADER: b"\xff" + pages[HEADER][1:]}, "normal", "upgrade"),
        (lambda pages: {}, "hotelling", "--detector normal"),
    ],
    ids=["corrupt", "newer", "other detector"],
)
def test_unfit_state_is_refused_untouched(harness, damage, detector_now, cause):
    read_and_commit(harness, "normal", RECORDS[:300], checkpoint=True)
    harness.overwrite_pages(damage(harness.pages()))
    harness.append(RECORDS[300:])
    before = harness.stored()
    with pytest.raises(StateError, match=cause) as refusal, Run(harness.flags, detector_now) as run:
        run.finish()
    assert "afresh" in str(refusal.value)
    assert harness.stored() == before
    assert harness.alerts() == []


def test_a_failed_commit_loses_and_doubles_nothing(harness, detector):
    read_and_commit(harness, detector, minutes(RECORDS, 0, 900), checkpoint=True)
    harness.append(minutes(RECORDS, 900))
    with Run(harness.flags, detector) as run:
        run.take(len(minutes(RECORDS, 900)))
        with harness.storage_failing(run.backend):
            assert not run.commit(checkpoint=True)
        assert not run.backend.status().ready
        run.take(len(minutes(RECORDS, 900)))
        assert run.commit()
    assert_finishes_as_if_uninterrupted(harness, detector)


def test_alerts_wait_for_a_target_that_is_down(harness, detector):
    harness.append(RECORDS)
    with Run(harness.flags, detector) as run:
        run.take(len(RECORDS))
        with harness.target_down():
            run.commit()
            run.until(lambda: run.backend.status().problems)
        run.finish()
        wait_for(lambda: not run.backend.status().outbox_depth)
        run.until(lambda: not run.backend.status().problems)
    assert_finishes_as_if_uninterrupted(harness, detector)


@pytest.mark.parametrize("checkpoint", [True, False])
def test_a_restart_neither_resolves_nor_repeats_an_incident(harness, detector, checkpoint):
    read_and_commit(harness, detector, minutes(RECORDS, 0, 800), checkpoint=True)
    read_and_commit(harness, detector, minutes(RECORDS, 800, 856), checkpoint)
    assert harness.alerts()[-1]["status"] == "firing"
    harness.append(minutes(RECORDS, 856))
    assert_finishes_as_if_uninterrupted(harness, detector)


def test_what_a_stage_gives_on_a_quiet_feed_is_stored_with_its_alerts(
    harness, mean_stage, monkeypatch
):
    monkeypatch.setattr(mean_stage, "quiet_after", 0.3)
    harness.append(minutes(RECORDS, 0, 849) + minutes(RECORDS, 850, 851))
    settings = load_settings({**harness.flags, "detector": "normal"})
    # It stops as a crash would, with no last checkpoint.
    (crash := Listener()).committed = lambda alerts, *_: alerts and sys.exit()
    with pytest.raises(SystemExit):
        Pipeline(open_backend(settings, Shards(load_policy(settings))), [crash]).run()
    with Run(harness.flags) as run:
        run.until(lambda: run.backend.status().caught_up)
        assert run.engine.idle(60) is None
        assert run.engine.explain("pump-é.mean")["readings"] == 849 // 3 + 1
        assert [alert.id for alert in run.engine.open_alerts()] == [
            a["id"] for a in harness.alerts()
        ]
    assert len(harness.alerts()) == 1


@pytest.mark.parametrize("steps", [1, 3, None], ids=["begun", "half stored", "stored"])
def test_alerts_and_sweeps_commit_while_a_checkpoint_goes_on(harness, monkeypatch, steps):
    monkeypatch.setattr("monitor.detect.engine.FEW_SERIES", 0)
    read_and_commit(harness, "auto", minutes(RECORDS, 0, 800), checkpoint=True)
    for name in ("FIRST_STEP", "LEAST_STEP", "LARGEST_STEP"):
        monkeypatch.setattr(checkpoints, name, 1)
    with Run(harness.flags, "auto") as run:
        for start in range(800, 1100, 100)[:steps]:
            harness.append(minutes(RECORDS, start, start + 100))
            run.take(300)
            run.output.alerts.extend(run.engine.sweep(3600.0))
            assert run.commit(checkpoint=start == 800)
            assert run.backend.is_saving
        while not steps and run.backend.is_saving:
            assert run.commit()
        wanted = models(run.engine), run.engine.open_alerts()
    sent = harness.alerts()
    assert {alert["kind"] for alert in sent} == {"anomaly", "silent"}
    with Run(harness.flags, "auto") as run:
        run.until(lambda: run.backend.status().caught_up)
        assert (run.replayed, run.read) == (300 * (steps or 2), 0)
        assert (models(run.engine), run.engine.open_alerts()) == wanted
        run.finish()
    assert harness.alerts() == sent
