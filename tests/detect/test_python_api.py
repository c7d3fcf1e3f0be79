import io
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from river import anomaly, compose, preprocessing

from monitor import Detector
from monitor.core.errors import ConfigError
from tests.support.command import monitor
from tests.support.detection import START, noise

TIMES = START + 60.0 * np.arange(600)


def spiked():
    values = noise(600)
    values[[300, 500]] += 40
    return values


@pytest.mark.parametrize("name", ["auto", "normal", "hotelling"])
def test_one_at_a_time_equals_the_batch_and_scoring_learns_nothing(name):
    table, single, scores = {"a": spiked(), "b": noise(600, seed=1)}, Detector(name), []
    for index, time in enumerate(TIMES):
        features = {key: column[index] for key, column in table.items()}
        single.score_one({"a": 1e6, "b": None}, time)
        scores.append(single.score_one(features, time))
        single.learn_one(features, time)
    batch = np.nan_to_num(Detector(name).score(table, TIMES)).reshape(600, -1)
    np.testing.assert_array_equal(scores, batch.max(axis=1))
    assert scores[500] > 100


def test_a_repeated_reading_is_learned_each_time():
    detector = Detector()
    for _ in range(40):
        detector.learn_one(5.0)
    assert detector.export().series["value"].n == 40


def test_it_works_in_a_river_pipeline_and_filter():
    pipeline = compose.Select("x") | preprocessing.Binarizer(-1e9, dtype=float) | Detector()
    filtered = anomaly.ThresholdFilter(compose.Select("x") | Detector(alpha=1e-6), 24).clone()
    flagged = []
    for index, value in enumerate(spiked()):
        features = {"x": value, "noise": index}
        assert pipeline.score_one(features) == 0
        flagged += [index] * filtered.classify(filtered.score_one(features))
        pipeline.learn_one(features)
        filtered.learn_one(features)
    assert flagged == [300, 500]


def test_a_clone_keeps_the_settings_and_not_the_model():
    clone = Detector("normal", threshold=7).fit(noise(100)).clone()
    results = clone.process([1.0])
    assert (results.threshold[0], np.isnan(results.score[0])) == (7, True)


def test_a_saved_fit_gives_the_command_line_the_same_scores(tmp_path):
    detector = Detector().fit(noise(600, seed=2), TIMES - 36_000)
    detector.save(tmp_path / "model.json")
    pl.DataFrame({"time": TIMES, "value": spiked()}).write_csv(tmp_path / "data.csv")
    printed = monitor("score", tmp_path / "data.csv", "--model", tmp_path / "model.json").out
    results = detector.process(spiked(), TIMES)
    np.testing.assert_allclose(pl.read_csv(io.StringIO(printed))["score"], results.score)
    assert np.flatnonzero(results.alert).tolist() == [300, 500]
    assert [alert.status for alert in results.alerts] == ["firing", "resolved"] * 2


def test_times_may_be_seconds_or_datetimes():
    moments = [datetime(2026, 1, 1) + timedelta(minutes=minute) for minute in range(600)]
    spellings = [
        TIMES,
        moments,
        [moment.replace(tzinfo=UTC) for moment in moments],
        np.array(moments, "datetime64[ns]"),
        pl.Series(moments),
        [f"{moment.isoformat()}Z" for moment in moments],
    ]
    firsts = {Detector().process(spiked(), times).alerts[0].time for times in spellings}
    assert firsts == {"2026-01-01T05:00:00Z"}


def test_named_series_are_kept_apart():
    values = np.column_stack([spiked(), noise(600, mean=-900)]).ravel()
    alerts = Detector().process(values, series=["a", "b"] * 600).alerts
    assert {alert.series for alert in alerts} == {"a"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(([1, 2], [START]), "one item for each"), (([1], [START * 1000]), "not milliseconds")],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        Detector().score(*arguments)


def test_an_unknown_setting_is_an_error():
    with pytest.raises(ConfigError, match="did you mean 'alpha'"):
        Detector(alpah=0.1)


SHAPES = [list, lambda values: {"x": values}, lambda values: np.reshape(values, (-1, 1))]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_fit_of_one_column_needs_no_name(shape):
    expected = Detector().fit(noise(100)).score([99.0])[0]
    assert Detector().fit(noise(100)).score(shape([99.0]))[0] == expected
    assert Detector().fit(shape(noise(100))).score_one(99.0) == expected
    assert Detector().fit(noise(100)).score_one({"x": 99.0}) == expected


def test_a_column_of_another_name_gets_no_fit():
    assert Detector().fit({"x": noise(100)}).score_one({"y": 99.0}) == 0


def test_settings_may_come_from_numpy():
    detector = Detector(threshold=np.quantile([7.0], 0.99), memory=np.int64(100))
    assert detector.process([1.0]).threshold[0] == 7


def test_only_the_score_detector_takes_a_negative_threshold():
    assert Detector("score", threshold=-1).process([-2, 0]).anomaly.tolist() == [False, True]
    with pytest.raises(ConfigError, match="would flag every reading"):
        Detector(threshold=-1)
