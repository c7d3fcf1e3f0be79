from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.core.errors import ConfigError
from monitor.core.model import Model, SeriesFit
from monitor.detect.series.calendar import local_times
from tests.support.detection import START, batch, engine, fired, noise, policy, run, timeline

both = pytest.mark.parametrize("detector", ["normal", "auto"])


@both
@pytest.mark.parametrize(("direction", "alerts"), [("high", [300]), ("low", [400])])
def test_direction(detector, direction, alerts):
    values = noise(500)
    values[[300, 400]] += [40, -40]
    assert fired(run(values, detector=detector, direction=direction)) == alerts


@both
def test_a_shift_in_the_ignored_direction_does_not_leave_the_model_behind(detector):
    values = noise(1500)
    values[500:] -= 200
    values[1300] += 40
    assert fired(run(values, detector=detector, direction="high", accept_after="2h")) == [1300]


@both
def test_minimum_deviation_widens_the_band(detector):
    values = noise(500, std=0.01)
    values[[300, 400]] += [4, 6]
    outcome = run(values, detector=detector, min_deviation=5)
    assert fired(outcome) == [400]
    assert outcome.alerts[0].high == pytest.approx(55, abs=0.1)


def test_hard_limits_hold_from_the_first_reading():
    outcome = run([95, 97, *[50] * 20, 9], min=10, max=90)
    assert timeline(outcome, "limit") == [(0, "firing"), (15, "recovered"), (22, "firing")]
    assert outcome.alerts[0].summary == "pump 95, above its limit of 90 since 00:00 UTC"
    assert outcome.alerts[1].peak == 97
    assert np.flatnonzero(outcome.rows["alert"]).tolist() == [0, 22]


@both
def test_for_waits_until_a_fault_has_lasted(detector):
    values = noise(600)
    values[300] += 50
    values[400:410] += 50
    outcome = run(values, detector=detector, **{"for": "5m"})
    assert fired(outcome) == [405]
    assert outcome.alerts[0].since == "2026-01-01T06:40:00Z"


def test_a_counter_is_read_as_a_rate_and_a_reset_is_no_anomaly():
    rates = noise(600)
    rates[500] += 50
    counts = np.cumsum(60 * rates)
    counts[300:] -= counts[300]
    outcome = run(counts, counter=True)
    assert fired(outcome) == [500]
    assert np.flatnonzero(np.isnan(outcome.rows["value"])).tolist() == [0, 300]
    np.testing.assert_allclose(outcome.rows["value"][301:], rates[301:])


def test_a_late_counter_reading_distorts_no_rate():
    seconds = np.array([0.0, 10, 30, 20, 40, 40, 50])
    rows = engine(counter=True).process(batch(7 * seconds, times=START + seconds)).rows
    np.testing.assert_array_equal(rows["value"], [np.nan, 7, 7, np.nan, 7, np.nan, 7])


def test_a_log_transform_tames_skew_and_keeps_the_units():
    values = np.exp(noise(5000, mean=3, std=1))
    logged = run(values, transform="log")
    assert logged.alerts == []
    assert len(fired(run(values))) > 10
    assert logged.rows["expected"][-1] == pytest.approx(np.exp(3), rel=0.1)


@pytest.mark.parametrize(
    "window",
    [
        {"start": "2026-01-01 06:00", "end": "2026-01-01 07:00"},
        {"start": "2026-01-01T05:00Z", "end": "2026-01-01T06:00Z"},
        {"start": "6:00", "end": "07:00", "days": ["thu"]},
    ],
)
def test_maintenance_mutes_alerts_and_pauses_learning(window):
    values = noise(2000)
    values[300:360] += 100
    values[300 + 1440] += 100
    outcome = run(values, max=90, timezone="Europe/Berlin", maintenance=window)
    assert fired(outcome) == fired(outcome, "limit") == [1740]
    assert np.flatnonzero(np.isnan(outcome.rows["score"][30:])).tolist() == list(range(270, 330))


def test_a_daily_window_may_cross_midnight():
    rows = run(noise(2880), maintenance={"start": "23:30", "end": "00:30"}).rows
    assert np.isnan(rows["x"]).sum() == 120


@given(
    second=st.integers(0, 4_000_000_000) | st.integers(1_774_745_990, 1_774_746_010),
    zone=st.sampled_from(["Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe"]),
)
def test_local_time_agrees_with_zoneinfo(second, zone):
    offset = datetime.fromtimestamp(second, ZoneInfo(zone)).utcoffset().total_seconds()
    assert local_times(np.array([float(second)]), zone)[0] == second + offset


def test_each_setting_comes_from_the_first_matching_rule_that_has_it():
    rules = [
        {"match": "pump-*", "where": {"site": "n*"}, "threshold": 9, "labels": {"team": "north"}},
        {"match": "pump-*", "threshold": 16, "direction": "low", "labels": {"team": "x", "a": "b"}},
        {"match": "Flow [l/min]", "threshold": 25},
    ]
    chosen = policy(rules=rules, threshold=4)
    north = chosen.choose("pump-7", {"site": "north"}, True)
    assert (north.threshold, north.profile.direction) == (9, "low")
    thresholds = [
        chosen.choose(name, {}, True).threshold for name in ("pump-7", "Flow [l/min]", "f")
    ]
    assert thresholds == [16, 25, 4]
    labels = chosen.alert_labels("pump-7", {"site": "north"})
    assert labels == {"site": "north", "team": "north", "a": "b"}


def test_a_flag_beats_the_model_file_whose_own_thresholds_beat_its_pooled_one():
    model = Model(
        detector="normal", threshold=30, series={"own": SeriesFit(detector="normal", threshold=40)}
    )
    assert [policy(model).choose(name, {}, True).threshold for name in ("own", "new")] == [40, 30]
    assert policy(model, threshold=5).choose("own", {}, True).threshold == 5


def test_a_threshold_is_not_carried_to_another_detector():
    model = Model(detector="score", threshold=0.5)
    assert policy(model).choose("any", {}, True).threshold == pytest.approx(23.93, abs=0.01)


def test_the_score_detector_needs_a_threshold():
    with pytest.raises(ConfigError, match="needs a threshold"):
        policy(rules=[{"match": "p*", "detector": "score"}]).check_thresholds()


def test_a_rule_matches_however_its_accents_and_spaces_were_typed():
    typed = policy(rules=[{"match": "Tempe\u0301rature\u00a0*", "threshold": 9}])
    assert typed.choose("Température 1", {}, True).threshold == 9
