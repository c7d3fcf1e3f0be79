"""Recalibrating under a running monitor."""

import json
from urllib.request import urlopen

import polars as pl
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.command import free_port, monitor, running, wait_for
from tests.support.labelled import calibrate, save, spiky


def metrics(port):
    try:
        with urlopen(f"http://127.0.0.1:{port}/metrics", timeout=10) as response:
            families = text_string_to_metric_families(response.read().decode())
    except OSError:
        return {}
    return {sample.name: sample.value for family in families for sample in family.samples}


def test_a_running_monitor_takes_the_new_threshold_and_loses_no_reading(tmp_path):
    model, feed, alerts = (tmp_path / name for name in ("model.json", "feed.csv", "alerts.jsonl"))
    normal = save(tmp_path / "normal.csv", spiky(height=0))
    monitor("fit", normal, "--detector", "normal", "-o", model)
    labelled = save(tmp_path / "labelled.csv", spiky())
    spikes = spiky(every=1000, seed=1).drop("label")
    calm = spiky(20_000, height=0, seed=2).drop("label")
    lines = iter(pl.concat([spikes[:1000], calm[1000:]]).write_csv().splitlines(keepends=True))
    port, written = free_port(), -1

    def send(count, value=None):
        nonlocal written
        with feed.open("a") as file:
            for _, line in zip(range(count), lines, strict=False):
                file.write(f"{line.rpartition(',')[0]},{value}\n" if value else line)
                written += 1

    def wait_until_all_is_read():
        wait_for(lambda: metrics(port).get("monitor_readings_total") == written)

    send(1001)
    flags = ("--model", model, "--alerts", alerts, "--listen", f"127.0.0.1:{port}")
    with running("run", feed, "--follow", *flags) as process:
        wait_until_all_is_read()
        wait_for(
            lambda: metrics(port).get("monitor_series_threshold") == pytest.approx(23.93, 1e-3)
        )
        assert metrics(port)["monitor_anomalies_total"] == 0

        send(100)
        new = pytest.approx(calibrate(labelled, "-o", model)["threshold"])
        wait_for(lambda: send(5) or metrics(port).get("monitor_series_threshold") == new)
        send(20)
        send(1, value=spikes["value"].max())
        wait_until_all_is_read()
        process.terminate()
        assert process.wait(60) == 0

    [alert] = map(json.loads, alerts.read_text().splitlines())
    assert alert["threshold"] == new
    assert alert["score"] < 23.9
    assert alert["position"]["line"] == written + 1
