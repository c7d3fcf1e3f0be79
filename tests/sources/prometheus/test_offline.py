"""`score`, `fit`, `calibrate` and `check`, against a real Prometheus and VictoriaMetrics."""

import re
from urllib.request import urlopen

import polars as pl
import pytest

from monitor.sources.prometheus import api, cursors
from tests.sources.prometheus.scene import END, START, STEPS, time_of
from tests.support.command import free_port, monitor, wait_for
from tests.support.prometheus_history import History, Stored, backfill
from tests.support.services import ask, fetch, program, started, succeed

PERIOD = ["--since", START, "--until", END]
QUERIES = ["--query", "load", "--query", "temp"]
NORMAL = ["--detector", "normal"]


@pytest.fixture
def file(history, tmp_path):
    return history.write_file(tmp_path / "same.prom", metrics=["load", "temp"])


@pytest.mark.parametrize("detector", ["auto", "normal"])
def test_the_scores_are_those_of_the_same_readings_in_a_file(server, file, detector):
    read = monitor("score", server.address, *QUERIES, *PERIOD, "--detector", detector)
    assert read.out == monitor("score", file, "--detector", detector).out
    assert "1 rejected (value 1)" in read.err
    assert sum(line.endswith(",1") for line in read.out.splitlines()) >= 5


def test_fit_and_calibrate_give_what_they_give_for_the_file(server, file, tmp_path):
    (labels := tmp_path / "labels.csv").write_text(
        f"series,start,end\nload{{host=a}},{time_of(3000)},{time_of(3009)}\n"
    )
    for words in (["fit", "--json"], ["calibrate", "--labels", labels, "--force"]):
        from_server = monitor(*words, server.address, *QUERIES, *PERIOD, *NORMAL).out
        assert from_server == monitor(*words, file, *NORMAL).out != ""


def test_a_range_is_split_at_the_servers_limit_on_steps_and_at_ours_on_bytes(server, monkeypatch):
    def times():
        words = ["--query", "time()", "--step", "10s", "--until", START + 10 * 60_000, *NORMAL]
        out = monitor("score", server.address, "--since", START, *words).out
        return pl.read_csv(out.encode())["value"].to_list()

    monkeypatch.setattr(cursors, "FIRST_SPAN", 50_000)
    assert times() == list(range(START, START + 10 * 60_000 + 1, 10))
    monkeypatch.setattr(api, "LONGEST_ANSWER", 50_000)
    assert times() == list(range(START, START + 10 * 60_000 + 1, 10))


def test_one_step_past_our_limit_is_refused(server, monkeypatch):
    monkeypatch.setattr(api, "LONGEST_ANSWER", 100)
    result = monitor("score", server.address, *QUERIES, *PERIOD, status=1)
    assert re.fullmatch(r"monitor: error: query load: its answer is over the limit.*\n", result.err)


def test_series_are_named_by_the_query_when_the_server_drops_their_metric(server):
    queries = ["sum by (host) (load)", "sum by (host) (load / 2)", "mean=avg(load)", "x=load"]
    words = [word for query in queries for word in ("--query", query)]
    out = monitor("score", server.address, *words, "--since", END, "--until", END, *NORMAL).out
    hosts = ["{host=a}", "{host=b}"]
    assert pl.read_csv(out.encode())["series"].to_list() == [
        "mean",
        *(name + host for name in ("x", "load:sum:0f394a", "load:sum:121661") for host in hosts),
    ]


def test_a_series_that_two_queries_give_is_read_once(server):
    words = ["--query", "load", "--query", 'load{host="a"}', "--since", END, "--until", END]
    result = monitor("score", server.address, *words, *NORMAL)
    assert (len(result.out.splitlines()), "1 rejected (series 1)" in result.err) == (3, True)


def test_steps_that_the_server_cannot_evaluate_cost_only_themselves(server):
    query = 'ratio=load{host="a"} / on (host) twin'
    result = monitor("score", server.address, "--query", query, *PERIOD, *NORMAL)
    assert "(query 30, value 1)" in result.err and "duplicate series" in result.err
    assert len(result.out.splitlines()) == 1 + STEPS - 30 - 2


@pytest.mark.parametrize("command", ["run", "score", "fit", "check"])
@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--query", "rate(load"], "query load:rate: .*parse error: unclosed left parenthesis"),
        (["--query", "load[5m]"], 'invalid expression type "range vector"'),
        ([], "needs a --query"),
    ],
)
def test_a_bad_query_is_one_line(server, command, words, message, monkeypatch):
    monkeypatch.setenv("MONITOR_LISTEN", "off")
    result = monitor(command, server.address, *words, *NORMAL, status=2)
    (line,) = re.findall("(?:FAILED|monitor: error).*\n(?: .*)?", result.out + result.err)
    assert re.search(message, line)


def test_no_series_and_no_server_are_failures(server):
    assert "gave no readings" in monitor("score", server.address, "--query", "x", status=1).err
    nowhere = f"prometheus://127.0.0.1:{free_port()}"
    assert "Connection refused" in monitor("score", nowhere, "--query", "x", status=1).err


def test_check_counts_each_querys_series(server):
    out = monitor(
        "check", server.address, *QUERIES, "--query", "lod", "--since", START, *NORMAL
    ).out
    assert re.search(r"ok +sample +[\d,]+ readings of 5 series", out)
    assert "temp 1 series, lod 0 series" in out


def test_a_login_a_private_ca_and_a_prefix_and_no_secret_is_shown(tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "ca.pem"
    words = ["req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test"]
    words += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    succeed(program("openssl"), *words)
    (web := tmp_path / "web.yml").write_text(
        f"tls_server_config: {{cert_file: {certificate}, key_file: {key}}}\n"
        "basic_auth_users: {ann: $2b$04$tWkOlKlRRP9oO714xUWllebwOK04PoYlXw3FEsGz8La8FI1pMl0qe}\n"
    )
    (made := History(START, 60, 100)).add("load", host="a")
    backfill(tmp_path, made.exposition())
    stored = Stored(tmp_path, f"--web.config.file={web}", "--web.route-prefix=/prom")
    address = f"prometheus+https://ann:hunter2%3A%40@{stored.host}/prom?key=hunter2"
    (labels := tmp_path / "labels.csv").write_text(
        f"series,start,end\nload{{host=a}},{time_of(90)},{time_of(91)}\n"
    )
    outputs = [tmp_path / "report.html", tmp_path / "model.json"]

    def said(command, address, *words, status):
        result = monitor(command, address, "--query=load", *PERIOD, *NORMAL, *words, status=status)
        written = [path.read_text() for path in outputs if path.exists()]
        assert not any("hunter2" in text for text in (result.out, result.err, *written))
        return result.err

    with stored.running():
        assert "prometheus_ca" in said("score", address, status=1)
        monkeypatch.setenv("MONITOR_PROMETHEUS_CA", str(certificate))
        assert "100 readings" in said("score", address, "--report", outputs[0], status=0)
        said("fit", address, "--report", outputs[0], status=0)
        words = ["--labels", labels, "--force", "--report", outputs[0], "-o", outputs[1]]
        said("calibrate", address, *words, status=0)
        assert "401" in said("score", address.replace("%40", ""), status=1)
        assert "path prefix" in said("score", address.replace("/prom?", "/other?"), status=1)
        assert "prometheus+https://" in said("score", address.replace("+https", ""), status=1)
    assert "hunter2" not in monitor("state", "list", address, status=1).err


def test_victoria_metrics_gives_the_same_scores(tmp_path):
    made = History(START, 60, 700)
    for host in "ab":
        values = made.add("load", host=host)
        values[:] = [round(value, 3) for value in values]  # It stores decimals.
    values[600] = 90.0
    url = f"http://{(host := f'127.0.0.1:{free_port()}')}"
    command = [
        program("victoria-metrics"),
        f"-httpListenAddr={host}",
        f"-storageDataPath={tmp_path / 'data'}",
        "-retentionPeriod=100y",
        "-search.maxPointsPerTimeseries=150",
    ]
    last = made.times[-1]

    def is_searchable():
        fetch(f"{url}/internal/force_flush")
        return len(ask(url, "query", query="load", time=last, nocache=1)["result"]) == 2

    with started(command, tmp_path, lambda: fetch(f"{url}/health")):
        urlopen(f"{url}/api/v1/import/prometheus", made.exposition(1000).encode()).close()
        wait_for(is_searchable)
        words = ["score", f"prometheus://{host}", "--since", START, "--until", last, *NORMAL]
        scores = monitor(*words, "--query", "load").out
        assert "unexpected token" in monitor(*words, "--query", "load{", status=2).err
    assert scores == monitor("score", made.write_file(tmp_path / "same.prom"), *NORMAL).out
