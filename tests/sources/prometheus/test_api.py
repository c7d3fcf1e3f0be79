"""What Debian's servers cannot be made to say, and the parts that need no server."""

import json
import math
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.config.prometheus import PrometheusSettings
from monitor.sources.prometheus import api
from monitor.sources.prometheus.cursors import Cursor, Place, next_request
from monitor.sources.prometheus.queries import Query, default_name
from monitor.sources.prometheus.samples import read_samples
from tests.support.command import monitor

QUERY, STEP = Query("q", "up", False, ""), range(60_000, 60_001, 60_000)
AT_ONE_STEP = ["--query", "q=up", "--since", "1767225600", "--until", "1767225600"]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        form = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        self.form = dict(parse_qsl(f"{urlsplit(self.path).query}&{form}"))
        self.server.requests.append(self)
        body = self.server.body
        self.send_response_only(self.server.status)
        self.send_header("Date", formatdate(time.time() + self.server.lead, usegmt=True))
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    do_POST = do_GET  # noqa: N815


@pytest.fixture
def canned():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.address = f"prometheus://127.0.0.1:{server.server_port}"
        server.requests, server.status, server.body, server.lead = [], 200, matrix(), 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def matrix(*results, **others):
    return {"status": "success", "data": {"resultType": "matrix", "result": results}, **others}


def failure(kind, message):
    return {"status": "error", "errorType": kind, "error": message}


def test_the_token_the_headers_and_the_prefix_are_sent(canned, tmp_path):
    (token := tmp_path / "token").write_text("first\n")
    settings = PrometheusSettings(
        prometheus_token_file=str(token), prometheus_headers={"X-Scope-OrgID": "shop"}
    )
    server = api.Server(f"{canned.address}/prometheus?partial_response=true", settings)
    server.ask([QUERY], STEP)
    token.write_text("second")
    server.ask([QUERY._replace(text="up + " * 1000 + "1")], STEP)
    api.Server(canned.address, PrometheusSettings(prometheus_token="third")).ask([QUERY], STEP)
    short, long, plain = canned.requests
    sent = [request.headers["Authorization"] for request in canned.requests]
    assert sent == ["Bearer first", "Bearer second", "Bearer third"]
    assert (short.command, long.command, len(long.form["query"])) == ("GET", "POST", 5001)
    assert short.path.startswith("/prometheus/api/v1/query_range?")
    assert short.headers["X-Scope-OrgID"] == "shop"
    assert [each.form["partial_response"] for each in (long, plain)] == ["true", "false"]


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (503, failure("timeout", "query timed out in expression evaluation"), api.QueryError),
        (422, failure("execution", "proxy Series(): rpc error: code = Aborted"), api.QueryError),
        (504, b"<html>hunter2", api.QueryError),
        (422, failure("execution", "(err-mimir-max-chunks-per-query)"), api.UnanswerableError),
        (400, failure("bad_data", "parse error\nhere"), api.InvalidQueryError),
        (503, b"Service Unavailable", api.ServerError),
        (429, failure("too_many_requests", "slow down"), api.ServerError),
        (401, failure("denied", "bad token hunter2"), api.ServerError),
        (200, b'{"status":"success","data":{"result":[{"metric"', api.ServerError),
        (302, b"", api.ServerError),
    ],
)
def test_failures_are_told_apart(canned, status, body, kind):
    canned.status, canned.body = status, body
    try:
        error = api.Server(canned.address, PrometheusSettings()).ask([QUERY], STEP)[QUERY]
    except api.ServerError as raised:
        error = raised
    assert type(error) is kind
    assert "hunter2" not in str(error) and "\n" not in str(error)


def test_histograms_are_skipped_warnings_are_said_and_other_steps_are_dropped(canned):
    canned.body = matrix(
        {"metric": {"le": "h"}, "histograms": [[1767225600, {"count": "1", "sum": "2"}]]},
        {"metric": {"a": "b"}, "values": [[1767225540 + 60 * n, str(n)] for n in range(3)]},
        warnings=["remote read failed"],
    )
    result = monitor("score", canned.address, *AT_ONE_STEP, "--detector", "normal")
    assert [line.split(",")[1:3] for line in result.out.splitlines()[1:]] == [["q{a=b}", "1.0"]]
    assert result.err.count("native histograms") == result.err.count("remote read failed") == 1


SAMPLES = [[60, "1.5"], [120, "NaN"]]
PLAIN = {"metric": {"values": '"values":[[1,"2"]]}'}, "values": SAMPLES}


@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": ")])
@pytest.mark.parametrize(
    "other",
    [
        {"metric": {}, "values": [[60, "7"]]},
        {"metric": {}, "values": []},
        {"values": [[60, "7"]], "metric": {"a": "1"}},
        {"metric": {}, "values": [[60, "7"]], "histograms": [[120, {"count": "1"}]]},
        {"metric": {}, "histograms": [[120, {"count": "1"}]]},
    ],
)
def test_a_long_range_is_parsed_as_a_short_one_is(canned, other, separators):
    canned.body = json.dumps(matrix(PLAIN, other, PLAIN), separators=separators).encode()
    server, many = api.Server(canned.address, PrometheusSettings()), range(api.MANY_STEPS)
    short, long = (server.ask([QUERY], steps)[QUERY].results for steps in (STEP, many))
    assert long == short and json.loads(bytes(long[2].values)) == SAMPLES


@pytest.mark.parametrize(("lead", "expected"), [(-3600, -3600), (3600, 0)])
def test_the_present_is_never_past_the_servers(canned, lead, expected):
    canned.lead, server = lead, api.Server(canned.address, PrometheusSettings())
    server.ask([QUERY], STEP)
    assert server.now() - time.time() == pytest.approx(expected, abs=300)


TIMES = st.sampled_from([6, 60, 60.125, 1767225600, 1767225660])


@given(st.lists(st.lists(st.tuples(TIMES, st.floats()))), st.sampled_from([None, 1]))
def test_samples_are_read_as_python_reads_them(lists, indent):
    def spelt(value):
        return {"nan": "NaN", "inf": "+Inf", "-inf": "-Inf"}.get(repr(value), repr(value))

    samples = [[[when, spelt(value)] for when, value in each] for each in lists]
    read = read_samples([json.dumps(each, indent=indent).encode() for each in samples])
    assert read.counts.tolist() == list(map(len, lists))
    found = zip(read.times.tolist(), map(spelt, read.values.tolist()), strict=True)
    assert list(map(list, found)) == [pair for each in samples for pair in each]


@pytest.mark.parametrize("text", [b"[[1,2]]", b'[[1,"x"]]', b'[[1e9999,"1"]]', b'["1"]'])
def test_other_lists_are_refused(text):
    with pytest.raises(ValueError):
        read_samples([text, b'[[1,"2"]]'])


@given(st.lists(st.tuples(st.integers(0, 900), st.integers(1, 300)), min_size=1, max_size=5))
def test_queries_that_start_apart_read_each_step_once_and_end_together(starts):
    cursors = [Cursor(QUERY, Place("", done, False), span=span) for done, span in starts]
    read, turn = {cursor: [] for cursor in cursors}, 0
    while request := next_request(cursors, 7, 994, turn := turn + 1):
        for cursor in request.cursors:
            read[cursor] += request.steps
            cursor.advance(request.steps[-1])
    for (done, _), cursor in zip(starts, cursors, strict=True):
        assert read[cursor] == list(range(7 * math.floor(done / 7 + 1), 995, 7))
    assert next_request(cursors, 7, 1001, turn).cursors == cursors


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("histogram_quantile(0.99, sum(rate(t_bucket[5m])) by (le))", "t_bucket:rate:sum:hist"),
        ('sum without (a) (job:x:rate5m{b="}#"} offset 1h) # why', "job:x:rate5m:sum"),
        ('{__name__=~"a|b"}', "value"),
        ("100 - free_total", "free_total:value"),
    ],
)
def test_default_names(text, name):
    assert default_name(text).startswith(name)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["prometheus://http://ann:hunter2@localhost"], "write the input as prometheus://"),
        (["prometheus://ann:hunter2/x@localhost"], "%2F"),
        (["prometheus://ann:x@hunter2.invalid/x@localhost"], "%2F"),
        (["prometheus://ann:x@hunter2.invalid#x@localhost"], "%2F"),
        (["localhost:9090"], "--query is for an input such as prometheus://"),
        (["prometheus://"], "prometheus://host:port"),
        (["prometheus://localhost", "--step", "0"], "step must be a second or more"),
        (["prometheus://localhost", "--query", "q=down"], "two queries are named 'q'"),
    ],
)
def test_bad_settings_name_their_fault(words, message):
    said = monitor("score", *words, *AT_ONE_STEP, status=2).err
    assert message in said and "hunter2" not in said


@pytest.mark.parametrize("none", [None, []])
def test_an_empty_list_of_histograms_is_no_histogram(canned, none):
    canned.body = matrix({"metric": {}, "values": [[1767225600, "1"]], "histograms": none})
    result = monitor("score", canned.address, *AT_ONE_STEP, "--detector", "normal")
    assert "histogram" not in result.err
