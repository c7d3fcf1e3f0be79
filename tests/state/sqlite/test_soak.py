"""200 SIGKILLs at seeded moments, while the input grows and is rotated."""

import json
import random
import signal
import time
from contextlib import closing
from datetime import datetime

import pytest

from monitor.config import load_settings
from monitor.state.where import open_state
from tests.contract.driver import Run, comparable, feed, uninterrupted
from tests.sources.files.scene import Scene
from tests.state.sqlite import life
from tests.support.command import monitor, wait_for

KILLS, RECORDS_A_LIFE = 100, 1500


def live_and_die(scene, words, text, chance, will_alert):
    """Feed one process `text` in odd pieces, and kill it somewhere along the way."""
    log = scene.alerts.with_name("log")
    process = life.begin(words, log)
    try:
        wait_for(lambda: b"Resuming" in log.read_bytes() or process.exitcode, timeout=600)
        known, half = scene.alerts.stat().st_size, len(text) // 2
        scene.append(text[:half])
        text = text[half:]
        # Some die replaying, and the others once they have sent something.
        if chance.random() < 0.8 and will_alert:
            wait_for(lambda: scene.alerts.stat().st_size > known or process.exitcode, timeout=600)
        for _ in range(chance.randrange(30)):
            size = chance.randrange(2500)
            scene.append(text[:size])
            text = text[size:]
            time.sleep(chance.uniform(0, 0.01))
    finally:
        process.kill()
        process.join()
    assert process.exitcode == -signal.SIGKILL, log.read_text()
    scene.append(text)


@pytest.mark.soak
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("detector", ["normal", "auto"])
def test_sigkills_lose_and_double_nothing(tmp_path, detector):
    chance = random.Random(detector)
    records = feed((KILLS + 2) * RECORDS_A_LIFE // 3)
    scene = Scene(tmp_path, "feed.jsonl")
    words = [scene.log, "--follow", "--detector", detector, "--listen", "127.0.0.1:0"]
    words += ["--state", scene.flags["state"], "--alerts", scene.alerts]
    lives = [
        b"".join(record + b"\n" for record in records[start : start + RECORDS_A_LIFE])
        for start in range(0, len(records), RECORDS_A_LIFE)
    ]
    scene.append(lives[0] + lives[1])
    with Run(scene.flags, detector) as run:
        run.finish()
    wanted = uninterrupted(records, detector)
    times = [datetime.fromisoformat(alert["time"]).timestamp() for alert in wanted[0]]
    for text in lives[2:]:
        # `auto` comes to take the feed's regular faults for a routine.
        first, *_, last, _ = text[: len(text) // 2].split(b"\n")
        start, stop = (json.loads(line)["time"] for line in (first, last))
        live_and_die(scene, words, text, chance, any(start <= at < stop for at in times))
        if chance.random() < 0.2:
            chance.choice([scene.rename, scene.copytruncate])()
    with Run(scene.flags, detector) as run:
        models = run.finish()
        assert not run.backend.status().losses
    alerts = [json.loads(line) for line in scene.alerts.read_bytes().splitlines()]
    assert (comparable(alerts), models) == wanted
    history = monitor("incidents", scene.flags["state"], "--json").lines
    latest = {alert["id"]: alert | {"verdict": None} for alert in alerts}
    assert {each["id"]: each for each in history} == latest
    with closing(open_state(scene.flags["state"], load_settings())) as state:
        assert all(len(state.history.evidence(id)) for id in latest)
