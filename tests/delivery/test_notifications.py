"""Timelines of what Alertmanager is told, on a made-up clock."""

import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.config import load_settings
from monitor.delivery.sinks.alertmanager import notifications
from monitor.delivery.sinks.alertmanager.notifications import Moment, Pages
from monitor.delivery.sinks.alertmanager.payload import labels_of
from tests.support.examples import LONG_AGO, firing, resolved

NOW = LONG_AGO + 10**8


def at(second):
    return Moment(second, NOW + second)


@pytest.fixture
def pages():
    return Pages(load_settings({"shortest_page": "40s"}, environ={}).paging)


def sent(pages, second, caught_up=True, newest=math.nan):
    """What a peer that takes everything is told."""
    due = pages.due(at(second), caught_up, newest).values()
    for page in due:
        page.accepted = min(page.accepted, second)
    return [("resolved" if page.resolved else "firing", page.alert.id) for page in due]


def short_incident(pages, time, second=0, live=False):
    alert = firing(time)
    pages.fire(alert, at(second), live)
    pages.resolve(resolved(alert, time and time + 2), at(second))
    return alert.id


def test_both_ends_of_an_incident_are_resent_and_then_forgotten(pages):
    pages.fire(alert := firing(NOW), at(0), live=True)
    assert [len(sent(pages, second)) for second in (0, 1, 29, 30, 60)] == [1, 0, 0, 1, 1]
    pages.resolve(resolved(alert, NOW + 61), at(61))
    assert sent(pages, 61) == sent(pages, 91) == [("resolved", alert.id)]
    assert sent(pages, 400) == []


@pytest.mark.parametrize("time", [NOW, LONG_AGO, NOW + 7200, None])
def test_a_short_live_incident_fires_for_the_shortest_page_whatever_its_clock(pages, time):
    incident = short_incident(pages, time, live=True)
    assert sent(pages, 0, newest=(time or math.nan) + 3) == [("firing", incident)]
    assert sent(pages, 39) == [("firing", incident)]
    assert sent(pages, 40) == [("resolved", incident)]


@pytest.mark.parametrize("time", [LONG_AGO, NOW - 600, None])
def test_a_backlog_pages_only_for_what_is_still_open(pages, time):
    short_incident(pages, time)
    pages.fire(still := firing(time, "fan"), at(0), live=False)
    assert sent(pages, 1, caught_up=False) == []
    assert sent(pages, 2, newest=(time or math.nan) + 3) == [("firing", still.id)]


def test_an_upload_of_old_readings_to_a_live_monitor_is_history(pages):
    short_incident(pages, LONG_AGO, live=True)
    assert sent(pages, 0, newest=LONG_AGO + 3600) == []


def test_a_long_catch_up_stays_quiet(pages):
    for second in range(300):
        time = LONG_AGO + 1000 * second
        pages.fire(alert := firing(time), at(second), live=False)
        assert sent(pages, second, caught_up=False, newest=time + 5) == []
        pages.resolve(resolved(alert, time + 10), at(second))


def test_a_monitor_that_never_catches_up_pages_at_once_for_fresh_readings(pages):
    incident = short_incident(pages, NOW - 5)
    assert sent(pages, 0, caught_up=False) == [("firing", incident)]


@pytest.mark.parametrize("flaps", [1, 6])
def test_a_monitor_that_stays_behind_pages_within_a_minute(pages, flaps):
    for second in range(0, 10 * flaps, 10):
        incident = short_incident(pages, LONG_AGO + second, second)
        assert sent(pages, second, caught_up=False, newest=LONG_AGO + second) == []
    assert sent(pages, 60, caught_up=False, newest=LONG_AGO + 60) == [("firing", incident)]


@pytest.mark.parametrize("gap", [10, 50])
def test_the_end_of_one_incident_never_ends_the_next(pages, gap):
    short_incident(pages, NOW, live=True)
    for second in range(gap):
        sent(pages, second)
    pages.fire(second_one := firing(NOW + gap), at(gap), live=True)
    told = {each for second in range(gap, 500) for each in sent(pages, second)}
    assert told == {("firing", second_one.id)}


def test_a_short_incident_outlasts_an_outage_of_every_peer(pages):
    incident = short_incident(pages, NOW, live=True)
    assert pages.due(at(0), True, math.nan)
    assert sent(pages, 900) == [("firing", incident)]
    assert sent(pages, 940) == [("resolved", incident)]


def test_a_page_that_nobody_takes_is_given_up_and_counted(pages):
    short_incident(pages, NOW, live=True)
    pages.due(at(0), True, math.nan)
    assert (sent(pages, 4000), pages.dropped) == ([], 1)


def test_exceedances_are_one_page_that_ends_after_the_last(pages):
    for second in (0, 20):
        pages.fire(alert := firing(NOW + second), at(second), live=True, over=True)
        pages.release(set())
        assert sent(pages, second) == [("firing", alert.id)]
    assert sent(pages, 45) == []
    assert sent(pages, 60) == [("resolved", alert.id)]


@pytest.mark.parametrize("adopted", [True, False])
def test_what_ended_during_a_restart_is_resolved_and_does_not_page_again(pages, adopted):
    alert = firing(LONG_AGO)
    pages.adopt([alert] * adopted, at(0))
    pages.resolve(resolved(alert, LONG_AGO + 9), at(0))
    assert sent(pages, 1) == [("resolved", alert.id)]


def test_an_ended_page_of_a_series_that_moved_is_left_to_lapse(pages):
    short_incident(pages, NOW, live=True)
    sent(pages, 0)
    pages.disown(lambda series: False)
    assert sent(pages, 40) == []


def test_incidents_past_the_limit_are_counted_and_page_once_there_is_room(pages, monkeypatch):
    monkeypatch.setattr(notifications, "MAX_PAGES", 3)
    alerts = [firing(NOW, f"s{number}") for number in range(5)]
    for alert in alerts:
        pages.fire(alert, at(0), live=True)
    assert (len(sent(pages, 0)), pages.dropped) == (3, 2)
    pages.release({alert.id for alert in alerts[3:]})
    pages.adopt(alerts[3:], at(1))
    assert sent(pages, 1) == [("firing", alert.id) for alert in alerts[3:]]


names = st.sampled_from(["series", "kind", "alertname", "exported_kind", "a.b", "a_b", "a-b", "1"])


@given(st.dictionaries(names | st.text(), st.text(min_size=1)))
def test_label_names_are_made_safe_and_no_label_is_lost(given_labels):
    labels = labels_of(firing(NOW, labels=given_labels))
    assert all(re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_]*", name) for name in labels)
    assert (labels.pop("alertname"), labels.pop("series")) == ("SeriesAnomaly", "pump")
    assert labels.pop("kind") == "anomaly"
    assert sorted(labels.values()) == sorted(given_labels.values())
    assert labels.get("a_b") == given_labels.get("a_b", labels.get("a_b"))
