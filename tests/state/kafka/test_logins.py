"""Logins, ACLs and the rules of managed clusters."""

import json
import os
import sys
from base64 import urlsafe_b64decode, urlsafe_b64encode
from pathlib import Path
from urllib.request import urlopen

import pytest
from kafka import admin

from monitor import cli
from monitor.clients.kafka import cluster, sender
from monitor.clients.kafka.address import parse_address
from monitor.clients.kafka.logins import MskLogin, cluster_settings
from monitor.config import load_settings
from monitor.core.errors import ConfigError, MonitorError, RetryableError
from monitor.delivery.outbox import Message
from monitor.delivery.sinks.kafka import KafkaSink
from monitor.state.kafka import transactions
from monitor.state.kafka.group import topology
from tests.state.kafka.scene import Scene, readings, turn
from tests.support.broker import PASSWORD, USER
from tests.support.command import free_port, monitor, wait_for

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


@pytest.mark.parametrize("has_topic", [False, True], ids=["at-start", "later"])
def test_a_target_that_refuses_the_login_says_so_every_time(scene, monkeypatch, has_topic):
    monkeypatch.setattr(cluster, "PATIENCE", 2.0)
    monkeypatch.setattr(sender, "PATIENCE", 2.0)
    target, _, login = secured(scene, **{"sasl.password": "not-the-password"}).values()
    sink = KafkaSink(target, load_settings({"kafka": login}))
    sink._topic_exists, problems = has_topic, set()
    for _ in range(5):
        with pytest.raises(RetryableError, match="Invalid username or password") as raised:
            sink.send([Message("pump", b"{}")])
        problems.add(str(raised.value))
    assert len(problems) == 1


def test_a_missing_acl_is_one_line(scene, monkeypatch):
    monkeypatch.setenv("KAFKA_PASSWORD", PASSWORD)
    (config := scene.folder / "denied.yaml").write_text(json.dumps(secured(scene)))
    (line,) = monitor("run", "-c", config, status=1).err.splitlines()
    assert scene.topic in line
    assert "ACLs" in line


@pytest.mark.parametrize("may_create", [True, False])
def test_a_deleted_alerts_topic_is_named_and_written_once_it_is_back(
    scene, monkeypatch, caplog, may_create
):
    monkeypatch.setattr(transactions, "COMMIT_PATIENCE", 60.0)
    alerts = scene.broker.create(f"{scene.topic}.alerts")
    scene.broker.admin.create_acls(
        allow("TOPIC", scene.topic, "READ")
        + allow("TOPIC", scene.state_topic, "READ WRITE CREATE")
        + allow("TOPIC", alerts, "WRITE CREATE" if may_create else "WRITE")
        + allow("GROUP", scene.group, "READ")
        + allow("TRANSACTIONAL_ID", f"{scene.state_topic}.", "WRITE", "PREFIXED")
    )
    worker = scene.worker(**secured(scene, **{"sasl.password": PASSWORD}))
    scene.send(FEED[:600])
    scene.read_all(worker)
    scene.broker.admin.delete_topics([alerts])
    wait_for(lambda: alerts not in scene.broker.admin.list_topics())
    scene.send(FEED[600:])
    turn([worker], lambda: "Going back" in caplog.text, commit=True)
    assert worker.status.problems == [f"the topic {alerts} was deleted"]
    if not may_create:
        turn([worker], lambda: "was deleted; cannot create" in str(worker.status.problems))
        scene.broker.create(alerts)
    scene.read_all(worker)
    assert worker.commit(checkpoint=True)
    scene.assert_as_if_uninterrupted()


def test_a_cluster_that_refuses_small_segments_gets_what_is_needed(scene, monkeypatch):
    monkeypatch.setitem(topology.QUICK_COMPACTION, "segment.bytes", "1")
    scene.send(FEED)
    scene.run()
    scene.assert_as_if_uninterrupted()


def test_a_target_on_another_cluster_gets_its_own_login(scene, broker, monkeypatch):
    monkeypatch.setenv("KAFKA_PASSWORD", PASSWORD)
    with Scene(broker, scene.folder) as source:
        scene.broker.admin.create_acls(allow("TOPIC", scene.topic, "WRITE"))
        target, _, login = secured(scene).values()
        source.flags |= {"alerts": target, "kafka_clusters": {scene.broker.secure_address: login}}
        (config := scene.folder / "two.yaml").write_text(json.dumps(source.flags))
        source.send(FEED)
        monitor("run", "-c", config, "--until-idle", "0.3")
        source.assert_as_if_uninterrupted(scene.broker.read(scene.topic))
        assert f"/{scene.topic} (" in monitor("check", "-c", config).out


@pytest.mark.parametrize(
    ("source", "target", "protocol"),
    [
        ("kafka://a,b/in", "kafka://B:9092/out", "SASL_SSL"),
        ("feed.csv", "kafka://c/out", "SASL_SSL"),
        ("kafka://a,b/in", "kafka://c/out", "SSL"),
        ("kafka://a,b/in", "kafka://a:9093/out", "SSL"),
        ("kafka://a,b/in", "kafka://advertised/out", "SASL_SSL"),
        ("feed.csv", "kafka://d/out", None),
        ("kafka://d/in", "kafka://d/in", None),
        ("kafka://d/in", "kafka://advertised/out", None),
    ],
)
def test_the_password_of_the_input_goes_to_no_other_cluster(source, target, protocol):
    login = {"security.protocol": "SASL_SSL", "sasl.password": PASSWORD}
    settings = load_settings({"input": source, "kafka": login, "kafka_clusters": {"d:9092": {}}})
    given = cluster_settings(parse_address(target), settings, lambda _: "advertised:9092").kafka
    assert given.get("security.protocol") == protocol
    assert (PASSWORD in given.values()) == (protocol == "SASL_SSL")


@pytest.mark.parametrize(
    ("config", "address", "password"),
    [
        ({"input": "f.csv", "alerts": "kafka://a/out"}, "kafka://a/out", "main"),
        ({"input": "f.csv", "alerts": "kafka://a/out"}, "kafka://b/data", None),
        ({"input": "f.csv", "alerts": ["kafka://d/out", "kafka://a/out"]}, "kafka://a/out", "main"),
        ({"alerts": "kafka://a/out"}, "kafka://b/in", "main"),
        ({"input": "kafka://d,e/in"}, "kafka://e/in", "own"),
    ],
)
def test_a_login_belongs_to_the_cluster_that_the_config_names(config, address, password):
    logins = {"kafka": {"sasl.password": "main"}, "kafka_clusters": {"d": {"sasl.password": "own"}}}
    given = cluster_settings(parse_address(address), load_settings(config | logins), lambda _: "")
    assert given.kafka.get("sasl.password") == password


def test_a_cluster_that_was_not_given_the_login_says_so(scene, monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE", 1.0)
    other, _, login = secured(scene, **{"sasl.password": PASSWORD}).values()
    settings = load_settings({"input": f"kafka://127.0.0.1:{free_port()}/in", "kafka": login})
    with pytest.raises(MonitorError, match="login under kafka: is for another address"):
        cluster.Cluster.at(parse_address(other), settings).describe(["any"])


@pytest.fixture
def labelled(scene, broker, monkeypatch):
    """Readings on an open cluster, and their labels on one that needs the login. Also a model."""
    monkeypatch.setenv("KAFKA_PASSWORD", PASSWORD)
    monkeypatch.chdir(scene.folder)
    rows = [row | {"id": f"r{at}"} for at, row in enumerate(FEED)]
    broker.produce(topic := broker.create(partitions=1), rows)
    labels = [{"id": row["id"], "label": int(row["value"] > 70)} for row in rows]
    scene.broker.produce(scene.topic, labels)
    scene.broker.admin.create_acls(allow("TOPIC", scene.topic, "READ WRITE"))
    scene.broker.admin.create_acls(allow("GROUP", "monitor", "READ"))
    monitor("fit", broker.url(topic), "--detector", "normal", "-o", "model.json")
    labels, _, login = secured(scene).values()
    return broker.url(topic), labels, login


def configured(**settings):
    Path("monitor.yaml").write_text(json.dumps({"detector": "normal", **settings}))
    return "-c", "monitor.yaml"


def test_labels_on_another_cluster_are_read_with_its_entry(scene, labelled):
    data, labels, login = labelled
    config = configured(kafka_clusters={scene.broker.secure_address: login})
    done = monitor("calibrate", data, "--labels", labels, "--label-key", "id", "--force", *config)
    assert f"Joined {len(FEED):,} labels" in done.err


@pytest.mark.parametrize(
    ("has_input", "words"),
    [
        (False, "calibrate MAIN --labels OTHER --label-key id"),
        (False, "calibrate MAIN --labels OTHER"),
        (False, "calibrate MAIN --publish OTHER"),
        (False, "score MAIN --labels OTHER --label-key id --report report.html"),
        (False, "fit MAIN OTHER"),
        (False, "replay MAIN OTHER"),
        (True, "score OTHER"),
        (True, "publish model.json OTHER"),
        (True, "incidents OTHER"),
        (True, "state list OTHER"),
        (True, "demo --feed OTHER --duration 1"),
        (True, "check --alerts OTHER"),
    ],
)
def test_no_command_takes_the_login_to_a_second_cluster(
    scene, broker, labelled, monkeypatch, has_input, words
):
    other, main, login = labelled
    scene.broker.produce(scene.topic, [row | {"id": "r0"} for row in FEED])
    made, make = {}, cluster.Cluster.__init__

    def noting(self, servers, settings):
        made.setdefault(servers, []).append(settings.kafka.get("sasl.password"))
        if servers == broker.address:
            raise MonitorError("the test ends here")
        make(self, servers, settings)

    monkeypatch.setattr(cluster.Cluster, "__init__", noting)
    config = configured(kafka=login, **{"input": main} if has_input else {})
    cli.main([*words.replace("MAIN", main).replace("OTHER", other).split(), *config])
    assert set(made[broker.address]) == {None}
    assert set(made[scene.broker.secure_address]) == {PASSWORD}


def test_the_login_goes_to_the_only_cluster_named_and_to_brokers_that_it_advertises(
    scene, labelled
):
    _, secure, login = labelled
    scene.broker.produce(scene.topic, FEED * 2)
    assert "pump-0" in monitor("fit", secure, *configured(kafka=login)).out
    by_name = secure.replace("127.0.0.1", "localhost")
    assert "pump-0" in monitor("fit", secure, *configured(kafka=login, input=by_name)).out


@pytest.fixture
def aws(monkeypatch, tmp_path):
    """Made-up credentials, and no other place to look for any."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "MADEUP")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up")


@pytest.mark.usefixtures("aws")
def test_the_iam_login_hands_the_signers_token_to_the_broker(scene, monkeypatch):
    signed, sign = [], MskLogin.token

    def as_this_broker_takes_it(login, _):
        token, expiry = sign(login)
        signed.append(urlsafe_b64decode(token + "==").decode())
        parts = ({"alg": "none"}, {"sub": USER, "exp": expiry})
        encoded = (urlsafe_b64encode(json.dumps(part).encode()).rstrip(b"=") for part in parts)
        return b".".join(encoded).decode() + ".", expiry

    monkeypatch.setattr(MskLogin, "token", as_this_broker_takes_it)
    scene.broker.admin.create_acls(allow("TOPIC", scene.topic, "READ"))
    given = {"sasl.mechanism": "AWS_MSK_IAM", "aws.region": "eu-west-1"}
    given["ssl.ca.location"] = str(scene.broker.certificate)
    msk = cluster.Cluster(scene.broker.secure_address, load_settings({"kafka": given}).kafka)
    assert msk.require([scene.topic])[0].size == 3
    assert "X-Amz-Credential=MADEUP" in signed[0]
    assert "eu-west-1%2Fkafka-cluster" in signed[0]


@pytest.mark.usefixtures("aws")
def test_an_iam_login_says_what_it_lacks(monkeypatch):
    with pytest.raises(ConfigError, match="needs a region"):
        MskLogin({}, "127.0.0.1:9098")
    login = MskLogin({}, "b-1.pumps.c2.kafka.eu-north-1.amazonaws.com:9098")
    assert b"eu-north-1" in urlsafe_b64decode(login.token()[0] + "==")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    with pytest.raises(AttributeError):
        login.token()
    assert "no AWS credentials" in login.why_no_token
    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer", None)
    with pytest.raises(MonitorError, match=r"anomaly-monitor\[msk\]"):
        MskLogin({}, "127.0.0.1:9098")
