"""A lone broker that is killed, and comes back with transactions that hang or logs cut short."""

from contextlib import ExitStack
from itertools import islice
from types import SimpleNamespace

import pytest

from monitor.config import load_settings
from monitor.core.errors import RetryableError
from monitor.delivery.outbox import Message
from monitor.delivery.sinks import open_sink
from monitor.state.kafka import transactions, watchdog
from tests.state.kafka.scene import Scene, readings, turn
from tests.support.broker_logs import kill_in_mid_commit, lose_last_batches

FEED = readings(minutes=300)
TEARS = {
    "everywhere": ("state", "alerts"),
    "in the state": ("state",),
    "in the alerts": ("alerts",),
    "in the alerts of a worker that lives": ("alerts",),
}


@pytest.fixture(scope="module")
def crash(own_broker, tmp_path_factory):
    """One crash under several groups, since a broker is slow to start."""
    with ExitStack() as stack:

        def new_scene(partitions=1):
            return stack.enter_context(Scene(own_broker, tmp_path_factory.mktemp("w"), partitions))

        torn, workers = {name: new_scene() for name in TEARS}, {}
        for name, scene in torn.items():
            worker = workers[name] = scene.worker()
            for stop in (1500, 2500):
                scene.send(FEED[len(scene.sent) : stop])
                worker.take(stop)
                assert worker.commit(checkpoint=True)
            if "lives" not in name:
                worker.__exit__()

        interrupted = new_scene()
        survivor = interrupted.worker()
        for stop in (100, 1500):
            assert survivor.commit()
            interrupted.send(FEED[len(interrupted.sent) : stop])
            survivor.take(stop)

        sink = open_sink(own_broker.url(target := own_broker.create()), load_settings({}))
        for number in range(3):
            sink.send([Message("key", b"%d" % number)])

        struck, feed = new_scene(3), iter(readings(minutes=3000))
        struck.send(list(islice(feed, 1500)))
        process = struck.process()
        struck.wait_until_committed()
        kill_in_mid_commit(own_broker, struck.topic, lambda: struck.send(list(islice(feed, 60))))
        process.kill()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(transactions, "COMMIT_PATIENCE", 1.0)
            was_stored, problems = survivor.commit(), survivor.status.problems

        for name, scene in torn.items():
            places = {"state": (scene.state_topic, 1), "alerts": (f"{scene.topic}.alerts", 0)}
            for part in TEARS[name]:
                lose_last_batches(own_broker, *places[part])
        lose_last_batches(own_broker, target, count=2)
        own_broker.start()
        yield SimpleNamespace(**locals())


@pytest.fixture(autouse=True)
def _quick_watchdog(monkeypatch):
    monkeypatch.setattr(watchdog, "EVERY", 0.2)
    monkeypatch.setattr(watchdog, "SUSPECT_AFTER", 0.3)


def test_broker_and_worker_die_in_mid_commit(crash):
    crash.struck.send(list(islice(crash.feed, 600)))
    crash.struck.run()
    assert not crash.struck.hanging()
    crash.struck.assert_as_if_uninterrupted()


@pytest.mark.parametrize("tear", TEARS)
def test_a_transaction_whose_end_was_lost_is_repaired(crash, tear, caplog):
    scene, worker = crash.torn[tear], crash.workers[tear]
    assert len(scene.hanging()) == len(TEARS[tear])
    scene.send(FEED[2500:])
    if "lives" in tear:
        turn([worker], lambda: scene.committed() == len(FEED), commit=True)
        worker.__exit__()
    scene.run()
    assert "Kafka left a transaction open" in caplog.text
    assert not scene.hanging()
    scene.assert_as_if_uninterrupted()


def test_a_producer_is_replaced_when_the_broker_has_lost_what_it_wrote(crash):
    with pytest.raises(RetryableError, match="sequence"):
        crash.sink.send([Message("key", b"3")])
    crash.sink.send([Message("key", b"3")])
    assert crash.own_broker.read(crash.target) == [0, 3]


def test_a_commit_gives_up_while_the_broker_is_down_and_health_says_why(crash):
    assert not crash.was_stored
    (problem,) = crash.problems
    assert "cannot reach Kafka" in problem
    assert "check the address" not in problem
    scene, worker = crash.interrupted, crash.survivor
    turn([worker], lambda: scene.committed() == 1500, commit=True)
    assert worker.commit(checkpoint=True)
    turn([worker], lambda: not worker.status.problems)
    scene.assert_as_if_uninterrupted()
