import json
import socket
from http import HTTPStatus

import pytest

from monitor.config import load_settings
from monitor.core.errors import ConfigError
from monitor.observe.access import Guard, RefusedError
from monitor.observe.server import reachable
from tests.support.command import wait_for
from tests.support.live_page import Followed, Plant
from tests.support.proxy import silent_proxy

TOKEN = "a-token-of-some-length"
OWN = {
    "HTTP_HOST": "localhost:9464",
    "HTTP_ORIGIN": "http://localhost:9464",
    "CONTENT_TYPE": "application/json",
}
BEARER = {"HTTP_AUTHORIZATION": f"Bearer {TOKEN}"}


@pytest.mark.parametrize(
    ("bound_to", "token", "headers", "status"),
    [
        ("127.0.0.1", None, {}, 200),
        ("::1", None, {"HTTP_REFERER": "http://localhost:9464/?a"}, 200),
        ("127.0.0.1", None, {"HTTP_REFERER": "https://proxy.example/"}, 403),
        ("127.0.0.1", None, {"HTTP_X_FORWARDED_PROTO": "https"}, 403),
        ("127.0.0.1", None, {"HTTP_CF_CONNECTING_IP": "192.0.2.1"}, 403),
        ("127.0.0.1", None, {"HTTP_ORIGIN": "http://localhost:3000"}, 403),
        ("127.0.0.1", None, {"HTTP_ORIGIN": "null"}, 403),
        ("127.0.0.1", None, {"HTTP_SEC_FETCH_SITE": "same-site"}, 403),
        ("127.0.0.1", None, {"CONTENT_TYPE": "text/plain; application/json"}, 415),
        ("127.0.0.1", None, {"HTTP_HOST": "a.example", "HTTP_ORIGIN": "http://a.example"}, 403),
        ("127.0.0.1", None, {"HTTP_X_FORWARDED_FOR": "192.0.2.1"}, 403),
        ("127.0.0.1", None, {"SERVER_PROTOCOL": "HTTP/1.0"}, 403),
        ("127.0.0.1", TOKEN, {}, 401),
        ("0.0.0.0", None, {}, 403),
        ("0.0.0.0", "", {"HTTP_AUTHORIZATION": "Bearer "}, 403),
        ("0.0.0.0", TOKEN, {"HTTP_AUTHORIZATION": "Bearer é"}, 401),
        ("0.0.0.0", TOKEN, BEARER | {"HTTP_ORIGIN": "https://proxy.example"}, 200),
        ("0.0.0.0", TOKEN, BEARER | {"HTTP_SEC_FETCH_SITE": "cross-site"}, 403),
    ],
)
def test_who_may_write(bound_to, token, headers, status):
    guard, found = Guard(bound_to, bound_to, token), HTTPStatus.OK
    try:
        guard.check_host(OWN | headers)
        guard.check_write(OWN | headers)
    except RefusedError as refusal:
        found = refusal.status
    assert found == status


def test_a_token_is_checked_without_being_printed():
    with pytest.raises(ConfigError, match="16 or more") as error:
        load_settings({}, environ={"MONITOR_PAGE_TOKEN": "hunter2"})
    assert "hunter2" not in str(error.value)
    assert TOKEN not in repr(load_settings({"page_token": TOKEN}))


def test_a_link_names_the_machine_that_listens_on_every_address():
    assert reachable("http://0.0.0.0:80/") == f"http://{socket.gethostname()}:80/"
    assert reachable("http://10.0.0.0:80/") == "http://10.0.0.0:80/"


def test_bad_commands_and_queries_get_a_reason(tmp_path):
    refused = [
        ("/mute", b"\xff", 400),
        ("/mute", b'{"glob": "\xff", "duration": "1h"}', 400),
        ("/mute", b'{"glob": "", "duration": "1h"}', 400),
        ("/mute", b'{"glob": "*", "duration": "soon"}', 400),
        ("/mute", b"[" * 20_000, 400),
        ("/miss", b'{"series": "a", "since": "soon", "until": "2h"}', 400),
        ("/miss", b'{"series": "a", "since": "2h", "until": "1h"}', 404),
        ("/reset", b'{"series": "a"}', 404),
        ("/reset", b'{"series": ""}', 404),
        ("/verdict", b'{"id": "abcdef", "is_real": true}', 404),
        ("/undo", b'{"id": ""}', 404),
        ("/metrics", b"{}", 404),
    ]
    with Followed(tmp_path) as run:
        json_type = {"Content-Type": "application/json", "Origin": run.url[:-1]}
        for path, body, status in refused:
            assert run.get(path, "POST", body, **json_type).status == status, body
        proxied = {"X-Forwarded-For": "192.0.2.1"}
        assert run.get("/unlock", "POST", b"{}", **json_type, **proxied).status == 403
        assert json.loads(run.get("/live.json", **proxied).text)["access"] == "none"
        assert run.get("/mute?glob=*&duration=1h").status == 404
        for view in ("series", "incidents", "feedback", "detail"):
            for text in ("", "%00", "%ff", "-1", "9" * 30, "%C2%B2", "%5B*"):
                keys = ("search", "offset", "group", "series", *["incident"] * (text != "%00"))
                query = "&".join(f"{key}={text}" for key in keys)
                assert run.get(f"/{view}.json?{query}").status == 200, query
        assert run.view("feedback.json")["given"]["total"] == 0


def test_a_proxy_that_adds_no_header_is_read_only(page, expect, tmp_path):
    mute, json_type = b'{"glob": "*", "duration": "1h"}', {"Content-Type": "application/json"}
    with Followed(tmp_path) as run, silent_proxy(run) as proxy:
        assert proxy.get("/mute", "POST", mute, **json_type).status == 403
        assert proxy.get("/mute", "POST", mute, **json_type, Origin=proxy.url[:-1]).status == 403
        page.goto(proxy.url)
        expect(page.locator("#read-only")).to_contain_text("set page_token")
        page.goto("about:blank")
        assert run.view("feedback.json")["given"]["total"] == 0


def test_a_miss_may_name_a_window_or_its_statistic_and_nothing_else(tmp_path):
    with Followed(tmp_path, window="30m") as run:
        run.feed(Plant("pump")(200))
        wait_for(lambda: run.view("live.json")["series_count"])

        def report(series):
            body = json.dumps({"series": series, "since": "2h", "until": "1h"})
            headers = {"Content-Type": "application/json", "Origin": run.url[:-1]}
            return run.get("/miss", "POST", body, **headers)

        assert [report(each).status for each in ("pump", "pump.mean", "pum")] == [200, 200, 404]
        assert "has no series 'fan'" in report("fan").text
