"""Series that stop with no other of their query left to show that time goes on."""

import pytest

from monitor.sources.prometheus import cursors
from tests.sources.prometheus.scene import ENDS_AT, OPEN_AT, time_of
from tests.sources.prometheus.watching import reload

DAY = 1440
C, GONE = 'load{host="c"}', 'load{host="gone"}'


def by_the_wall_clock(run):
    return [(alert.series, alert.kind, alert.status) for alert in run.engine.sweep(3600.0)]


@pytest.mark.parametrize("start", [ENDS_AT - 50, ENDS_AT + 500])
def test_one_that_stopped_lately_pages(watch, start):
    with watch.start(C) as run:
        said = watch.reach(run, start) + watch.reach(run, ENDS_AT + 600) + by_the_wall_clock(run)
        assert said == [("load{host=c}", "silent", "firing")]


def test_one_of_an_added_query_that_stopped_lately_pages(watch):
    with watch.start("temp") as run:
        watch.reach(run, ENDS_AT + 500)
        reload(run, "temp", C)
        run.until(lambda: len(run.backend.status().lag) == 2)
        said = watch.reach(run, ENDS_AT + 500) + watch.reach(run, ENDS_AT + 520)
        assert said == [("load{host=c}", "silent", "firing")]


def test_one_that_stopped_long_ago_does_not(watch):
    with watch.start(GONE) as run:
        assert watch.reach(run, 2000 + DAY + 10) + by_the_wall_clock(run) == []
        run.commit()
    with watch.start(GONE) as run:
        assert watch.reach(run, 2000 + DAY + 20) + by_the_wall_clock(run) == []
        assert list(run.engine.export().series) == ["load{host=gone}"]


def test_nor_does_one_of_an_added_query(watch):
    with watch.start("temp") as run:
        watch.reach(run, 6000)
        reload(run, "temp", GONE)
        run.until(lambda: len(run.backend.status().lag) == 2)
        assert watch.reach(run, 6000) + watch.reach(run, 6100) == []


def test_waiting_for_the_server_to_start_hides_no_silence(watch, monkeypatch):
    monkeypatch.setattr(cursors, "LONGEST_SPAN", 240)
    watch.step = ENDS_AT + 700
    with watch.start('load{host="a"} * 2', C, GONE) as run:
        run.backend._source._outages.failed("refused")
        said = watch.reach(run, ENDS_AT + 700) + watch.reach(run, ENDS_AT + 750)
        assert said == [("load{host=c}", "silent", "firing")]


@pytest.mark.parametrize(("days", "kinds"), [(0.5, ["anomaly", "silent"]), (2, [])])
def test_an_incident_that_was_open_when_it_stopped_pages_for_a_day(watch, days, kinds):
    with watch.start(f'load{{host="b"}} and on () vector(time()) < {time_of(OPEN_AT + 50)}') as run:
        said = watch.reach(run, OPEN_AT + int(days * DAY)) + by_the_wall_clock(run)
        assert [kind for _, kind, status in said if status == "firing"] == kinds
