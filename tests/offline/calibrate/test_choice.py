"""What `monitor calibrate` chooses, and that the saved model does what was counted."""

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import precision_recall_curve, roc_auc_score

from monitor.state.model_file import load_model
from tests.support.command import monitor
from tests.support.detection import START, noise
from tests.support.labelled import (
    calibrate,
    confusion,
    misleading,
    save,
    scores,
    spiky,
    two_classes,
)

NORMAL = ("--detector", "normal")


@pytest.fixture
def model(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data.csv"


def test_given_scores_match_scikit_learn(data, model):
    frame = two_classes()
    summary = calibrate(save(data, frame), "--detector", "score", "-o", model)
    precision, recall, _ = precision_recall_curve(frame["label"], frame["value"])
    assert summary["f1"] == pytest.approx(np.max(2 * precision * recall / (precision + recall)))
    assert summary["auc"] == pytest.approx(roc_auc_score(frame["label"], frame["value"]))
    assert summary["threshold"] == pytest.approx(3.22, abs=0.09)
    assert (summary["by"], summary["held_out"]["part"]) == ("row", "stratified")
    assert summary["old_threshold"] is summary["held_out"]["old"] is None
    flagged = scores(data, "--model", model)["anomaly"]
    assert confusion(flagged, frame["label"]).items() <= summary.items()


def test_low_scores_can_be_the_anomalous_ones(data, model):
    frame = two_classes(1000, 200).with_columns(-pl.col("value"))
    low = ("--detector", "score", "--direction", "low")
    summary = calibrate(save(data, frame), *low, "-o", model)
    flagged = scores(data, *low, "--model", model)["anomaly"]
    assert summary["f1"] > 0.85
    assert confusion(flagged, frame["label"]).items() <= summary.items()


def test_the_breast_cancer_example(tmp_path, data, model):
    cancer = load_breast_cancer()
    area = cancer.data[:, list(cancer.feature_names).index("worst area")]
    cases = pl.DataFrame({"value": area, "target": cancer.target})
    malignant, benign = (cases.filter(target=target) for target in (0, 1))
    monitor("fit", save(tmp_path / "benign.csv", benign[:212].drop("target")), "-o", model)
    fitted = load_model(model).series
    save(data, malignant, benign[212:])

    labels = ("--label", "target", "--anomaly-label", "0")
    summary = calibrate(data, *labels, "--model", model, "--frozen", "-o", model)
    assert (round(summary["f1"], 4), round(summary["auc"], 4)) == (0.8993, 0.9473)
    assert summary["threshold"] < 2.2224
    flagged = scores(data, "--value", "value", "--model", model, "--frozen")["anomaly"]
    assert confusion(flagged, [1] * 212 + [0] * 145).items() <= summary.items()
    assert load_model(model).series["value"].mean == fitted["value"].mean


def test_timed_data_is_calibrated_by_incident_and_both_f1s_are_printed(data, model):
    out = monitor("calibrate", save(data, spiky()), *NORMAL, "-o", model).out
    for words in ("by incident F1", "row F1 1.0000", "incident F1 1.0000", "a day", "delay"):
        assert words in out
    assert scores(data, "--model", model)["alert"].to_list() == spiky()["label"].to_list()


def test_tuning_by_row_pages_more(data):
    """Long faint incidents pull the row threshold down into the noise."""
    frame = spiky(6000, every=500, height=8).with_columns(pl.Series("value", noise(6000)))
    onset, long = frame["label"], frame["label"].rolling_max(60, min_samples=1)
    frame = frame.with_columns(value=pl.col("value") + 16 * onset + 3 * long, label=long)
    save(data, frame)
    incident, row = (calibrate(data, *NORMAL, "--by", by) for by in ("incident", "row"))
    assert row["f1"] > incident["f1"]
    assert row["incident"]["false_alerts"] > 10 * max(incident["incident"]["false_alerts"], 1)
    assert incident["incident"]["recall"] == 1


def test_counts_are_the_real_detectors_where_the_threshold_changes_what_is_learned(data, model):
    frame = spiky(6000, every=1000)
    long = frame["label"].rolling_max(150, min_samples=1)
    frame = frame.with_columns(value=pl.Series(noise(6000)) + 7 * long, label=long)
    summary = calibrate(save(data, frame), *NORMAL, "--by", "row", "-o", model)
    before, after = scores(data, *NORMAL), scores(data, "--model", model)
    assert not before["score"].equals(after["score"])
    scored = after["score"].is_not_null()
    counted = confusion(after["anomaly"].filter(scored), frame["label"].filter(scored))
    assert counted.items() <= summary.items()
    assert summary["rows"]["unscored"] == (~scored).sum()


def test_a_series_has_its_own_threshold_where_its_labels_support_one(data, model):
    jumpy = spiky(height=30, series="jumpy").with_columns(
        pl.col("value") + 16 * (pl.int_range(3000) % 100 == 90)
    )
    rare = spiky(every=4000, height=30, series="rare")
    summary = calibrate(save(data, spiky(), jumpy, rare), *NORMAL, "-o", model)
    series = summary["series"]
    assert series["pump"]["threshold"] < 20 and series["jumpy"]["threshold"] > 40
    assert (series["rare"]["own"], series["rare"]["threshold"]) == (False, summary["threshold"])
    assert summary["all_data"]["new"]["incident"]["f1"] > summary["incident"]["f1"]
    used = dict(scores(data, "--model", model).select("series", "threshold").unique().iter_rows())
    assert used == pytest.approx({name: each["threshold"] for name, each in series.items()})


def test_delay_and_false_alerts_a_day(data):
    values = np.zeros(2881)
    labels = np.zeros(2881, int)
    for onset in range(100, 2800, 300):
        labels[onset : onset + 10], values[onset + 3] = 1, 9
    values[[250, 550, 850, 1150]] = 9
    frame = pl.DataFrame({"time": START + 60 * np.arange(2881), "value": values, "label": labels})
    incident = calibrate(save(data, frame), "--detector", "score")["incident"]
    assert (incident["hits"], incident["delay_seconds"]) == (9, 180)
    assert incident["false_alerts_per_day"] == pytest.approx(2)


def test_a_rule_with_another_detector_gets_a_pool_of_its_own(tmp_path, data, model):
    config = tmp_path / "monitor.yaml"
    config.write_text("detector: normal\nrules:\n  - {match: fraud, detector: score}\n")
    save(data, spiky(), spiky(series="fan", seed=1), spiky(series="fraud"))
    summary = calibrate(data, "-c", config, "-o", model)
    assert 56 <= summary["series"]["fraud"]["threshold"] < 59.2
    assert load_model(model).threshold == summary["threshold"] < 24
    assert scores(data, "-c", config, "--model", model)["alert"].sum() == 3 * 29


def test_the_report_is_written_even_for_a_refusal(tmp_path, data, model):
    report = tmp_path / "report.html"
    save(data, spiky().with_columns(label=0))
    calibrate(data, *NORMAL, "-o", model, "--report", report, status=1)
    assert "one class" in report.read_text()


def test_a_series_own_threshold_is_dropped_if_its_held_out_part_speaks_against_it(data):
    noisy = spiky(9000, height=9, series="fan").with_columns(
        pl.col("value") + 12 * (pl.int_range(9000) % 50 == 25)
    )
    consistent = spiky(height=4.3, series="valve")
    series = calibrate(save(data, noisy, consistent, misleading()), *NORMAL)["series"]
    assert series["valve"]["threshold"] < 18 < series["pump"]["threshold"]
    assert not series["pump"]["own"]


def test_the_report_and_the_table_describe_the_saved_model(data, tmp_path):
    """Two models score on different scales, and one of them crowds towards 1."""
    near_one = two_classes(1000, 200).with_columns(value=1 - 10 ** (-2.2 * pl.col("value")))
    other = two_classes(1000, 200, seed=1).with_columns(pl.col("value") / 10)
    save(
        data,
        *(each.with_columns(series=pl.lit(n)) for n, each in {"a": near_one, "b": other}.items()),
    )
    words = (data, "--detector", "score", "--report", report := tmp_path / "report.html")
    summary, printed = calibrate(*words), monitor("calibrate", *words).out
    new, own, html = summary["all_data"]["new"], summary["series"]["a"], report.read_text()
    assert new["f1"] > summary["f1"] + 0.2
    assert f"<dt>Row F1</dt><dd>{new['f1']:.4f}" in html
    assert f"{new['fp']}\\u003c/b>\\u003cbr>false alarms" in html
    [row] = [line.split() for line in printed.splitlines() if line.startswith("a ")]
    assert 1 - float(row[2]) == pytest.approx(1 - own["threshold"], rel=0.01)
    assert f"{own['all_data']['new']['tp']} of 200" in " ".join(row)


def test_labels_that_match_no_series_are_reported(data, tmp_path):
    (labels := tmp_path / "labels.csv").write_text(
        "series,start,end\npump,2026-01-01 02:30,2026-01-01 02:31\npmup,2026-01-01,2026-01-02\n"
    )
    words = ("--labels", labels, "--report", report := tmp_path / "report.html")
    summary = calibrate(save(data, spiky().drop("label")), *NORMAL, *words, status=1)
    assert summary["unused_labels"] == ["3"]
    assert "cover no reading (line 3)" in report.read_text()
