"""`monitor run` with Kafka, as a user meets it."""

import json

import pytest

from monitor.clients.kafka import cluster
from monitor.clients.kafka.address import parse_address
from monitor.core.errors import ConfigError
from monitor.delivery import dispatcher
from monitor.state.kafka import backend
from tests.state.kafka.scene import readings, turn
from tests.support.command import free_port, monitor

FEED = readings(minutes=200)


@pytest.fixture(autouse=True)
def _any_port(monkeypatch):
    monkeypatch.setenv("MONITOR_LISTEN", "127.0.0.1:0")


def run(scene, *words):
    flags = ["--group", scene.group, "--detector", "normal", "--until-idle", "0.3"]
    return monitor("run", scene.flags["input"], *flags, *words)


def test_a_first_run_and_a_second(scene):
    for part in (FEED[:1300], FEED[1300:], []):
        scene.send(part)
        assert f"Done: {len(part):,} readings" in run(scene).err
    scene.assert_as_if_uninterrupted()
    assert scene.committed() == len(FEED)
    for message in scene.broker.messages(f"{scene.topic}.alerts"):
        assert message.key.decode() == json.loads(message.value)["series"]


def test_a_run_on_an_empty_topic_ends_when_idle(scene):
    assert "Done: 0 readings" in run(scene).err


def test_alerts_on_standard_output_come_once(scene):
    scene.send(FEED)
    alerts = run(scene, "--alerts", "-").lines
    assert run(scene, "--alerts", "-").lines == []
    scene.assert_as_if_uninterrupted(alerts)


def test_alerts_left_waiting_are_told_of_and_follow_a_change_of_target(scene, monkeypatch):
    monkeypatch.setattr(dispatcher, "LAST_TRIES", 0.05)
    scene.send(FEED)
    assert "messages wait in" in run(scene, "--alerts", "/dev/full").err
    assert "messages wait in" not in run(scene).err
    assert run(scene, "--alerts", "-").lines == []
    scene.assert_as_if_uninterrupted()


def test_a_poison_pill_or_a_tombstone_costs_only_itself(scene):
    scene.send(FEED[:1300])
    scene.broker.produce(scene.topic, [b"\xff{", None, b"[" * 100_000, b""], key="k", partition=1)
    scene.send(FEED[1300:])
    for _ in range(2):
        run(scene, "--rejects", scene.broker.url(f"{scene.topic}.rejects"))
    rejects = scene.broker.read(f"{scene.topic}.rejects")
    assert [reject["position"]["partition"] for reject in rejects] == [1] * 4
    scene.assert_as_if_uninterrupted()


def test_alerts_for_a_target_that_is_down_hold_up_the_input_and_outlive_the_worker(
    make_scene, tmp_path, monkeypatch
):
    monkeypatch.setattr(backend, "MAX_OUTBOX", 1)
    monkeypatch.setattr(backend, "CLOSING_TIME", 0)
    (folder := tmp_path / "out").mkdir()
    scene = make_scene(alerts=str(folder / "alerts.jsonl"))
    scene.send(FEED[:1500])
    with scene.worker() as worker:
        folder.rename(tmp_path / "unmounted")
        worker.take(1500)
        assert worker.commit()
        scene.send(FEED[1500:])
        turn([worker], lambda: worker.status.problems and any(worker.status.lag.values()))
        assert worker.read == 1500
    (tmp_path / "unmounted").rename(folder)
    monkeypatch.undo()
    scene.run()
    lines = (folder / "alerts.jsonl").read_text().splitlines()
    scene.assert_as_if_uninterrupted(list(map(json.loads, lines)))


def test_a_file_run_sends_its_alerts_to_a_new_topic(broker, tmp_path):
    (path := tmp_path / "feed.jsonl").write_text("\n".join(map(json.dumps, FEED)))
    topic = f"{broker.create()}.new"
    monitor("run", path, "--detector", "normal", "--alerts", broker.url(topic))
    assert broker.read(topic) == monitor("run", path, "--detector", "normal").lines != []


def test_a_missing_topic_is_one_line_and_is_not_created(broker):
    (line,) = monitor("run", broker.url("not-there"), status=1).err.splitlines()
    assert "has no topic not-there" in line
    assert not [name for name in broker.admin.list_topics() if name.startswith("not-there")]


def test_an_unreachable_broker_is_one_line(monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE", 0.5)
    address = f"127.0.0.1:{free_port()}"
    (line,) = monitor("run", f"kafka://{address}/pumps", status=1).err.splitlines()
    assert f"cannot reach Kafka at {address}" in line


def test_alerts_cannot_feed_the_input(scene):
    url = scene.flags["input"]
    assert "which is the input" in monitor("run", url, "--alerts", url, status=2).err


@pytest.mark.parametrize(
    "url",
    [
        "kafka://host:9092",
        "kafka:///pumps",
        "kafka://host:99999/pumps",
        "kafka://host/pumps,",
        "kafka://host/a b",
        "kafka://user:hunter2@host/pumps",
        "kafka://host/pumps?password=hunter2",
    ],
)
def test_a_bad_address_is_refused_without_its_password(url):
    with pytest.raises(ConfigError) as refusal:
        parse_address(url)
    assert "hunter2" not in str(refusal.value)
