"""`monitor run` against a real Prometheus, whose present is set by the test or by the clock."""

import json
import subprocess
import time
from datetime import datetime

import pytest

from monitor.detect.engine import Engine
from monitor.sources import read_all
from monitor.sources.prometheus import source
from monitor.sources.prometheus.api import QueryError, Server, ServerError
from monitor.state.sqlite.folder import default_folder
from monitor.state.sqlite.stored import StoredFolder
from tests.contract.driver import models
from tests.sources.prometheus.scene import ENDS_AT, ODD, OPEN_AT, OUTAGE, shift, time_of
from tests.sources.prometheus.watching import Watch, reload
from tests.support.command import free_port, monitor, running, wait_for
from tests.support.prometheus_history import History, Stored, backfill
from tests.support.services import alertmanager, fetch, firing_in

TEMP = 'temp{host=a "b"\\, \\{c\\}\\=\\\\é,rack=7}'


def from_file(engine, path):
    """An engine with the same settings that has read the file."""
    other = Engine(engine.policy)
    for batch in read_all([str(path)], engine.policy.settings):
        other.process(batch)
    return other


def test_of_history_only_what_is_still_open_is_announced(watch):
    with watch.start("load", "temp") as run:
        watch.step = 11_000
        while not run.output.alerts:
            assert not run.engine.open_alerts()
            run.poll()
        fired = {alert.series: alert for alert in run.output.alerts}
        assert list(fired) == ["load{host=b}", TEMP]
        assert datetime.fromisoformat(fired["load{host=b}"].since).timestamp() == time_of(OPEN_AT)
        assert fired[TEMP].labels == {"host": ODD, "rack": "7"}
        assert run.engine.open_alerts() == run.output.alerts
        assert watch.reach(run, 11_600) == [
            ("load{host=b}", "anomaly", "resolved"),
            (TEMP, "anomaly", "resolved"),
            ("load{host=c}", "silent", "firing"),
            ("load{host=a}", "anomaly", "firing"),
            ("load{host=a}", "anomaly", "resolved"),
        ]


def test_a_series_that_ended_lately_is_news_and_one_that_ended_long_ago_is_not(watch):
    with watch.start("load") as run:
        assert watch.reach(run, 11_400) == [("load{host=c}", "silent", "firing")]
        assert run.engine.sweep(0.0) == []


def test_a_crash_is_replayed_from_the_journal_whatever_the_server_says_now(
    watch, history, tmp_path
):
    watch.step, address = 11_000, watch.address
    with watch.start("load", "temp", detector="auto") as run:
        for count, checkpoint in ((5_000, True), (16_000, False)):
            run.until(lambda count=count: run.read >= count)
            run.commit(checkpoint)
        committed = models(run.engine)
        run.until(lambda: run.read >= 20_000)
    watch.address = f"prometheus://127.0.0.1:{free_port()}"
    with watch.start("load", "temp", detector="auto") as run:
        run.until(lambda: run.backend.status().problems)
        assert (models(run.engine), run.replayed > 0) == (committed, True)
    watch.address = address
    with watch.start("load", "temp", detector="auto") as run:
        assert [status for *_, status in watch.reach(run, 11_000)] == ["firing"] * 2
        run.commit()
    with watch.start("load", "temp", detector="auto") as run:
        assert [status for *_, status in watch.reach(run, 11_180)] == ["resolved"] * 2
        file = history.write_file(tmp_path / "same.prom", time_of(11_180), ["load", "temp"])
        assert models(run.engine) == models(from_file(run.engine, file))


def test_an_added_query_learns_its_history_beside_the_others(watch, history, tmp_path):
    with watch.start("load") as run:
        watch.reach(run, 11_000)
        run.commit(checkpoint=True)
        reload(run, "load", "temp")
        while not run.output.alerts:
            watch.step += bool(run.poll())
        assert 11_005 < watch.step < 11_100, "the others were to be read in between"
        assert [(alert.series, alert.status) for alert in run.output.alerts] == [(TEMP, "firing")]
        assert run.engine.sweep(0.0) == []
        assert not run.engine.series["slack"].any()
        run.commit()
        before = run.engine.series.tobytes()
    with watch.start("load", "temp") as run:
        run.until(lambda: run.backend.status().ready)
        assert run.engine.series.tobytes() == before
        assert watch.reach(run, ENDS_AT + 15)[2:] == [("load{host=c}", "silent", "firing")]
        file = history.write_file(tmp_path / "same.prom", time_of(watch.step), ["load", "temp"])
        assert models(run.engine) == models(from_file(run.engine, file))


@pytest.mark.parametrize("added", ['load{host="a"}', 'load{host="a"} > 0', 'load{host="a"} * 2'])
def test_an_added_query_of_the_same_metric_leaves_the_others_series_alone(watch, added):
    with watch.start('load{host="b"}') as run:
        assert watch.reach(run, 11_000) == [("load{host=b}", "anomaly", "firing")]
        reload(run, 'load{host="b"}', added)
        for _ in range(10):
            watch.step += 1
            run.until(run.poll)
        watch.reach(run, 11_020)
        assert (len(run.engine), run.read) == (2, pytest.approx(2 * 11_020, abs=1))
        reload(run, 'load{host="b"}')
        run.until(lambda: len(run.backend.status().lag) == 1)
        watch.reach(run, 11_050)
        assert (len(run.output.alerts), list(run.engine.export().series)) == (1, ["load{host=b}"])


def test_calibrate_asks_what_the_monitor_asked_with_the_login_given(server, monkeypatch):
    watch = Watch(server, default_folder(server.address), monkeypatch)
    with watch.start('x=load{host="b"}', step="2m") as run:
        watch.reach(run, 11_000)
        (alert,) = run.output.alerts
        run.commit(checkpoint=True)
    monitor("feedback", watch.address, alert.id, "true")
    address, ask, seen = watch.address.replace("//", "//ann:pw@"), Server.ask, set()

    def noting(server, queries, steps):
        seen.add((queries[0].name, steps.step, "Authorization" in server._endpoint._headers))
        return ask(server, queries, steps)

    monkeypatch.setattr(Server, "ask", noting)
    assert "too few labels" in monitor("calibrate", address, status=1).err
    assert seen == {("x", 120_000, True)}


def test_an_added_query_fills_its_windows_as_it_would_alone(watch, history, tmp_path):
    with watch.start("load", window="10m") as run:
        watch.reach(run, 9000)
        reload(run, "load", "temp")
        for _ in range(20):
            watch.step += 1
            run.until(run.poll)
        assert watch.reach(run, 9100) == []
        assert [reject.reason for reject in run.output.rejects] == ["value"]
        file = history.write_file(tmp_path / "same.prom", time_of(9100), ["load", "temp"])
        assert models(run.engine) == models(from_file(run.engine, file))


def test_a_query_that_goes_or_changes_takes_its_series_with_it(watch):
    with watch.start("x=load", "temp") as run:
        watch.reach(run, 11_000)
        run.commit()
    with watch.start('x=load{host="a"} * 2') as run:
        assert watch.reach(run, 11_100) == [
            ("x{host=b}", "anomaly", "resolved"),
            (TEMP, "anomaly", "resolved"),
        ]
        assert {alert.reason for alert in run.output.alerts} == {"expired"}
        (fit,) = run.engine.export().series.values()
        assert fit.mean == pytest.approx(100, abs=1)


@pytest.mark.parametrize(("queries", "cause"), [(["rate("], "parse error"), ([], "--query")])
def test_a_bad_reload_leaves_the_old_queries_in_force(watch, queries, cause):
    with watch.start("temp") as run:
        watch.reach(run, 100)
        reload(run, *queries)
        run.until(lambda: run.backend.status().problems)
        watch.reach(run, 200)
        assert (run.read, cause in run.backend.status().problems[0]) == (201, True)
        reload(run, "temp")
        run.until(lambda: not run.backend.status().problems)


def test_a_failing_query_holds_up_no_other_and_loses_no_step(watch, monkeypatch):
    ask = Server._query_range

    def failing(server, query, *rest):
        if query == "temp":
            raise QueryError("the store is down")
        return ask(server, query, *rest)

    with watch.start("load", "temp") as run:
        watch.reach(run, 1000)
        monkeypatch.setattr(Server, "_query_range", failing)
        watch.step = 1500
        run.until(lambda: run.read == 5 * 1001 + 4 * 500)
        status = run.backend.status()
        assert status.problems == ["query temp fails, and is tried again: the store is down"]
        assert (status.lag, status.caught_up) == ({"load": 0, "temp": 500 * 60}, False)
        monkeypatch.setattr(Server, "_query_range", ask)
        watch.reach(run, 1600)
        assert (run.read, run.output.alerts, run.backend.status().problems) == (5 * 1601, [], [])


def test_steps_that_are_left_out_make_no_series_silent(watch):
    with watch.start('load{host="a"}', "ratio=load / on (host) twin") as run:
        watch.reach(run, 11_000)
        assert watch.reach(run, 11_040) == []
        assert "its steps are left out" in run.backend.status().problems[0]
        assert watch.reach(run, 11_100) == []
        assert [reject.reason for reject in run.output.rejects].count("query") == 30
        assert not run.backend.status().problems


def test_the_wall_clock_makes_none_silent_while_every_step_is_left_out(watch):
    with watch.start("load / on (host) twin") as run:
        watch.reach(run, 11_000)
        watch.step = 11_040
        run.until(lambda: len(run.output.rejects) == 1 + 21)
        assert not run.backend.status().caught_up


def test_a_slow_loop_is_not_taken_for_a_slow_server(watch, monkeypatch):
    watch.step = 5000
    with watch.start("temp") as run:
        run.until(run.poll)
        run.backend._source._job.replies.result()
        monkeypatch.setattr(source, "monotonic", lambda: time.monotonic() + 60)
        assert not run.backend.status().problems


def test_the_gap_that_an_outage_leaves_in_some_queries_is_no_silence(watch, monkeypatch):
    def refused(*_):
        raise ServerError("refused")

    with watch.start('load{host="c"}', "vector(1)") as run:
        watch.reach(run, ENDS_AT - 5)
        with monkeypatch.context() as patch:
            patch.setattr(Server, "_query_range", refused)
            watch.step = ENDS_AT + 60
            run.until(lambda: run.backend.status().problems == ["refused"])
            assert not run.backend.status().caught_up
        assert watch.reach(run, ENDS_AT + 60) == []
        assert watch.reach(run, ENDS_AT + 100) == [("load{host=c}", "silent", "firing")]


def test_an_outage_while_the_monitor_was_down_too_is_no_silence(watch):
    queries = "scraped", 'avg_over_time(scraped{host="a"}[30m])'
    with watch.start(*queries) as run:
        watch.reach(run, OUTAGE.start - 20)
        run.commit()
    with watch.start(*queries) as run:
        alerts = watch.reach(run, OUTAGE.stop + 60)
    assert [each for each in alerts if "silent" in each] == [
        ("scraped{host=b}", "silent", "firing")
    ]


def test_a_real_monitor_through_a_kill_a_server_restart_and_a_reload(tmp_path, receiver):
    """The blocks reach into the future, so that each second has its sample when it comes."""
    now = int(time.time())
    made = History(now - 3000, 1, 3600)
    over, lasting, other = made.add("load", host="a"), made.add("load", host="b"), made.add("temp")
    for values in (over, other):
        shift(values, 1000, 1500)
    shift(lasting, 2900, 3600)
    backfill(tmp_path, made.exposition())
    stored, listen = Stored(tmp_path), f"127.0.0.1:{free_port()}"
    state, stream, config = tmp_path / "state", tmp_path / "alerts.jsonl", tmp_path / "monitor.yaml"
    config.write_text("queries: [load]")

    def health():
        return json.loads(fetch(f"http://{listen}/healthz") or "{}")

    def has_read(count):
        lines = (fetch(f"http://{listen}/metrics") or "").splitlines()
        totals = [float(line.split()[1]) for line in lines if line.startswith("monitor_readings_t")]
        return "monitor_caught_up 1.0" in lines and totals[0] >= count

    with alertmanager(tmp_path / "router", receiver, speed=1) as router:
        words = ["run", stored.address, "-c", config, "--step", "1s", "--delay", "0", "--since"]
        words += [made.times[0], "--state", state, "--listen", listen, "--detector", "normal"]
        words += ["--alerts", stream, "--webhook", receiver.url, "--alertmanager", router]
        with stored.running(), running(*words):
            wait_for(lambda: has_read(6004) and firing_in(router) and receiver.bodies)
        with running(*words, stderr=subprocess.DEVNULL) as process:
            wait_for(lambda: health().get("status") == "degraded")
            assert health()["problems"] == [
                f"cannot reach http://{stored.host}: Connection refused"
            ]
            with stored.running():
                wait_for(lambda: has_read(1))
                config.write_text("queries: [load, temp]")
                wait_for(lambda: has_read(3000) and health()["status"] == "ok")
                process.terminate()
                assert process.wait() == 0
        pages = [page["labels"]["host"] for page in firing_in(router)]

    hooked = {(body["series"], body["status"]) for body in receiver.bodies if "series" in body}
    written = {(each["series"], each["status"]) for each in map(json.loads, stream.open())}
    assert (pages, hooked, written) == (["b"], *[{("load{host=b}", "firing")}] * 2)
    (engine,) = StoredFolder(str(state)).read()
    for metric in ("load", "temp"):
        name = next(name for name in engine.names if name.startswith(metric))
        until = engine.series["latest"][engine.find(name)]
        file = made.write_file(tmp_path / "same.prom", until, [metric])
        for name, fit in from_file(engine, file).export().series.items():
            assert engine.export().series[name] == fit


def test_calibrate_reaches_back_to_an_old_verdict(server, monkeypatch):
    watch = Watch(server, default_folder(server.address), monkeypatch)
    with watch.start('x=load{host="b"}', step="2m") as run:
        watch.reach(run, 11_000)
        (alert,) = run.output.alerts
        run.commit(checkpoint=True)
    monitor("feedback", watch.address, alert.id, "true")
    watch.step += 30 * 1440
    said = monitor("calibrate", watch.address, status=1).err
    assert "too few labels" in said and "cover no reading" not in said
