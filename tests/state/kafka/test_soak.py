"""Workers and brokers that are killed, paused and restarted under a live feed."""

import random
import signal
import time
from itertools import islice

import msgspec
import pytest

from tests.contract.driver import uninterrupted
from tests.state.kafka.scene import Scene, readings
from tests.support.broker import ThreeBrokers
from tests.support.broker_logs import kill_in_mid_commit
from tests.support.command import monitor, wait_for

FAULTS = 50
LAYOUTS = pytest.mark.parametrize(
    ("keyed", "partitioning"), [(True, "auto"), (False, "auto"), (False, "rekey")]
)

pytestmark = [pytest.mark.soak, pytest.mark.timeout(1800)]


class Soak(Scene):
    """Three workers, on six partitions in and three out."""

    def __init__(self, broker, folder, keyed, partitioning):
        super().__init__(broker, folder, 6, partitioning=partitioning)
        broker.create(f"{self.topic}.alerts", 3)
        self._feed = iter(readings(series=24, minutes=200 * FAULTS))
        self._send = self.send if keyed else self.scatter
        self.step(minutes=105)
        # This compiles the kernels, which a worker that is soon killed would never finish.
        uninterrupted(list(map(msgspec.json.encode, self.sent)), "normal")
        self.workers = [self.process() for _ in range(3)]
        self.replaced = []

    def step(self, minutes=5):
        """Five minutes hold one fault."""
        self._send(list(islice(self._feed, 24 * minutes)))

    def flow(self, steps):
        for _ in range(steps):
            self.step()
            time.sleep(0.1)

    def settle(self):
        """A worker that is still starting would give up on a broker that is down."""
        wait_for(lambda: all(worker.poll() is not None for worker in self.replaced))
        wait_for(lambda: self.members() == 3)
        self.flow(3)
        self.wait_until_committed()

    def finish(self):
        self.settle()
        wait_for(lambda: not self.hanging())
        # With `rekey`, the input is committed before it is scored. `run` would keep no history.
        wanted, _ = uninterrupted(list(map(msgspec.json.encode, self.sent)), "normal")
        wait_for(lambda: len(self.alerts()) >= len(wanted), timeout=180)
        for worker in self.workers:
            worker.terminate()
        assert [worker.wait() for worker in self.workers] == [0, 0, 0]
        assert self.run().held, "another worker is still in the group"
        self.assert_as_if_uninterrupted()
        history = monitor("incidents", self.flags["input"], "--group", self.group, "--json").lines
        latest = {alert["id"]: alert | {"verdict": None} for alert in self.alerts()}
        assert {each["id"]: each for each in history} == latest
        repairs = (self.folder / "workers.log").read_text().count("ended it, and")
        print(f"{len(self.sent):,} readings, {len(self.alerts()):,} alerts, {repairs} repairs")


@LAYOUTS
def test_workers_are_killed_paused_and_replaced(own_broker, tmp_path, keyed, partitioning):
    chance = random.Random(4)
    with Soak(own_broker, tmp_path, keyed, partitioning) as soak:
        workers = soak.workers
        for fault in range(FAULTS):
            # Most faults should strike workers that are at work, and some those still starting.
            if chance.random() < 0.7:
                soak.flow(1)
                soak.wait_until_committed()
            soak.flow(chance.randrange(1, 10))
            index, how = chance.randrange(3), chance.choice(["kill", "pause", "leave"])
            if how == "pause":
                workers[index].send_signal(signal.SIGSTOP)
                soak.flow(chance.choice([5, 25]))
                workers[index].send_signal(signal.SIGCONT)
            else:
                assert workers[index].poll() is None
                workers[index].send_signal(signal.SIGKILL if how == "kill" else signal.SIGTERM)
                soak.replaced.append(workers[index])
                workers[index] = soak.process()
            if fault == FAULTS // 2:
                soak.settle()
                soak.step()
                own_broker.restart()
        soak.finish()


@LAYOUTS
def test_a_lone_broker_is_killed_in_mid_commit(own_broker, tmp_path, keyed, partitioning):
    with Soak(own_broker, tmp_path, keyed, partitioning) as soak:
        for dying in (3, 0, 1):
            soak.settle()
            kill_in_mid_commit(own_broker, soak.topic, lambda: soak.step(minutes=30))
            for worker in soak.workers[:dying]:
                worker.kill()
            own_broker.start()
            soak.workers[:dying] = [soak.process() for _ in range(dying)]
        soak.finish()


def test_three_brokers_are_killed_and_restarted_in_turn(tmp_path):
    with ThreeBrokers(tmp_path) as cluster, Soak(cluster, tmp_path, True, "auto") as soak:

        def go_on_without(node):
            cluster.disconnect()
            soak.flow(10)
            soak.wait_until_committed()
            node.start()
            wait_for(cluster.is_in_sync)

        for dying in (0, 1, 0):
            soak.settle()
            node = cluster.transaction_coordinator()
            kill_in_mid_commit(node, soak.topic, lambda: soak.step(minutes=30))
            for worker in soak.workers[:dying]:
                worker.kill()
            soak.workers[:dying] = [soak.process() for _ in range(dying)]
            go_on_without(node)
        for node in cluster.nodes:
            soak.settle()
            soak.step()
            node.stop(signal.SIGTERM)
            go_on_without(node)
        soak.finish()
