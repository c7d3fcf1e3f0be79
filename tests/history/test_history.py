"""Evidence, groups and searches."""

import time

import numpy as np
import pytest

from monitor.core.batch import Identity
from monitor.history import NotFoundError, Query, tables
from tests.history.desk import Desk
from tests.support.detection import START, batch, noise


def fleet(desk, names, minutes, moved=(), first=0):
    """`device.channel`, or `metric{host}`. `moved` has the minute from which a series is off."""
    table = noise((minutes, len(names)), seed=first)
    for name, minute in dict(moved).items():
        table[minute:, names.index(name)] += 100
    times = np.repeat(START + 60.0 * (first + np.arange(minutes)), len(names))
    readings = batch(table.ravel(), names * minutes, times=times)

    def identify(reading):
        name = names[reading % len(names)]
        host = name.partition("{")[2][:-1]
        return Identity({"host": host} if host else {}, name.partition(".")[0], "value")

    readings.identify = identify
    return desk.take(readings)


def minutes_of(desk, alert):
    return ((desk.history.evidence(alert.id)["time"] - START) / 60).astype(int).tolist()


@pytest.mark.parametrize("size", [None, 1, 7])
def test_evidence_is_the_readings_around_an_incident(size):
    desk = Desk()
    desk.read(400, np.where(np.arange(400) // 5 == 40, 30, 0), size)
    ended = desk.alerts[1].duration / 60 + 200
    assert minutes_of(desk, desk.alerts[0]) == list(range(200 - 63, int(ended) + 17))


def test_a_long_incident_is_thinned_but_keeps_its_peak():
    desk, moved = Desk(accept_after="never"), np.full(50_000, 30.0)
    moved[31_234] += 6
    desk.read(200), desk.read(len(moved), moved), desk.read(100)
    fired, resolved = desk.alerts
    evidence = desk.history.evidence(fired.id)
    assert len(evidence) < 330 and evidence["value"].max() == resolved.peak
    assert minutes_of(desk, fired)[-40:] == list(range(50_190, 50_230))


def test_rings_shorten_as_series_come_and_keep_each_its_own():
    desk, names = Desk(ring_bytes=100 * 8 * 44), [f"s{n}" for n in range(100)]
    fleet(desk, names[:3], 100)
    fleet(desk, names, 3, {"s1": 2}, first=100)
    assert minutes_of(desk, desk.alerts[0]) == list(range(95, 103))


def test_a_new_series_does_not_inherit_the_readings_of_one_that_was_reset():
    desk = Desk()
    desk.read(100), desk.read(2, 30)
    desk.history.reset("pump")
    desk.read(40), desk.read(1, 30)
    first, _, second = desk.alerts
    assert (minutes_of(desk, first)[-1], minutes_of(desk, second)[0]) == (101, 102)


def test_incidents_are_grouped_by_device_label_or_a_crowd_of_names():
    desk, crowd = Desk(), [f"meter-{n}" for n in range(200)]
    moved = {"pump.flow": 101, "pump.temp": 100, "pump.late": 120, "fan-1": 100, "fan-2": 100}
    moved |= {"cpu{a}": 102, "disk{a}": 100, "cpu{b}": 102} | dict.fromkeys(crowd, 111)
    moved["meter-77"] = 110
    fleet(desk, list(moved), 130, moved)
    groups = desk.history.groups().items
    assert {(each.first.alert.series, each.size, each.shared) for each in groups} == {
        ("pump.temp", 2, "pump"),
        ("disk{a}", 2, "host=a"),
        ("meter-77", 200, "meter*"),
        *((name, 1, "") for name in ("pump.late", "fan-1", "fan-2", "cpu{b}")),
    }
    members = desk.history.members(groups[1].id, offset=198, limit=5)
    assert (len(members.items), members.total) == (2, 200)


def test_searching_and_paging():
    desk, moved = Desk(), {"Café [l/min]": 100, "load{Berlin}": 110, "100%": 120}
    fleet(desk, list(moved), 130, moved)

    def found(*page, **query):
        return [each.alert.series for each in desk.history.incidents(Query(**query), *page).items]

    assert found(search="CAFE") == found(match="Café [l/*") == found(2, 9) == ["Café [l/min]"]
    assert found(search="anomaly host=berlin") == found(1, 1) == ["load{Berlin}"]
    assert found(search="%") == found(0, 1) == ["100%"]
    assert found(until=START + 6000) == found()[-1:] and found(10**30) == []
    for id in ("", "%", "ffff", "\udc80" * 9):
        with pytest.raises(NotFoundError):
            desk.history.incident(id)


def test_what_is_old_or_too_large_expires_unless_it_is_open(monkeypatch):
    desk = Desk()
    for _ in range(3):
        desk.read(100), desk.read(1, 30)
    ids = [alert.id for alert in desk.alerts[::2]]
    with desk._database.tables() as database:
        assert list(tables.expired(database, time.time())) == []
        assert list(tables.expired(database, time.time() + tables.KEEP_FOR)) == ids[:2]
        monkeypatch.setattr(tables, "MOST_EVIDENCE_BYTES", 8000)
        assert list(tables.expired(database, time.time())) == ids[:1]


@pytest.mark.parametrize(("window", "name", "total"), [("30m", "pump", 1), (None, "pump.max", 0)])
def test_a_match_finds_a_windows_statistics_by_their_series(window, name, total):
    desk = Desk(**({"window": window, "stats": ["p99.9"]} if window else {}))
    values = np.random.default_rng(0).normal(50, 1, 9100) + 30 * (np.arange(9100) >= 9000)
    assert desk.take(batch(values, name)) == ["fires"]
    assert desk.history.incidents(Query(match="pump")).total == total
    assert desk.history.incidents(Query(match="pump.p99")).total == 0
