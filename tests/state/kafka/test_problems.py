"""Health names what keeps a worker from its job, and forgets it once that is over."""

import itertools
import math
import shlex
import threading
from concurrent.futures import Future
from contextlib import closing

import pytest
from confluent_kafka import KafkaError, KafkaException
from kafka import KafkaProducer, TopicPartition

from monitor.clients.kafka import cluster
from monitor.config.running import KafkaSettings
from monitor.state.kafka import transactions, watchdog
from tests.state.kafka.scene import readings, turn

FEED = readings(minutes=200)


def open_transaction(scene, topic, partition):
    writer = KafkaProducer(bootstrap_servers=scene.broker.address, transactional_id=scene.topic)
    writer.init_transactions()
    writer.begin_transaction()
    writer.send(topic, b"{}", b"key", partition=partition).get()
    return writer


def test_alerts_behind_a_foreign_transaction_fail_health_with_the_remedy(
    scene, monkeypatch, caplog
):
    monkeypatch.setattr(watchdog, "BLOCKED_AFTER", 0)
    monkeypatch.setattr(watchdog, "EVERY", 0.1)
    alerts = scene.broker.create(f"{scene.topic}.alerts")
    scene.send(FEED)
    with closing(open_transaction(scene, alerts, 0)) as writer, scene.worker() as worker:
        turn([worker], lambda: scene.committed() == len(FEED), commit=True)
        turn([worker], lambda: len(worker.status.problems) == 1)
        (problem,) = worker.status.problems
        assert worker.status.blocked
        assert problem in caplog.text
        start = scene.hanging()[TopicPartition(alerts, 0)]
        assert shlex.split(problem.partition("run: ")[2]) == [
            *("kafka-transactions.sh", "--bootstrap-server", scene.broker.address, "abort"),
            *("--topic", alerts, "--partition", "0", "--start-offset", str(start)),
        ]
        writer.abort_transaction()
        turn([worker], lambda: not worker.status.blocked and not worker.status.problems)


def test_a_restore_that_keeps_failing_names_the_open_transaction(make_scene, monkeypatch):
    scene = make_scene(1)
    scene.send(FEED)
    scene.run()
    monkeypatch.setattr("monitor.clients.kafka.scan.LONGEST_STALL", 0.2)
    with closing(open_transaction(scene, scene.state_topic, 1)) as writer, scene.worker() as worker:
        turn([worker], lambda: worker.backend._session and worker.status.problems)
        assert f"a transaction stays open in {scene.state_topic}/1" in worker.status.problems[0]
        writer.abort_transaction()
        turn([worker], lambda: worker.status.caught_up and not worker.status.problems)


def test_a_commit_that_keeps_failing_is_a_problem_until_one_succeeds(scene, monkeypatch):
    def time_out(self, _on_stall):
        self._cluster.require([scene.topic])
        raise self._cluster.failure(KafkaError(KafkaError._TIMED_OUT), "commit")

    scene.send(FEED)
    with scene.worker() as worker:
        with monkeypatch.context() as patch:
            patch.setattr(transactions.Transactions, "commit", time_out)
            for _ in range(2):
                worker.catch_up()
                assert not worker.commit()
            worker.catch_up()
        (problem,) = worker.status.problems
        assert "answers, but took too long to commit" in problem
        assert worker.commit()
        assert not worker.status.problems


def test_an_admin_client_that_keeps_failing_is_replaced(broker):
    class Stale:
        poll = staticmethod(lambda _: 0)

        def list_offsets(self, wanted, **_):
            (answer := Future()).set_exception(
                KafkaException(KafkaError(KafkaError.FENCED_LEADER_EPOCH))
            )
            return dict.fromkeys(wanted, answer)

    asked, partition = cluster.Cluster(broker.address, KafkaSettings()), (broker.create(), 0)
    asked.admin = Stale()
    assert asked.offsets([cluster.Partition(*partition)]) == {partition: 0}


def twice(broker):
    """An address that reads as a cluster's, in which another broker could take over."""
    return f"{broker.address},{broker.address}"


class NoController:
    """An admin client whose brokers list topics, but cannot describe one `times` times."""

    def __init__(self, admin, times):
        self.admin, self.left = admin, times
        self.poll, self.list_topics = admin.poll, admin.list_topics

    def describe_topics(self, topics, **options):
        if not self.left:
            return self.admin.describe_topics(topics, **options)
        self.left -= 1
        (answer := Future()).set_exception(KafkaException(KafkaError(KafkaError._TIMED_OUT)))
        return dict.fromkeys(topics.topic_names, answer)


def test_only_a_start_waits_for_a_new_controller(broker, monkeypatch):
    monkeypatch.setattr(cluster, "RENEW_AFTER", math.inf)
    asked, topic = cluster.Cluster(twice(broker), KafkaSettings()), broker.create()
    asked.admin = NoController(asked.admin, 2)
    assert list(asked.describe([topic])) == [topic]

    # A running worker has a loop of its own, which reports the problem meanwhile.
    asked.admin.left = 1
    with pytest.raises(cluster.UnavailableError, match="took too long to describe"):
        asked.describe([topic])


def test_a_start_gives_up_on_a_controller_that_stays_away(broker, monkeypatch):
    monkeypatch.setattr(cluster, "RENEW_AFTER", math.inf)
    monkeypatch.setattr(cluster, "FAILOVER", 0.3)
    asked = cluster.Cluster(twice(broker), KafkaSettings())
    asked.admin = NoController(asked.admin, math.inf)
    with pytest.raises(cluster.UnavailableError, match="describe the topic"):
        asked.describe([broker.create()])


def test_a_start_outlasts_a_broker_that_is_lost_at_any_of_its_requests(scene, monkeypatch):
    scene.send(FEED)
    scene.run()
    result, left = cluster.Cluster.result, 0

    def failing_once(self, answer, action, unless=None):
        nonlocal left
        if threading.current_thread() is threading.main_thread() and (left := left - 1) == 0:
            raise self.silence(action)
        return result(self, answer, action, unless)

    monkeypatch.setattr(cluster.Cluster, "result", failing_once)
    for request in itertools.count(1):
        left = request
        with scene.worker(input=f"kafka://{twice(scene.broker)}/{scene.topic}"):
            if left > 0:
                break
    assert request > 3
