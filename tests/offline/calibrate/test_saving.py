"""What is written, what is kept, and when nothing is."""

import json

import numpy as np
import polars as pl
import pytest

from monitor.state.model_file import load_model
from tests.support.command import monitor
from tests.support.labelled import calibrate, misleading, save, spiky, two_classes

NORMAL = ("--detector", "normal")


@pytest.fixture
def data(tmp_path):
    return save(tmp_path / "data.csv", spiky())


@pytest.fixture
def model(tmp_path):
    path, normal = tmp_path / "model.json", tmp_path / "normal.csv"
    save(normal, spiky(height=0), spiky(height=0, series="fan"))
    monitor("fit", normal, *NORMAL, "-o", path)
    return path


def unrelated():
    return spiky(height=0).with_columns(label=np.random.default_rng(1).random(3000) < 0.02)


@pytest.mark.parametrize(
    ("frame", "by", "reason"),
    [
        (misleading(), "incident", "worse on the held-out part"),
        (misleading(), "row", "worse on the held-out part"),
        (spiky(every=1500), "incident", "too few labels: 2 of the"),
        (spiky(every=500), "row", "too few labels: 6 anomalous"),
        (spiky().with_columns(label=0), "incident", "one class"),
        (spiky().with_columns(label=1), "row", "one class"),
        (spiky().with_columns(label=1 - pl.col("label")), "row", "no better than chance"),
        (unrelated(), "row", "no better than chance"),
        (unrelated(), "incident", "no better than chance"),
    ],
)
def test_a_refusal_says_why_and_touches_nothing_until_forced(data, model, frame, by, reason):
    before = model.read_bytes()
    refused = monitor("calibrate", save(data, frame), "--by", by, "-o", model, "--json", status=1)
    assert reason in refused.err
    assert json.loads(refused.out)["written"] is False
    assert model.read_bytes() == before
    assert not list(model.parent.glob("*.previous"))

    assert calibrate(data, "--by", by, "-o", model, "--force")["written"]
    assert load_model(model).calibration["forced"]


def test_the_output_is_the_starting_model_and_the_previous_file_is_kept(data, model):
    before, fitted = model.read_bytes(), load_model(model)
    summary = calibrate(data, "-o", model)
    saved = load_model(model)
    assert (saved.detector, saved.series) == (fitted.detector, fitted.series)
    assert (saved.alpha, saved.threshold) == (None, summary["threshold"])
    assert model.with_name("model.json.previous").read_bytes() == before
    assert saved.calibration.items() >= {"by": "incident", "data": ["data.csv"]}.items()
    assert str(data.parent) not in model.read_text()


@pytest.mark.parametrize("by", ["row", "incident"])
def test_the_same_labels_again_change_nothing_and_are_no_failure(tmp_path, data, model, by):
    save(data, spiky(), spiky(series="fan", height=9, seed=1))
    calibrate(data, "--by", by, "-o", model)
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    again = calibrate(data, "--by", by, "--model", model, "-o", model)
    assert again["verdict"].startswith("Unchanged")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == files


def test_a_growing_file_of_labels_is_not_refused_for_the_old_thresholds_hindsight(tmp_path):
    frame = two_classes(6000, 600).sample(fraction=1, shuffle=True, seed=0)
    frame = frame.with_columns(time=1_767_225_600 + 60 * pl.int_range(6600))
    flags = ("--detector", "score", "--by", "row", "-o", tmp_path / "scores.json")
    calibrate(save(tmp_path / "a.csv", frame[:6500]), *flags)
    summary = calibrate(save(tmp_path / "a.csv", frame), *flags)
    assert not summary["refused"]


def test_series_without_new_labels_keep_their_thresholds(data, model):
    jumpy = spiky(series="fan", height=30).with_columns(
        pl.col("value") + 16 * (pl.int_range(3000) % 100 == 90)
    )
    calibrate(save(data, spiky(), jumpy), "-o", model)
    fan = load_model(model).series["fan"]
    assert fan.threshold
    calibrate(save(data, spiky(height=4.2)), "-o", model, "--force")
    assert load_model(model).series["fan"] == fan


def test_another_detector_does_not_replace_a_model_unless_forced(data, model):
    assert (
        "running monitor"
        in calibrate(data, "--detector", "score", "-o", model, status=1)["verdict"]
    )
    calibrate(data, "--detector", "score", "-o", model, "--force")
    assert load_model(model).detector == "score"


def test_a_file_that_is_no_model_is_not_replaced(data, model):
    model.write_text("my notes")
    assert "not a model" in calibrate(data, *NORMAL, "-o", model, status=1)["verdict"]
    assert "also an input" in monitor("calibrate", data, "-o", data, status=2).err
    assert model.read_text() == "my notes"


def test_a_config_may_name_the_model_before_it_exists(tmp_path, data):
    new = tmp_path / "new.json"
    assert calibrate(data, *NORMAL, "--model", new, "-o", new)["written"]


def test_thresholds_that_would_override_the_calibrated_one_are_pointed_out(tmp_path, data):
    config = tmp_path / "monitor.yaml"
    config.write_text("rules:\n  - {match: fan, alpha: 0.1}\n  - {match: p*, threshold: 500}\n")
    by_rule = monitor("calibrate", data, *NORMAL, "-c", config, "--json")
    assert "rules[1] overrides" in by_rule.err and "rules[0]" not in by_rule.err
    assert json.loads(by_rule.out).items() >= {"old_threshold": 500, "f1": 1}.items()
    by_flag = monitor("calibrate", data, *NORMAL, "--threshold", 50, "--json")
    assert "Run without it" in by_flag.err
    assert json.loads(by_flag.out).items() >= {"old_threshold": 50, "f1": 1}.items()
