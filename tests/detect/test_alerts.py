import json

import msgspec
import numpy as np
import pytest

from tests.support.detection import START, batch, engine, fired, noise, run, timeline


def spiked(*places, count=400, value=84.2):
    values = noise(count)
    values[list(places)] = value
    return values


def test_an_incident_has_a_firing_and_a_resolved_message_with_one_id():
    values = spiked(171, 175)
    values[173] = 99
    firing, resolved = (json.loads(msgspec.json.encode(each)) for each in run(values).alerts)
    assert firing["summary"] == "pump 84.2, expected 40.2 to 60, high since 02:51 UTC"
    assert firing["time"] == firing["since"] == resolved["since"] == "2026-01-01T02:51:00Z"
    assert (firing["status"], firing["kind"], firing["value"]) == ("firing", "anomaly", 84.2)
    assert firing["low"] < firing["expected"] < firing["high"]
    assert resolved["id"] == firing["id"]
    assert (resolved["reason"], resolved["duration"], resolved["peak"]) == ("recovered", 1080, 99)
    assert "reason" not in firing


def test_one_good_reading_does_not_clear_an_incident():
    assert timeline(run(spiked(100, 102, 110, 120))) == [(100, "firing"), (134, "recovered")]


@pytest.mark.parametrize("times", [None, np.full(400, START), START + np.arange(400.0)])
def test_every_exceedance_gets_an_alert_with_its_own_id(times):
    readings = batch(spiked(100, 101, 110), every=None, times=times)
    outcome = engine(every_exceedance=True).process(readings)
    assert timeline(outcome) == [(100, "firing"), (101, "firing"), (110, "firing")]
    assert len({alert.id for alert in outcome.alerts}) == 3
    assert np.flatnonzero(outcome.rows["alert"]).tolist() == [100, 101, 110]


def test_ids_do_not_depend_on_where_reading_began():
    values = spiked(300)
    late = engine().process(batch(values[100:], first=100))
    assert late.alerts[0].id == run(values).alerts[0].id


@pytest.mark.parametrize("value", [1.7e308, -1.7e308, 5e-324])
def test_extreme_values_give_strict_json_with_numbers(value):
    firing = json.loads(msgspec.json.encode(run(spiked(100, value=value)).alerts[0]))
    assert firing["value"] == value
    assert firing["score"] > firing["threshold"]


def test_a_summary_is_one_line_whatever_the_name():
    alert = engine().process(batch(spiked(100), "a\nb")).alerts[0]
    assert alert.series == "a\nb"
    assert "\n" not in alert.summary


@pytest.mark.parametrize("stamp", [START + 3e9, 0.0])
@pytest.mark.parametrize("place", [0, 50, 200, 210])
def test_one_wild_timestamp_neither_hastens_nor_stalls_acceptance(stamp, place):
    values, times = noise(4500), START + np.arange(4500.0)
    values[200:] += 50
    times[place] = stamp
    _, (index, reason) = timeline(engine(accept_after="1h").process(batch(values, times=times)))
    assert reason == "new_normal"
    assert 3600 < index < 3900


def test_the_score_detector_applies_its_threshold_to_the_value():
    values = [0.1, 0.8, -5.0, 0.81]
    rows = run(values, detector="score", threshold=0.8).rows
    assert rows["score"].tolist() == values
    assert rows["anomaly"].tolist() == [False, False, False, True]
    assert fired(run(values, detector="score", threshold=0.05, direction="low")) == [2]
