import json
import subprocess

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer

from monitor.core.wording import rfc3339
from monitor.offline import spool
from monitor.offline.fit.moments import READING, measure
from monitor.state.model_file import load_model
from tests.support.command import COMMAND, monitor


def save(path, **columns):
    pl.DataFrame(columns).write_csv(path)
    return path


def fitted(*words):
    return json.loads(monitor("fit", *words, "--json").out)["series"]


def measured(values, slots=0, pieces=1):
    values = np.asarray(values, float)
    slots = np.broadcast_to(slots, values.shape)
    with spool.Spool(READING) as readings:
        for part in np.array_split(np.arange(len(values)), pieces):
            readings.add(x=values[part], slot=slots[part])
        return measure(readings, slots.max() + 1)


def noise(count=2000, seed=0):
    return np.random.default_rng(seed).normal(50, 2, count)


@pytest.mark.parametrize(
    ("alpha", "threshold", "matrix"),
    [
        (0.10, 2.7055, [186, 26, 19, 126]),
        (0.05, 3.8415, [177, 35, 7, 138]),
        (0.01, 6.6349, [161, 51, 1, 144]),
    ],
)
def test_breast_cancer_example(tmp_path, alpha, threshold, matrix):
    cases = load_breast_cancer()
    area = cases.data[:, list(cases.feature_names).index("worst area")]
    benign, malignant = area[cases.target == 1], area[cases.target == 0]
    train = save(tmp_path / "train.csv", area=benign[:212])
    test = save(tmp_path / "test.csv", area=np.append(malignant, benign[212:]))
    model = tmp_path / "model.json"

    fit = fitted(train, "-o", model)["area"]
    assert (fit["n"], fit["mean"], fit["std"]) == (212, 548.7400943396226, 158.27941541866434)

    out = monitor("score", test, "--model", model, "--frozen", "--alpha", alpha).out
    scores = pl.read_csv(out.encode())
    caught, false = scores["anomaly"][:212].sum(), scores["anomaly"][212:].sum()
    assert [caught, 212 - caught, false, 145 - false] == matrix
    assert scores["threshold"][0] == pytest.approx(threshold, abs=5e-5)


@given(
    seed=st.integers(0, 1000),
    offset=st.sampled_from([0, 1e9, -1e9]),
    scale=st.sampled_from([1e-3, 1, 1e6]),
    series=st.integers(1, 5),
)
def test_moments_equal_numpys(seed, offset, scale, series):
    random = np.random.default_rng(seed)
    values, slots = offset + scale * random.normal(3, 1, 600), random.integers(0, series, 600)
    for slot, found in enumerate(measured(values, slots)):
        own = values[slots == slot]
        assert found["n"] == len(own)
        assert found["mean"] == pytest.approx(own.mean(), rel=1e-15)
        assert found["std"] == pytest.approx(own.std(), rel=1e-7 if scale < 1 else 1e-12)


@given(st.lists(st.floats(-1e150, 1e150), min_size=1, max_size=80), st.integers(2, 9))
def test_any_values_give_a_finite_fit_however_they_are_split(values, pieces):
    whole = measured(values)
    assert whole.tobytes() == measured(values, pieces=pieces).tobytes()
    assert whole["n"][0] >= 1
    assert min(values) <= whole["mean"][0] <= max(values)
    assert np.isfinite(whole["std"][0])


@pytest.mark.parametrize("count", [100, 20_000])
@pytest.mark.parametrize("wild", [1e6, 1e150, -9999, 65535, 3.4e38, 123456.7])
@pytest.mark.parametrize("places", [[0], [0, 1, 2], [50], [-1]])
def test_gross_outliers_are_set_aside(count, wild, places):
    values = noise(count)
    clean = np.delete(values, places)
    values[places] = wild
    (found,) = measured(values)
    assert (found["n"], found["farthest"]) == (len(clean), wild)
    assert found["std"] == pytest.approx(clean.std(), rel=1e-12)


@pytest.mark.parametrize("share", [0.05, 0.3, 0.7])
@pytest.mark.parametrize("code", [-999, -9999, 1e6, 32767])
def test_codes_make_no_level_however_many(share, code):
    values = noise()
    values[: int(share * 2000)] = code
    assert measured(values)["n"][0] == 2000 - int(share * 2000)


@pytest.mark.parametrize("base", [np.full(500, 0.1), np.zeros(500), np.arange(500) % 50 // 49])
@pytest.mark.parametrize("wild", [1e6, -9999, 1e150])
def test_an_outlier_does_not_blind_a_constant_or_sparse_series(base, wild):
    (found,) = measured([wild, *base])
    assert found["n"] == 500
    assert found["std"] == pytest.approx(np.std(base), abs=1e-15)


ORDINARY = {
    "student": lambda random, n: random.standard_t(3, n),
    "lognormal": lambda random, n: random.lognormal(0, 1.5, n),
    "exponential": lambda random, n: random.exponential(1e-6, n),
    "sparse counts": lambda random, n: random.poisson(0.01, n),
    "sparse bytes": lambda random, n: (random.random(n) < 0.04) * random.lognormal(12, 1, n),
    "one count": lambda random, n: np.arange(n) == 7,
    "switch": lambda random, n: (np.arange(n) > 0.9 * n) * 65535,
    "two levels": lambda random, n: random.normal(0, 0.1, n) + 1500 * (np.arange(n) > 0.95 * n),
    "pump": lambda random, n: random.normal(1500, 0.5, n) * (np.arange(n) > 0.05 * n),
    "ramp": lambda random, n: np.arange(n) * 1e3,
}


@pytest.mark.parametrize("count", [300, 100_000])
@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_data_is_kept_whole(kind, count):
    for seed in range(5):
        assert measured(ORDINARY[kind](np.random.default_rng(seed), count))["n"][0] == count


def test_outliers_are_reported_and_the_model_still_sees_a_spike(tmp_path):
    data = save(tmp_path / "data.csv", value=np.append([1e300, 1e6], noise()))
    result = monitor("fit", data, "-o", tmp_path / "model.json")
    assert "Set aside 2 gross outliers" in result.err
    assert result.out.split()[-1] == "2"
    spike = save(tmp_path / "spike.csv", value=[50, 70])
    out = monitor("score", spike, "--model", tmp_path / "model.json").out
    assert pl.read_csv(out.encode())["anomaly"].to_list() == [0, 1]


@pytest.mark.parametrize("detector", ["auto", "hotelling"])
@pytest.mark.parametrize("places", [[0, 1, 2], [500], [-1], slice(0, 40), slice(900, 1050)])
@pytest.mark.parametrize("wild", [-9999, 1e300])
def test_outliers_do_not_blind_a_detectors_own_state(tmp_path, detector, places, wild):
    times, flow, heat = 1767225600 + 300 * np.arange(2100), noise(2100), noise(2100, seed=1)
    flow[:2000][places], flow[2060] = wild, 100
    train = save(tmp_path / "train.csv", time=times[:2000], flow=flow[:2000], heat=heat[:2000])
    test = save(tmp_path / "test.csv", time=times[2000:], flow=flow[2000:], heat=heat[2000:])
    monitor("fit", train, "--detector", detector, "-o", tmp_path / "model.json")
    scores = pl.read_csv(monitor("score", test, "--model", tmp_path / "model.json").out.encode())
    assert scores.filter(alert=1)["time"].to_list() == [rfc3339(float(times[2060]))]


def test_labels_choose_the_normal_rows(tmp_path):
    data = save(tmp_path / "data.csv", value=[1, 2, 3, 4, 5], state=["OK", "NG", "OK", None, "OK"])
    assert fitted(data, "--label", "state", "--anomaly-label", "NG")["value"]["mean"] == 3
    faulty = save(tmp_path / "faulty.csv", value=[1, 2], state=[1, 1])
    assert (
        "no reading is labelled normal" in monitor("fit", faulty, "--label", "state", status=1).err
    )


def test_the_anomalous_label_implies_a_label_column_and_must_occur(tmp_path):
    data = save(tmp_path / "data.csv", value=[1, 3, 9], label=["B", "B", "M"])
    assert fitted(data, "--anomaly-label", "M")["value"]["mean"] == 2
    assert "none is anomalous" in monitor("fit", data, "--anomaly-label", "X", status=1).err


def test_rules_decide_what_is_fitted(tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text(
        "model: missing.json\nfrozen: true\ndetector: normal\n"
        "rules:\n- {match: total, counter: true}\n- {match: delay, transform: log}\n"
    )
    faulty = np.arange(100) == 40
    total = np.cumsum(np.where(faulty, 90, 30))
    data = save(
        tmp_path / "data.csv",
        time=np.arange(100) * 10,
        total=total,
        delay=noise(100),
        bad=faulty * 1,
    )
    found = fitted(data, "-c", config, "--label", "bad")
    assert [found["total"][key] for key in ("n", "mean", "std")] == [98, 3, 0]
    assert found["delay"]["mean"] == pytest.approx(np.log(noise(100)[~faulty]).mean())


@pytest.mark.parametrize(
    ("flags", "saved"),
    [([], (None, None)), (["--alpha", 0.01], (0.01, None)), (["--threshold", 9], (None, 9))],
)
def test_a_level_is_saved_only_when_given(tmp_path, flags, saved):
    monitor("fit", save(tmp_path / "data.csv", value=noise(50)), "-o", tmp_path / "m.json", *flags)
    model = load_model(tmp_path / "m.json")
    assert (model.alpha, model.threshold) == saved


@pytest.mark.parametrize("detector", ["normal", "auto", "hotelling"])
def test_the_model_does_not_depend_on_batch_size(tmp_path, monkeypatch, detector):
    times = 1767225600 + 300 * np.arange(600)
    data = save(tmp_path / "data.csv", time=times, flow=noise(600), heat=noise(600, seed=1))
    monitor("fit", data, "--detector", detector, "-o", tmp_path / "whole.json")
    monkeypatch.setattr("monitor.formats.pieces.CHUNK_BYTES", 1000)
    monkeypatch.setattr(spool, "IN_MEMORY", 100)
    monitor("fit", data, "--detector", detector, "-o", tmp_path / "pieces.json")
    model = load_model(tmp_path / "whole.json")
    assert model == load_model(tmp_path / "pieces.json")
    assert model.detector == detector
    assert all(own.n > 500 and (own.state or detector == "normal") for own in model.series.values())


def test_standard_input():
    done = subprocess.run([*COMMAND, "fit", "-", "--json"], input=b"1\n2\n3\n", capture_output=True)
    assert json.loads(done.stdout)["series"]["value"]["mean"] == 2


@pytest.mark.parametrize("text", ["", "time,value\n", "time,value\n1,\n2,\n", "value\nx\ny\n"])
def test_a_failed_fit_keeps_the_old_model(tmp_path, text):
    (tmp_path / "data.csv").write_text(text)
    (tmp_path / "model.json").write_text("old")
    monitor("fit", tmp_path / "data.csv", "-o", tmp_path / "model.json", status=1)
    assert (tmp_path / "model.json").read_text() == "old"
