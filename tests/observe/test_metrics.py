import csv
import io
import json
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from monitor.core.batch import Identity
from monitor.delivery.dispatcher import TargetStatus
from monitor.observe import watchlist
from tests.support.command import monitor, running, wait_for
from tests.support.detection import START, batch, noise, policy, wide
from tests.support.observing import Client

AWKWARD = 'a "b" \\n\n{c="d"} é\r'
PEERS = [
    TargetStatus("alertmanager", "Alertmanager at one", None, 0, 0, 0, {"sent": 5, "dropped": 0}),
    TargetStatus(
        "alertmanager", "Alertmanager at two", "is down", 3, 1, 0, {"sent": 0, "dropped": 3}
    ),
]


def test_a_real_run_agrees_with_the_backtest(tmp_path):
    values = noise(3000).reshape(-1, 3)
    values[[200, 600], 0], values[800:, 1] = 90, 80
    records = [
        json.dumps({"time": START + 60 * at, "series": f"s{column}", "value": value})
        for at, row in enumerate(values.tolist())
        for column, value in enumerate(row)
    ]
    data, log = tmp_path / "data.jsonl", tmp_path / "log"
    data.write_text("\n".join([*records[:50], "{broken", *records[50:], ""]))
    rows = list(csv.DictReader(io.StringIO(monitor("score", data, "--detector", "normal").out)))

    words = ("run", data, "--follow", "--detector", "normal", "--listen", "127.0.0.1:0")
    with log.open("w") as stderr, running(*words, stderr=stderr, stdout=subprocess.DEVNULL):
        client = Client.from_log(log)
        last = {"s0": values[-1, 0], "s1": 80, "s2": values[-1, 2]}
        wait_for(lambda: client.metrics().get("series_value") == last)
        wait_for(lambda: client.metrics()["readings_total"][""] == len(rows) == 3000)
        metrics = client.metrics()
        assert client.health("/readyz") == (200, {"status": "ok", "problems": []})

    assert metrics["anomalies_total"][""] == sum(int(row["anomaly"]) for row in rows) > 50
    assert sum(metrics["alerts_total"].values()) == sum(int(row["alert"]) for row in rows) >= 3
    assert metrics["resolved_total"]["anomaly"] == 2
    assert sum(metrics["rejected_total"].values()) == 1
    assert metrics["score_count"][""] == sum(bool(row["score"]) for row in rows)
    assert metrics["series_score"]["s2"] == pytest.approx(float(rows[-1]["score"]), rel=1e-5)


def test_a_series_info_has_its_labels_under_names_that_prometheus_takes(observed):
    own = {"host": AWKWARD, "series": "b", "k8s.pod": "c", "__name__": "d"}
    rig = observed()
    rig.feed(replace(batch([1.0]), identify=lambda _: Identity(own, "s", "value")))
    families = text_string_to_metric_families(rig.get("/metrics").text)
    (info,) = next(each.samples for each in families if each.name == "monitor_series_info")
    assert info.labels.pop("series")
    renamed = {"exported_series": "b", "k8s_pod": "c", "exported__name__": "d"}
    assert info.labels == {"host": AWKWARD, **renamed}


def test_the_histogram_counts_scores_up_to_each_edge(observed):
    rig = observed()
    scores = rig.feed(batch([*noise(2000), 70, 1e4])).rows["score"]
    metrics = rig.metrics()
    buckets = metrics["score_bucket"]
    assert buckets == {edge: (scores <= float(edge)).sum() for edge in buckets}
    assert metrics["score_sum"][""] == pytest.approx(np.nansum(scores))


@pytest.mark.parametrize(
    ("settings", "rate"),
    [
        ({"alpha": 0.05}, 0.05),
        ({"threshold": 3.8415}, 0.05),
        ({"alpha": 0.05, "direction": "high"}, 0.025),
    ],
)
def test_the_expected_exceedances_match_those_of_noise(observed, settings, rate):
    rig = observed(**settings)
    rig.feed(batch(noise(40_000)))
    metrics = rig.metrics()
    expected = metrics["expected_anomalies_total"][""]
    assert expected == pytest.approx(rate * metrics["score_count"][""], rel=1e-3)
    assert metrics["anomalies_total"][""] == pytest.approx(expected, rel=0.15)


def test_input_that_is_read_again_counts_once(observed):
    rig = observed()
    rig.turn()
    rig.score(batch(noise(100)), shard=0)
    rig.score(batch(noise(7), "fan"), shard=1)
    rig.observer.discarded(rig.shards.engines.pop(0))
    rig.feed(batch(noise(100)), shard=0)
    assert rig.metrics()["readings_total"][""] == 107


def test_series_gauges_hold_the_last_reading_and_remember_a_spike(observed, monkeypatch):
    rig = observed()
    rows = rig.feed(batch([*noise(100), 90, 50, np.nan], AWKWARD)).rows
    metrics = rig.metrics()
    for field in ("value", "expected", "low", "high", "score", "threshold"):
        assert metrics[f"series_{field}"] == {AWKWARD: rows[field][-2]}
    assert metrics["series_peak_score"] == {AWKWARD: rows["score"][100]}
    assert metrics["series_incident"] == {f"anomaly,{AWKWARD}": 1}

    monkeypatch.setattr(watchlist, "PEAK_WINDOW", 0)
    rig.turn()
    rig.turn()
    assert rig.metrics()["series_peak_score"] == {AWKWARD: rows["score"][-2]}


def test_a_series_that_is_warming_up_has_no_score(observed):
    rig = observed()
    rig.feed(batch([3.0]))
    assert rig.metrics()["series_value"] == {"pump": 3}
    assert not {"series_score", "series_peak_score", "series_low"} & rig.metrics().keys()


def test_a_reload_shows_before_the_next_reading(observed):
    rig = observed()
    rig.feed(batch(noise(100)))
    rig.shards.engines[0].adopt(policy(threshold=77))
    rig.observer.reloaded(None)
    rig.turn()
    assert rig.metrics()["series_threshold"] == {"pump": 77}
    assert rig.metrics()["reloads_total"] == {"success": 1, "failure": 0}


def test_hotelling_exports_entities_with_the_threshold_of_their_width(observed):
    rig = observed(detector="hotelling")
    rows = rig.feed(wide(noise(3000).reshape(-1, 3), entity="pump")).rows
    metrics = rig.metrics()
    assert metrics["readings_total"][""] == 1000
    assert metrics["series_threshold"] == {"pump": rows["threshold"][-1]}


def test_the_backend_and_the_pager_are_reported(observed):
    rig = observed()
    rig.turn(lag={"readings/0": 12}, targets=PEERS, problems=["down"], losses={"expired": 2})
    metrics = rig.metrics()
    assert metrics["lag_messages"] == {"readings/0": 12}
    assert metrics["outbox_messages"] == {"": 3}
    assert metrics["problems"] == {"": 2}
    assert metrics["losses_total"] == {"expired": 2}
    assert metrics["alertmanager_up"] == {"one": 1, "two": 0}
    assert metrics["alertmanager_dropped_total"] == {"": 3}


def test_a_refused_alert_is_no_loss_of_input_or_state(observed):
    rig = observed()
    rig.turn(targets=[PEERS[0]._replace(setting="webhook", refused=2)])
    metrics = rig.metrics()
    assert (metrics["refused_total"], metrics.get("losses_total")) == ({"": 2}, None)


@pytest.fixture
def everything(observed):
    rig = observed()
    rig.feed(batch([*noise(100), 1e300], AWKWARD))
    rig.turn(
        lag_unit=("bytes", "file"),
        targets=PEERS,
        lag={"caf\udce9.csv": 1},
        losses={"replay_gap": 1},
    )
    return rig.get("/metrics").text


def test_promtool_finds_nothing(everything):
    if not shutil.which("promtool"):
        pytest.skip("needs promtool")
    checked = subprocess.run(
        ["promtool", "check", "metrics"], input=everything.encode(), capture_output=True
    )
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, b"")


def test_the_manual_lists_exactly_what_is_exported(everything):
    manual = (Path(__file__).parents[2] / "docs/metrics.md").read_text()
    exported = set(re.findall(r"# TYPE (monitor_\w+)", everything))
    other_inputs = {"monitor_lag_messages", "monitor_lag_seconds"}
    assert set(re.findall(r"`(monitor_\w+)", manual)) == exported | other_inputs
