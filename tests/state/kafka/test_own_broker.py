"""What needs a broker to itself: TLS with SASL, and a restart (scenario 7)."""

import json
import signal
import time
from urllib.request import urlopen

import pytest
from kafka import admin

from monitor.state.kafka import transactions
from tests.state.kafka.scene import Scene, readings, turn
from tests.support.broker import PASSWORD, USER
from tests.support.command import free_port, monitor

FEED = readings(minutes=300)


@pytest.fixture
def scene(own_broker, tmp_path):
    with Scene(own_broker, tmp_path) as made:
        yield made


def secured(scene, **changes):
    return {
        "input": f"kafka://{scene.broker.secure_address}/{scene.topic}",
        "listen": "127.0.0.1:0",
        "kafka": {
            "security.protocol": "sasl_ssl",
            "ssl.ca.location": str(scene.broker.certificate),
            "sasl.mechanism": "PLAIN",
            "sasl.username": USER,
            "sasl.password": "${KAFKA_PASSWORD}",
            **changes,
        },
    }


def allow(kind, name, operations, pattern="LITERAL"):
    resource = admin.ResourcePattern(
        admin.ResourceType[kind], name, admin.ACLResourcePatternType[pattern]
    )
    allowed = admin.ACLPermissionType.ALLOW
    return [
        admin.ACL(f"User:{USER}", "*", admin.ACLOperation[operation], allowed, resource)
        for operation in operations.split()
    ]


def test_tls_with_sasl_needs_only_the_documented_acls_and_shows_no_secret(scene, monkeypatch):
    scene.broker.admin.create_acls(
        allow("TOPIC", scene.topic, "READ")
        + allow("TOPIC", scene.state_topic, "READ WRITE CREATE")
        + allow("TOPIC", f"{scene.topic}.alerts", "WRITE CREATE")
        + allow("GROUP", scene.group, "READ")
        + allow("TRANSACTIONAL_ID", f"{scene.state_topic}.", "WRITE", "PREFIXED")
    )
    monkeypatch.setenv("KAFKA_PASSWORD", PASSWORD)
    (scene.folder / "monitor.yaml").write_text(
        json.dumps(scene.flags | secured(scene, debug="security,conf"))
    )
    scene.send(FEED)
    listen = f"127.0.0.1:{free_port()}"
    worker = scene.process("--listen", listen)
    scene.wait_until_committed()
    pages = [urlopen(f"http://{listen}/{path}").read().decode() for path in ("metrics", "healthz")]
    worker.terminate()
    assert worker.wait() == 0
    log = (scene.folder / "workers.log").read_text()
    assert "monitor_readings_total" in pages[0]
    assert "SASL" in log
    assert all(PASSWORD not in text for text in (log, *pages))
    scene.assert_as_if_uninterrupted()


@pytest.mark.parametrize(
    ("changes", "status", "cause"),
    [
        ({}, 1, "cannot log in"),
        ({"security.protocol": "${KAFKA_PASSWORD}"}, 2, "security.protocol"),
    ],
)
def test_a_failed_login_is_one_line_without_the_secret(scene, monkeypatch, changes, status, cause):
    monkeypatch.setenv("KAFKA_PASSWORD", "not-the-password")
    (config := scene.folder / "wrong.yaml").write_text(json.dumps(secured(scene, **changes)))
    (line,) = monitor("run", "-c", config, status=status).err.splitlines()
    assert cause in line
    assert "not-the-password" not in line


def test_a_missing_acl_is_one_line(scene, monkeypatch):
    monkeypatch.setenv("KAFKA_PASSWORD", PASSWORD)
    (config := scene.folder / "denied.yaml").write_text(json.dumps(secured(scene)))
    (line,) = monitor("run", "-c", config, status=1).err.splitlines()
    assert scene.topic in line
    assert "ACLs" in line


def test_a_broker_restart_under_load(scene):
    scene.send(FEED[:1500])
    idle = Scene(scene.broker, scene.folder, 1)
    with idle, idle.worker() as watcher:
        watcher.catch_up()
        assert watcher.backend._cluster.members(idle.group)
        worker = scene.process()
        scene.wait_until_committed()
        scene.send(FEED[1500:2500])
        scene.stop_broker_under([worker], signal.SIGKILL)
        turn([watcher], lambda: watcher.status.problems)
        assert not watcher.status.caught_up
        scene.broker.start()
        scene.send(FEED[2500:])
        turn([watcher], lambda: watcher.status.caught_up and not watcher.status.problems)
        assert watcher.backend._cluster.members("no-such-group") == []
    scene.wait_until_committed()
    worker.terminate()
    assert worker.wait() == 0
    scene.assert_as_if_uninterrupted()


def test_a_commit_gives_up_while_the_broker_is_down(scene, monkeypatch):
    scene.send(FEED[:100])
    with scene.worker() as worker:
        worker.catch_up()
        assert worker.commit()
        scene.send(FEED[100:1500])
        worker.take(1500)
        time.sleep(1)  # Lets the broker finish the commit above; see `stop_broker_under`.
        scene.broker.stop(signal.SIGKILL)
        with monkeypatch.context() as patch:
            patch.setattr(transactions, "COMMIT_PATIENCE", 1.0)
            assert not worker.commit()
        scene.broker.start()
    scene.run()
    scene.assert_as_if_uninterrupted()
