"""Timelines of what Alertmanager is told, on a made-up clock."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.delivery.sinks.alertmanager import notifications
from monitor.delivery.sinks.alertmanager.notifications import Notifications, labels_of
from tests.support.examples import LONG_AGO, firing, resolved

NOW = LONG_AGO + 10**8


@pytest.fixture
def table():
    return Notifications(40, {})


def sent(table, second):
    """What a peer that takes everything is told."""
    table.sent(due := table.due(NOW + second), NOW + second)
    return [("resolved" if each.resolved else "firing", each.alert.id) for each in due]


def short_incident(table, second=0):
    table.add(alert := firing(NOW), NOW + second, queued=NOW)
    table.add(resolved(alert, NOW + 2), NOW + second, queued=NOW)
    return alert.id


def test_an_open_incident_is_resent_on_each_reminder_and_its_end_for_a_while(table):
    for second in (0, 30, 60):
        table.add(alert := firing(NOW), NOW + second)
        assert (sent(table, second), sent(table, second + 1)) == ([("firing", alert.id)], [])
    table.add(resolved(alert, NOW + 61), NOW + 62)
    assert sent(table, 62) == sent(table, 92) == [("resolved", alert.id)]
    assert sent(table, 400) == []


def test_an_open_incident_with_no_reminder_is_left_to_lapse(table):
    table.add(firing(NOW), NOW)
    assert [len(sent(table, second)) for second in (0, 30, 300, 900)] == [1, 0, 0, 0]


def test_a_short_incident_fires_for_the_shortest_page(table):
    incident = short_incident(table)
    assert sent(table, 0) == sent(table, 39) == [("firing", incident)]
    assert sent(table, 40) == [("resolved", incident)]


@pytest.mark.parametrize("gap", [10, 50])
def test_the_end_of_one_incident_never_ends_the_next(table, gap):
    short_incident(table)
    for second in range(gap):
        sent(table, second)
    table.add(second_one := firing(NOW + gap), NOW + gap)
    told = {each for second in range(gap, 500) for each in sent(table, second)}
    assert told == {("firing", second_one.id)}


def test_a_short_incident_outlasts_an_outage_of_every_peer(table):
    for retry in (0, 450, 900):
        incident = short_incident(table, retry)
        assert table.due(NOW + retry)
    assert sent(table, 900) == [("firing", incident)]
    assert sent(table, 940) == [("resolved", incident)]


def test_a_peer_that_comes_back_does_not_fire_what_another_has_resolved():
    first_shown = {}
    steady, back = Notifications(40, first_shown), Notifications(40, first_shown)
    incident = short_incident(steady)
    assert [len(sent(steady, second)) for second in (0, 40, 900)] == [1, 1, 0]
    short_incident(back, 900)
    assert sent(back, 900) == [("resolved", incident)]


def test_a_page_that_nobody_takes_is_given_up_and_counted(table):
    short_incident(table)
    assert (sent(table, 4000), table.dropped) == ([], 1)


def test_exceedances_are_one_page_that_ends_after_the_last(table):
    for second in (0, 20):
        table.add(alert := firing(NOW + second), NOW + second, final=True)
        assert sent(table, second) == [("firing", alert.id)]
    assert sent(table, 45) == []
    assert sent(table, 60) == [("resolved", alert.id)]


def test_what_ended_during_a_restart_is_resolved_and_does_not_page_again(table):
    table.add(resolved(alert := firing(LONG_AGO), LONG_AGO + 9), NOW)
    assert sent(table, 1) == [("resolved", alert.id)]


def test_an_ended_page_is_left_to_lapse_after_a_rebalance(table):
    short_incident(table)
    sent(table, 0)
    table.clear()
    assert sent(table, 40) == []


def test_incidents_past_the_limit_are_counted_and_page_once_there_is_room(table, monkeypatch):
    monkeypatch.setattr(notifications, "MOST_KEPT", 3)
    alerts = [firing(NOW, f"s{number}") for number in range(5)]
    for alert in alerts:
        table.add(alert, NOW, queued=NOW)
    assert (len(sent(table, 0)), table.dropped) == (3, 2)
    sent(table, 700)
    for alert in alerts[3:]:
        table.add(alert, NOW + 700)
    assert sent(table, 700) == [("firing", alert.id) for alert in alerts[3:]]


names = st.sampled_from(["series", "kind", "alertname", "exported_kind", "a.b", "a_b", "a-b", "1"])


@given(st.dictionaries(names | st.text(), st.text(min_size=1)))
def test_label_names_are_made_safe_and_no_label_is_lost(given_labels):
    labels = labels_of(firing(NOW, labels=given_labels))
    assert all(re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_]*", name) for name in labels)
    assert (labels.pop("alertname"), labels.pop("series")) == ("SeriesAnomaly", "pump")
    assert labels.pop("kind") == "anomaly"
    assert sorted(labels.values()) == sorted(given_labels.values())
    assert labels.get("a_b") == given_labels.get("a_b", labels.get("a_b"))
