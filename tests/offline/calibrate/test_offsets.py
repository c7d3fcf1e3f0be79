"""The offsets that `monitor calibrate` gives `auto`, and what they do in a running engine."""

import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.core.model import Model, SeriesFit
from monitor.detect.detectors.auto.model import VIEW_NAMES
from monitor.detect.engine import Engine
from monitor.offline.calibrate.offsets import (
    LARGEST,
    LARGEST_BY_VERDICTS,
    LARGEST_POOLED,
    LEAST_SERIES,
    fit_offsets,
)
from monitor.offline.calibrate.peaks import NO_VIEW, Peaks
from monitor.state.model_file import load_model, save_model
from tests.support.command import monitor
from tests.support.detection import START, batch, noise, policy
from tests.support.labelled import calibrate, save, scores, spiky

TOLERANT = {"high": dict.fromkeys(VIEW_NAMES, 1.0)}


def lopsided(series="pump"):
    """Faint dips are the faults, and larger peaks are harmless."""
    frame = spiky(every=200, height=-4.9, series=series)
    return frame.with_columns(pl.col("value") + 18 * (pl.int_range(3000) % 250 == 170))


def recurring(series, faults_end=6000):
    """A wave with glitches, which `auto` flags, and slow swells, which it comes to expect.

    The swells are the faults up to `faults_end`, and the glitches from there on.
    """
    row = np.arange(6000)
    swell = np.exp(-(((row % 400 - 300) / 12) ** 2))
    values = 50 + np.sin(row / 8) + 8 * swell + noise(6000, mean=0, std=0.02)
    values[row % 800 == 500] = 50 - np.sign(np.sin(row[row % 800 == 500] / 8))
    label = np.where(row < faults_end, swell > 0.1, row % 800 == 500)
    frame = {"time": START + 60 * row, "series": series, "value": values, "label": label * 1}
    return pl.DataFrame(frame)


def test_each_side_gets_its_own_offsets_and_other_series_none(tmp_path):
    calm = spiky(every=700, height=30, series="fan", seed=1)
    data, model = save(tmp_path / "data.csv", lopsided(), calm), tmp_path / "model.json"
    summary = calibrate(data, "-o", model)
    offsets = load_model(model).series["pump"].offsets
    assert offsets == summary["series"]["pump"]["offsets"]
    assert min(offsets["low"].values()) < 0 < max(offsets["high"].values())
    assert "fan" not in load_model(model).series
    held_out = summary["held_out"]
    assert held_out["new"]["incident"]["f1"] > held_out["old"]["incident"]["f1"] + 0.3

    paged, new = scores(data, "--model", model)["alert"], summary["all_data"]["new"]["incident"]
    assert paged.sum() == new["hits"] + new["false_alerts"]
    assert calibrate(data, "-o", model)["verdict"].startswith("Unchanged")


def test_a_fault_that_auto_came_to_expect_is_caught_again(tmp_path):
    summary = calibrate(save(tmp_path / "data.csv", recurring("pump")))
    old, new = (summary["all_data"][key]["incident"] for key in ("old", "new"))
    assert old["hits"] == 0 and new["recall"] > 0.9 and new["f1"] > 0.7


def test_a_detector_that_an_earlier_release_chose_holds_until_the_next_calibration(tmp_path):
    data, model = save(tmp_path / "data.csv", lopsided()), tmp_path / "model.json"
    chosen = {"pump": SeriesFit(detector="normal", threshold=17.0)}
    record = {"uncalibrated": {"detectors": {"pump": "auto"}}}
    save_model(Model(detector="auto", calibration=record, series=chosen), model)
    assert scores(data, "--model", model).equals(
        scores(data, "--detector=normal", "--threshold=17")
    )
    (config := tmp_path / "monitor.yaml").write_text("choose_detector: false")
    calibrate(data, "-c", config, "-o", model, "--force")
    assert load_model(model).series["pump"].detector == "auto"


@given(
    st.lists(
        st.tuples(st.booleans(), st.integers(0, NO_VIEW), st.floats(-16, 16)),
        min_size=1,
        max_size=60,
    ),
    st.booleans(),
)
def test_offsets_are_bounded_and_need_an_error(groups, is_feedback):
    is_fault, view, margin = map(np.array, zip(*groups, strict=True))
    peaks = Peaks(np.arange(len(groups)), is_fault, view.astype(np.uint8), margin)
    found = fit_offsets(peaks, np.zeros(len(groups), int), [0], is_feedback)
    sizes = [by for offsets in found.values() for side in offsets.values() for by in side.values()]
    assert all(-LARGEST <= by <= (LARGEST_BY_VERDICTS if is_feedback else LARGEST) for by in sizes)
    assert not sizes or ((margin > 0) != is_fault).any()


def after_false_dips(erring, is_feedback=False):
    """The offsets of one more series, which raised nothing, when each other had five false dips."""
    series = np.repeat(np.arange(erring), 5)
    size = len(series)
    peaks = Peaks(np.arange(size), np.zeros(size, bool), np.zeros(size, np.uint8), np.ones(size))
    return fit_offsets(peaks, series, list(range(erring + 1)), is_feedback).get(erring)


@pytest.mark.parametrize("erring", [LEAST_SERIES, 3000])
def test_an_error_that_many_series_share_teaches_the_rest_within_a_bound(erring):
    offsets = after_false_dips(erring)
    assert list(offsets) == ["low"]
    assert all(0 < by <= LARGEST_POOLED for by in offsets["low"].values())


def test_a_few_series_or_verdicts_say_nothing_of_the_others():
    assert after_false_dips(LEAST_SERIES - 1) is None
    assert after_false_dips(50, is_feedback=True) is None


def with_offsets(offsets):
    fits = {"b": SeriesFit(detector="auto", offsets=offsets)}
    return policy(Model(detector="auto", series=fits), detector="auto")


def spike_scores(engine, start, height=18):
    values = np.clip(noise(600), 44, 56)
    values[500] = 50 + height
    times = START + 60 * (start + np.arange(600))
    return [engine.process(batch(values, name, times=times)).rows["score"][500] for name in "ab"]


def test_offsets_scale_one_side_of_one_series_and_follow_a_reload():
    plain, own = spike_scores(engine := Engine(with_offsets(TOLERANT)), 0)
    assert own == pytest.approx(plain / 4)
    assert engine.export().series["b"].offsets == TOLERANT
    plain, own = spike_scores(Engine(with_offsets(TOLERANT)), 0, height=-18)
    assert own == plain

    engine = Engine(policy(detector="auto"))
    spike_scores(engine, 0, height=0)
    engine.adopt(with_offsets(TOLERANT))
    plain, own = spike_scores(engine.part(engine.slots()), 600)
    assert own == pytest.approx(plain / 4)
    engine.adopt(policy(detector="auto"))
    plain, own = spike_scores(engine, 600)
    assert own == plain


def test_a_restart_changes_no_alert(tmp_path):
    save_model(with_offsets(TOLERANT).model, model := tmp_path / "model.json")
    frame, feed = lopsided("b").drop("label"), tmp_path / "feed.csv"
    frame = frame.with_columns(pl.col("value") + 60 * (pl.int_range(3000) == 2500))
    words = ("run", feed, "--model", model, "--state", tmp_path / "state")
    save(feed, frame[:1000])
    alerts = monitor(*words).lines
    with feed.open("a") as file:
        frame[1000:].write_csv(file, include_header=False)
    fired = [each for each in alerts + monitor(*words).lines if each["status"] == "firing"]
    wanted = scores(feed, "--model", model).filter(alert=1)
    assert [each["time"] for each in fired] == wanted["time"].to_list()
    assert 0 < len(fired) < scores(feed)["alert"].sum()


@pytest.mark.parametrize("offsets", [{"up": {"step": 1}}, {"low": {"x": 1}}, {"low": {"step": 99}}])
def test_a_model_with_bad_offsets_is_refused(tmp_path, offsets):
    series = {"pump": {"detector": "auto", "offsets": offsets}}
    (model := tmp_path / "model.json").write_text(
        json.dumps({"version": 2, "detector": "auto", "series": series})
    )
    data = save(tmp_path / "data.csv", spiky(100))
    assert "series 'pump': offsets" in monitor("score", data, "--model", model, status=2).err
