import gc
import socket
from contextlib import ExitStack

import pytest

from monitor.config import running
from monitor.observe.server import MOST_CONNECTIONS, Response, serving
from tests.support.command import free_port, monitor
from tests.support.detection import batch, noise


def exchange(rig, request):
    with socket.create_connection(rig.address, timeout=60) as connection:
        connection.sendall(request)
        return connection.recv(100)


def test_a_second_monitor_moves_off_the_default_port(observed, monkeypatch, caplog):
    monkeypatch.setattr(running, "DEFAULT_PORT", port := free_port())
    first, second = observed(listen=None), observed(listen=None)
    assert first.address == ("127.0.0.1", port)
    assert second.address[0] == "127.0.0.1" and second.address[1] != port
    with caplog.at_level("INFO", "monitor"):
        second.turn()
    assert second.url in caplog.text
    assert second.get("/healthz").status == 200


def test_a_named_address_that_is_taken_is_one_line(tmp_path):
    (data := tmp_path / "data.csv").write_text("value\n1\n")
    with socket.create_server(("127.0.0.1", 0)) as other:
        address = f"127.0.0.1:{other.getsockname()[1]}"
        (line,) = monitor("run", data, "--listen", address, status=1).err.splitlines()
    assert f"cannot listen on {address}: Address already in use" in line


@pytest.mark.parametrize("address", ["localhost", "localhost:99999", "http://localhost:80", "::1"])
def test_a_bad_address_is_a_usage_error(address):
    assert "is not HOST:PORT" in monitor("run", "-", "--listen", address, status=2).err


def test_off_serves_nothing():
    with serving(running.ObserveSettings(listen="off"), lambda *_: Response(b"")) as url:
        assert url is None


def test_loopback_answers_only_to_its_own_names(observed):
    rig = observed()
    for host in ("localhost:9464", "LOCALHOST", "127.0.0.1:80", "[::1]:9464"):
        assert rig.get("/metrics", Host=host).status == 200
    for host in ("example.com", "localhost.example.com:9464", "127.0.0.1.example.com", ""):
        for path in ("/", "/metrics", "/live.json", "/healthz"):
            assert rig.get(path, Host=host).status == 403
    headers = rig.get("/metrics", Origin="http://example.com").headers
    assert "Access-Control-Allow-Origin" not in headers
    assert headers["Cross-Origin-Resource-Policy"] == "same-origin"


def test_it_serves_no_other_files(observed):
    rig = observed()
    assert rig.get("/metrics", "PUT").status == 501
    assert (rig.get("/metrics", "HEAD").status, rig.get("/metrics", "HEAD").text) == (200, "")
    for path in ("/../observer.py", "/page/index.html", "/%2e%2e/server.py"):
        assert rig.get(path).status == 404


def test_idle_connections_cannot_lock_out_a_probe(observed):
    rig = observed()
    with ExitStack() as stack:
        idle = []
        for _ in range(MOST_CONNECTIONS + 20):
            idle.append(stack.enter_context(socket.create_connection(rig.address, timeout=60)))
        assert rig.get("/healthz").status == 200
        assert idle[0].recv(100) == b""


def test_bad_requests_are_refused_quietly(observed, caplog, capsys):
    rig = observed()
    assert b" 431 " in exchange(rig, b"GET /" + b"x" * 33_000 + b" HTTP/1.1\r\n\r\n")
    assert b" 431 " in exchange(rig, b"GET / HTTP/1.1\r\n" + b"A: b\r\n" * 6000 + b"\r\n")
    assert b" 403 " in exchange(rig, b"GET / HTTP/1.1\r\nHost: [\r\n\r\n")
    assert b" 400 " in exchange(rig, b"GET / x HTTP/1.1\r\n\r\n")
    assert rig.get("/healthz").status == 200
    assert caplog.text + capsys.readouterr().err == ""


def test_requests_leave_nothing_for_the_collector_that_the_loop_turns_off(observed, monkeypatch):
    monkeypatch.setattr("monitor.observe.snapshot.ANSWER_WAIT", 0)
    rig = observed()
    rig.feed(batch(noise(100)))
    paths = ("/metrics", "/healthz", "/", "/none", "/detail.json?series=pump")
    paths += tuple(f"/{view}.json" for view in ("live", "series", "incidents", "feedback"))
    for path in paths:
        rig.get(path)
    gc.collect()
    gc.disable()
    try:
        for path in paths * 20:
            rig.get(path)
            rig.turn()
        assert gc.collect() < 20
    finally:
        gc.enable()
