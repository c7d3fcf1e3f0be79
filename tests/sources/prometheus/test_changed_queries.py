"""A query that stays keeps its series, their models and their incidents, whatever the others do."""

import pytest
from msgspec.msgpack import encode

from monitor.sources.base import Progress
from monitor.sources.prometheus import cursors, origins
from monitor.state.sqlite.folder import default_folder
from tests.sources.prometheus.scene import ENDS_AT
from tests.sources.prometheus.watching import Watch, reload
from tests.support.command import monitor

A, B, C = (f'load{{host="{host}"}}' for host in "abc")
SUM_A, SUM_B = f"sum({A})", f"sum({B})"


def change(watch, run, queries, step):
    """Reload, and return what was announced until `step`."""
    reload(run, *queries)
    before = len(run.output.alerts)
    run.poll(0)
    run.until(lambda: run.backend._source._wanted is None)
    watch.reach(run, step)
    return [(each.series, each.kind, each.status) for each in run.output.alerts[before:]]


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(
    ("before", "after", "learning"),
    [
        ([A, B], [B, A], 0),
        ([SUM_A, SUM_B], [SUM_B, SUM_A], 0),
        ([A, B], [B], 0),
        ([SUM_A, SUM_B], [SUM_B], 0),
        ([B], [A, B], 1),
        ([SUM_B], [SUM_A, SUM_B], 1),
        ([B], [f"load={A}", B], 1),
        ([B], ['load{host=~"a|b"}', B], 1),
        (['load{host=~"a|b"}', B], [B], 0),
    ],
)
def test_an_incident_is_paged_once_and_nothing_is_learned_twice(
    watch, before, after, learning, restarts
):
    with watch.start(*before) as run:
        ((paged, *_),) = watch.reach(run, 11_000)
        run.commit(checkpoint=True)
        if not restarts:
            read = run.read
            said = change(watch, run, after, 11_150)
            read, names = run.read - read, list(run.engine.export().series)
    if restarts:
        with watch.start(*after) as run:
            said = watch.reach(run, 11_150)
            read, names = run.read, list(run.engine.export().series)
    assert said == [(paged, "anomaly", "resolved")]
    assert [each.reason for each in run.output.alerts if each.status == "resolved"] == ["recovered"]
    assert len(names) == len(after)
    assert read == pytest.approx(150 * len(after) + 11_000 * learning, abs=2)


def test_a_silent_series_stays_with_its_query_when_another_of_its_metric_goes(watch):
    with watch.start(A, 'load{host=~"b|c"}') as run:
        assert watch.reach(run, ENDS_AT + 50) == [("load{host=c}", "silent", "firing")]
        run.commit()
    with watch.start('load{host=~"b|c"}') as run:
        assert watch.reach(run, ENDS_AT + 100) == []
        assert sorted(run.engine.export().series) == ["load{host=b}", "load{host=c}"]


def test_a_removed_query_pages_no_silence_beside_one_that_gives_nothing_now(watch):
    with watch.start(C, B) as run:
        watch.reach(run, ENDS_AT + 50)
        assert change(watch, run, [C, "temp"], ENDS_AT + 100) == []
        assert run.engine.find("load{host=b}") is None


def test_an_added_query_pages_a_silence_beside_another_of_its_metric(watch, monkeypatch):
    monkeypatch.setattr(cursors, "LONGEST_SPAN", 240)
    with watch.start(B) as run:
        watch.reach(run, ENDS_AT + 700)
        said = change(watch, run, [B, 'load{host=~"a|c"}'], ENDS_AT + 700)
        assert said == [("load{host=c}", "silent", "firing")]


def test_origins_are_stored_and_only_the_latest_absent_series_are_kept(monkeypatch):
    monkeypatch.setattr(origins, "MOST_ABSENT", 1)
    known = origins.Origins(progress := Progress())
    for day, pod in enumerate("abc"):
        known.note("q", ["up", f"up{{pod={pod} 1}}"], day * 86_400_000)
    known.note("gone", ["other"], 0)
    known.keep({"r": "q"})
    stored = {key: encode(day) for key, day in progress.positions.items() if day is not None}
    for each in (known, origins.Origins(Progress(stored))):
        assert each.of(["r"]) == {"up", "up{pod=b 1}", "up{pod=c 1}"}
        assert each.of(["r"], since=2 * 86_400_000) == {"up", "up{pod=c 1}"}
        assert not each.of(["q", "gone"])


def test_calibrate_calls_a_query_by_the_name_that_it_kept(server, monkeypatch):
    watch = Watch(server, default_folder(server.address), monkeypatch)
    with watch.start(SUM_B) as run:
        watch.reach(run, 11_000)
        (alert,) = run.output.alerts
        change(watch, run, [SUM_A, SUM_B], 11_010)
        run.commit(checkpoint=True)
    monitor("feedback", watch.address, alert.id, "true")
    said = monitor("calibrate", watch.address, status=1).err
    assert "too few labels" in said and "cover no reading" not in said


@pytest.mark.parametrize("restarts", [False, True])
def test_a_series_passes_to_a_query_that_is_still_learning(
    watch, server, tmp_path, monkeypatch, restarts
):
    monkeypatch.setattr(cursors, "LONGEST_SPAN", 700)
    wide, removed = 'load{host=~"a|b"}', 'load{host=~"b|c"}'
    with watch.start(removed) as run:
        assert watch.reach(run, 11_000) == [("load{host=b}", "anomaly", "firing")]
        reload(run, removed, wide)
        run.until(lambda: run.engine.find("load{host=a}") is not None)
        reload(run, wide)
        run.until(lambda: run.engine.find("load{host=c}") is None)
        assert run.backend._source.reader.cursors[0].place.is_learning
        assert len(run.output.alerts) == 1
        run.commit()
        if not restarts:
            said, models = watch.reach(run, 11_150), run.engine.export().series
    if restarts:
        with watch.start(wide) as run:
            said, models = watch.reach(run, 11_150), run.engine.export().series
    assert said == [("load{host=b}", "anomaly", "resolved")]
    assert run.output.alerts[-1].reason == "recovered"
    assert [each.reason for each in run.output.rejects if each.reason != "value"] == []
    assert len(run.backend._source.reader.places) == 1
    fresh = Watch(server, tmp_path / "alone", monkeypatch)
    with fresh.start(wide) as alone:
        fresh.reach(alone, 11_150)
        assert encode(models, order="sorted") == encode(
            alone.engine.export().series, order="sorted"
        )


def test_a_name_that_is_given_to_another_query_takes_no_model_with_it(watch):
    with watch.start(SUM_B) as run:
        assert watch.reach(run, 11_000) == [("load:sum", "anomaly", "firing")]
        ended, (renamed, *again) = change(watch, run, [SUM_B, f"load:sum={SUM_A}"], 11_010)
        assert ended == ("load:sum", "anomaly", "resolved")
        assert run.output.alerts[1].reason == "expired"
        assert renamed.startswith("load:sum:") and again == ["anomaly", "firing"]
        assert sorted(run.engine.export().series) == ["load:sum", renamed]


def test_a_series_goes_with_the_query_that_it_was_waiting_for(watch, monkeypatch):
    monkeypatch.setattr(cursors, "LONGEST_SPAN", 240)
    wide = 'load{host=~"a|b"}'
    with watch.start(B) as run:
        watch.reach(run, 11_000)
        for queries in ([B, wide], [wide]):
            reload(run, *queries)
            run.poll(0)
            run.until(lambda: run.backend._source._wanted is None)
        assert change(watch, run, [A], 11_010) == [("load{host=b}", "anomaly", "resolved")]
        assert run.output.alerts[-1].reason == "expired"
        assert list(run.engine.export().series) == ["load{host=a}"]
        assert list(run.backend._source.reader.places) == ["load"]
