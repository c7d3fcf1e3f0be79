"""Fifty kills, pauses and rebalances among three workers, and a broker restart."""

import random
import signal
import time

import pytest

from tests.state.kafka.scene import Scene, readings
from tests.support.command import wait_for

FAULTS = 50


@pytest.mark.soak
@pytest.mark.timeout(1800)
@pytest.mark.parametrize(
    ("keyed", "partitioning"), [(True, "auto"), (False, "auto"), (False, "rekey")]
)
def test_no_alert_is_lost_or_doubled(own_broker, tmp_path, keyed, partitioning):
    chance, feed = random.Random(4), iter(readings(series=24, minutes=120 * FAULTS))
    with Scene(own_broker, tmp_path, 6, partitioning=partitioning) as scene:

        def flow(slices):
            for _ in range(slices):
                part = [next(feed) for _ in range(24 * 3)]
                (scene.send if keyed else scene.scatter)(part)
                time.sleep(0.1)

        flow(5)
        workers = [scene.process() for _ in range(3)]
        for fault in range(FAULTS):
            # Most faults should strike workers that are at work, and some those still starting.
            if chance.random() < 0.7:
                flow(1)
                scene.wait_until_committed()
            flow(chance.randrange(1, 10))
            index, how = chance.randrange(3), chance.choice(["kill", "pause", "leave"])
            if how == "pause":
                workers[index].send_signal(signal.SIGSTOP)
                flow(chance.choice([5, 25]))
                workers[index].send_signal(signal.SIGCONT)
            else:
                assert workers[index].poll() is None
                workers[index].send_signal(signal.SIGKILL if how == "kill" else signal.SIGTERM)
                workers[index] = scene.process()
            if fault == FAULTS // 2:
                # A worker that is still starting gives up on a broker that is down.
                wait_for(lambda: scene.members() == 3)
                flow(5)
                scene.stop_broker_under(workers, signal.SIGTERM)
                own_broker.start()
        scene.wait_until_committed()
        wait_for(lambda: scene.members() == 3)
        for worker in workers:
            worker.terminate()
        assert [worker.wait() for worker in workers] == [0, 0, 0]
        scene.run()
        scene.assert_as_if_uninterrupted()
        print(f"{len(scene.sent):,} readings, {len(scene.alerts()):,} alerts")
