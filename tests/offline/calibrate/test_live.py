"""Recalibrating under a running monitor."""

import json
from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen

import polars as pl
import pytest
from prometheus_client.parser import text_string_to_metric_families

from monitor.core.model import Model
from monitor.state.model_file import save_model
from tests.state.kafka.scene import Scene
from tests.support.command import free_port, monitor, running, wait_for
from tests.support.labelled import calibrate, requests, save, spiky


def page(port):
    try:
        with urlopen(f"http://127.0.0.1:{port}/metrics", timeout=10) as response:
            return response.read().decode()
    except OSError:
        return ""


def metrics(port):
    families = text_string_to_metric_families(page(port))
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


def test_late_labels_on_a_topic_recalibrate_three_workers(broker, tmp_path):
    def scored(seed):
        frame = requests(3000, seed).with_columns(pl.col("time") + 1500 * seed)
        return frame.with_columns(series=pl.format("model-{}", pl.int_range(3000) % 12))

    def on_all_workers(name):
        return [metrics(port).get(name) for port in ports]

    flags = {"detector": "score", "every_exceedance": True, "label_key": "request_id"}
    save_model(Model(detector="score", threshold=5.0), model := tmp_path / "model.json")
    with Scene(broker, tmp_path, **flags, model=str(model)) as scene:
        ports, outcomes = [free_port() for _ in range(3)], broker.create(partitions=2)
        for port in ports:
            scene.process("--listen", f"127.0.0.1:{port}")
        early, during, late = map(scored, range(3))
        scene.send(early.drop("label").to_dicts())
        wait_for(lambda: scene.members() == 3 and all(on_all_workers("monitor_series")), 180)
        broker.produce(outcomes, early.select("request_id", "label").reverse().to_dicts())

        with ThreadPoolExecutor() as pool:
            sending = pool.submit(
                lambda: [
                    scene.send(part.to_dicts()) for part in during.drop("label").iter_slices(30)
                ]
            )
            words = ("-c", tmp_path / "monitor.yaml", "--labels", broker.url(outcomes))
            summary = calibrate(url := broker.url(scene.topic), *words, "--publish", url)
            sending.result()
        assert summary["threshold"] == pytest.approx(3.22, abs=0.2)
        assert summary["joined"]["labels"] == 3000 and summary["old_threshold"] == 5
        wait_for(lambda: all(summary["published"] in page(port) for port in ports))
        scene.send(late.drop("label").to_dicts())
        scene.wait_until_committed()
        alerts = [each for each in scene.alerts() if each["kind"] == "anomaly"]

    # Each reading over the threshold then in force has one alert, wherever the change fell.
    thresholds = {name: own["threshold"] for name, own in summary["series"].items()}
    for (model,), own in pl.concat([early, during, late]).group_by("series"):
        name = f"{model}.score"
        fired = [each for each in alerts if each["series"] == name]
        old = [each["value"] for each in fired if each["threshold"] == 5]
        new = [each["value"] for each in fired if each["threshold"] == thresholds[name]]
        assert old + new == [each["value"] for each in fired]
        values = own["score"]
        assert any(
            old == values[:change].filter(values[:change] > 5).to_list()
            and new == values[change:].filter(values[change:] > thresholds[name]).to_list()
            for change in range(501)
        )
