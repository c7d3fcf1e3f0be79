import json
import socket
from http import HTTPStatus

import pytest

from monitor.config import load_settings
from monitor.core.errors import ConfigError
from monitor.observe.access import Guard, RefusedError
from monitor.observe.server import reachable
from tests.support.live_page import Followed

TOKEN = "a-token-of-some-length"
OWN = {"HTTP_HOST": "localhost:9464", "CONTENT_TYPE": "application/json"}
BEARER = {"HTTP_AUTHORIZATION": f"Bearer {TOKEN}"}


@pytest.mark.parametrize(
    ("bound_to", "token", "headers", "status"),
    [
        ("127.0.0.1", None, {}, 200),
        ("::1", None, {"HTTP_ORIGIN": "http://localhost:9464"}, 200),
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
        ("/miss", b'{"series": "a", "since": "1h", "until": "2h"}', 400),
        ("/verdict", b'{"id": "abcdef", "is_real": true}', 404),
        ("/undo", b'{"id": ""}', 404),
        ("/metrics", b"{}", 404),
    ]
    with Followed(tmp_path) as run:
        json_type = {"Content-Type": "application/json"}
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
