import ssl
from base64 import b64encode

import msgspec
import pytest

from monitor.config import load_settings
from monitor.core.errors import ConfigError, PermanentError, RetryableError
from monitor.delivery.outbox import Message
from monitor.delivery.sinks import webhook
from monitor.delivery.sinks.webhook import WebhookSink
from tests.support.command import free_port, monitor, wait_for
from tests.support.delivery import Delivery
from tests.support.examples import LONG_AGO, firing
from tests.support.services import Receiver, program, succeed


@pytest.fixture(autouse=True)
def _whole_batches(monkeypatch):
    monkeypatch.setattr(webhook, "ACKNOWLEDGE_EVERY", 600)


def sink(url, **flags):
    return WebhookSink(url, load_settings({"webhook": url, **flags}, environ={}))


def messages(*alerts):
    return [Message(alert.series, msgspec.json.encode(alert)) for alert in alerts]


def told(receiver):
    return [f"{body['series']} {body['status']}" for body in receiver.bodies]


def test_alerts_arrive_as_they_are_with_the_login_and_headers(receiver):
    url = f"http://ann:p%40ss@{receiver.address}/hook/ü?key=a%2Fb"
    sink(url, webhook_headers={"X-Token": "t"}).send(messages(alert := firing(LONG_AGO)))
    (request,) = receiver.requests
    assert receiver.bodies == [msgspec.to_builtins(alert)]
    assert request.path == "/hook/%C3%BC?key=a%2Fb"
    assert request.headers["Authorization"] == f"Basic {b64encode(b'ann:p@ss').decode()}"
    assert request.headers["X-Token"] == "t"


def test_a_certificate_must_be_trusted(tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    succeed(program("openssl"), *request.split(), "-keyout", key, "-out", certificate)
    tls, receiver = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Receiver()
    tls.load_cert_chain(certificate, key)
    receiver.socket = tls.wrap_socket(receiver.socket, server_side=True)
    url = f"https://{receiver.address}"
    with receiver:
        with pytest.raises(RetryableError, match="certificate verify failed"):
            sink(url).send(messages(firing(LONG_AGO)))
        assert "certificate verify failed" in monitor("check", "--webhook", url, status=1).out
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        sink(url).send(messages(firing(LONG_AGO)))
    assert told(receiver) == ["pump firing"]


def test_alerts_share_a_connection():
    with Receiver(protocol="HTTP/1.1") as receiver:
        sink(receiver.url).send(messages(*(firing(LONG_AGO + second) for second in range(5))))
    assert len({request.client_address for request in receiver.requests}) == 1
    assert len(receiver.bodies) == 5


def test_a_proxy_is_used_with_its_login_unless_the_host_is_exempt(receiver, monkeypatch):
    with Receiver() as proxy:
        monkeypatch.setenv("http_proxy", f"http://ann:p%40ss@{proxy.address}")
        for exempt in ("", "127.0.0.1"):
            monkeypatch.setenv("no_proxy", exempt)
            sink(f"{receiver.url}/hook").send(messages(firing(LONG_AGO)))
    (proxied,), (direct,) = proxy.requests, receiver.requests
    assert (proxied.path, direct.path) == (f"{receiver.url}/hook", "/hook")
    assert proxied.headers["Proxy-Authorization"] == f"Basic {b64encode(b'ann:p@ss').decode()}"


@pytest.mark.parametrize("proxy", ["socks5://ann:secret@127.0.0.1:1", "ann:secret/x@127.0.0.1:1"])
def test_a_bad_proxy_is_refused_without_being_quoted(receiver, monkeypatch, proxy):
    monkeypatch.setenv("http_proxy", proxy)
    monkeypatch.setenv("no_proxy", "")
    with pytest.raises(ConfigError, match="http_proxy") as failure:
        sink(receiver.url)
    assert "secret" not in str(failure.value)


@pytest.mark.parametrize(("typed", "sent"), [("ж", "ж".encode()), ("%E9", b"\xe9")])
def test_a_password_is_sent_as_the_bytes_that_it_spells(monkeypatch, typed, sent):
    with Receiver() as proxy:
        monkeypatch.setenv("http_proxy", f"http://ann:{typed}@{proxy.address}")
        monkeypatch.setenv("no_proxy", "")
        sink(f"http://ann:{typed}@{proxy.address}").send(messages(firing(LONG_AGO)))
    logins = {proxy.requests[0].headers[f"{whose}Authorization"] for whose in ("", "Proxy-")}
    assert logins == {f"Basic {b64encode(b'ann:' + sent).decode()}"}


def test_an_alert_is_delivered_whatever_the_body_of_the_answer(receiver, monkeypatch):
    def end_headers(handler):
        handler._headers_buffer[1:] = [b"Content-Encoding: gzip\r\nContent-Length: 9\r\n\r\nok"]
        handler.flush_headers()

    monkeypatch.setattr(receiver.RequestHandlerClass, "end_headers", end_headers)
    sink(receiver.url).send(messages(firing(LONG_AGO)))
    assert told(receiver) == ["pump firing"]


def test_one_url_with_two_sets_of_headers_is_two_webhooks(receiver):
    hooks = [{"url": f"{receiver.url}/hook", "headers": {"X-Team": team}} for team in "aba"]
    with Delivery(webhook=hooks) as delivery:
        delivery.commit(firing(LONG_AGO))
    requests = sorted((each.path, each.headers["X-Team"]) for each in receiver.requests)
    assert requests == [("/hook", "a"), ("/hook", "b")]


def test_a_backlog_is_acknowledged_as_it_goes_and_ends_the_problem(receiver, monkeypatch):
    monkeypatch.setattr(webhook, "ACKNOWLEDGE_EVERY", 0)
    receiver.answer, seen = lambda body: 503, []
    with Delivery(webhook=receiver.url) as delivery:
        delivery.commit(*(firing(LONG_AGO + second) for second in range(5)))
        wait_for(lambda: delivery.status[0].problem)
        receiver.answer = lambda body: seen.append(delivery.status[0]) or 200
    assert [(each.waiting, each.problem) for each in seen[1:]] == [(n, None) for n in (4, 3, 2, 1)]


def test_a_failure_to_connect_is_put_plainly():
    with pytest.raises(RetryableError, match=r"^Connection refused$"):
        sink(f"http://127.0.0.1:{free_port()}/secret").send(messages(firing(LONG_AGO)))


@pytest.mark.parametrize("status", [302, 307, 400, 401, 404, 413, 429, 500])
def test_only_a_fault_of_the_message_drops_it_and_no_secret_shows(receiver, status):
    receiver.answer = lambda body: status if body["series"] == "bad" else 200
    hook = sink(f"http://ann:secret@{receiver.address}/secret?secret")
    with pytest.raises(PermanentError if status in (400, 413) else RetryableError) as failure:
        hook.send(messages(firing(LONG_AGO), firing(LONG_AGO, "bad")))
    assert (failure.value.handled, len(receiver.requests)) == (1, 2)
    assert "secret" not in f"{failure.value} {hook.name}"


@pytest.mark.parametrize("key", ["webhook", "alertmanager"])
@pytest.mark.parametrize(
    "url",
    [
        "ann:secret@localhost:9093",
        "ftp://ann:secret@localhost",
        "http://ann:secret/x@localhost",
        "http://ann:12#secret@localhost",
        "http://localhost/secret path",
        "http://[secret",
        "http://secret..test",
        "http:///secret",
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(key, url):
    with pytest.raises(ConfigError, match=key) as failure:
        load_settings({key: url}, environ={})
    assert "secret" not in str(failure.value)


def test_peers_may_be_listed_in_one_variable():
    listed = "http://a:1/, http://b:2/api/v2/alerts http://a:1"
    settings = load_settings(environ={"MONITOR_ALERTMANAGER": listed})
    assert settings.paging.peers == ["http://a:1", "http://b:2"]
