import ssl
import time
from base64 import b64encode
from contextlib import closing

import msgspec
import pytest

from monitor.config import load_settings
from monitor.core.errors import ConfigError
from monitor.delivery.base import Message, PermanentError, RetryableError
from monitor.delivery.dispatcher import Dispatcher
from monitor.delivery.sinks.webhook import WebhookSink
from monitor.sources.files.records import Progress
from monitor.state.sqlite.database import Store
from tests.support.command import monitor
from tests.support.examples import LONG_AGO, firing, resolved
from tests.support.services import Receiver, program, succeed


def sink(url, **flags):
    return WebhookSink(load_settings({"webhook": url, **flags}, environ={}).paging)


def messages(*alerts, **marks):
    return [Message(alert.series, msgspec.json.encode(alert), **marks) for alert in alerts]


def incident(start, series="pump"):
    return (alert := firing(start, series)), resolved(alert, start + 5)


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


def test_only_incidents_that_are_long_over_are_left_out(receiver):
    alerts = [*incident(LONG_AGO, "old"), incident(LONG_AGO, "paged")[1], firing(LONG_AGO, "open")]
    sink(receiver.url).send(messages(*alerts, *incident(time.time() - 30, "new")))
    assert told(receiver) == ["paged resolved", "open firing", "new firing", "new resolved"]


@pytest.mark.parametrize(
    ("marks", "flags", "expected"),
    [
        ({"live": True}, {}, ["pump firing", "pump resolved"]),
        ({}, {"stale_after": "never"}, ["pump firing", "pump resolved"]),
        ({"in_doubt": True}, {}, ["pump resolved"]),
    ],
)
def test_what_else_decides_on_an_old_incident(receiver, marks, flags, expected):
    sink(receiver.url, **flags).send(messages(*incident(LONG_AGO), **marks))
    assert told(receiver) == expected


@pytest.mark.parametrize(
    ("caught_up", "expected", "left"),
    [(False, ["new firing"], 1), (True, ["new firing", "open firing"], 0)],
)
def test_stopping_in_a_backlog_pages_for_no_old_incident(receiver, caught_up, expected, left):
    alerts = [*incident(LONG_AGO, "old"), firing(time.time(), "new"), firing(LONG_AGO, "open")]
    with closing(Store(None)) as outbox:
        outbox.commit({"webhook": messages(*alerts)}, Progress(), None)
        dispatcher = Dispatcher(outbox, {"webhook": sink(receiver.url)})
        dispatcher.set_caught_up(caught_up)
        dispatcher.close()
        assert (told(receiver), outbox.waiting["webhook"]) == (expected, left)


def test_an_old_incident_that_spans_two_batches_does_not_page(receiver, monkeypatch):
    monkeypatch.setattr(WebhookSink, "batch_size", 8)
    starts, ends = zip(*(incident(LONG_AGO, f"old-{n}") for n in range(20)), strict=True)
    overlapping = [alert for pair in zip(starts[1:], ends, strict=False) for alert in pair]
    alerts = [starts[0], *overlapping, ends[-1], firing(LONG_AGO, "open")]
    with closing(Store(None)) as outbox:
        outbox.commit({"webhook": messages(*alerts)}, Progress(), None)
        dispatcher = Dispatcher(outbox, {"webhook": sink(receiver.url)})
        dispatcher.set_caught_up(True)
        dispatcher.close()
    assert told(receiver) == ["open firing"]


def test_a_retry_keeps_to_what_was_decided(receiver):
    (old, old_end), hook = incident(LONG_AGO, "old"), sink(receiver.url)
    batch = messages(old, blocked := firing(LONG_AGO, "open"), old_end)
    receiver.answer = lambda body: 503
    with pytest.raises(RetryableError) as failure:
        hook.send(batch)
    receiver.answer = lambda body: 200
    hook.send(batch[failure.value.handled :] + messages(resolved(blocked, LONG_AGO + 9)))
    assert told(receiver) == ["open firing", "open resolved"]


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
