"""Workers that join, leave, die and stall (scenarios 5 and 6)."""

import signal
import threading

from monitor.state.kafka import backend, transactions
from tests.state.kafka.scene import readings, turn
from tests.support.command import wait_for

FEED = readings()


def share(*workers):
    turn(
        workers,
        lambda: (
            all(worker.shards.engines and worker.status.ready for worker in workers)
            and sum(len(worker.shards.engines) for worker in workers) == 3
        ),
    )


def test_models_move_with_their_partitions_as_workers_join_and_leave(scene):
    first = scene.worker()
    for start, stop in ((0, 100), (100, 1500)):
        scene.send(FEED[start:stop])
        first.take(stop)
        assert first.commit()
    second = scene.worker()
    scene.send(FEED[1500:3000])
    share(first, second)
    turn([first, second], lambda: scene.committed() == 3000, commit=True)
    assert second.replayed
    assert not first.shards.engines.keys() & second.shards.engines.keys()

    kept = dict(second.shards.engines)
    scene.send(FEED[3000:])
    first.poll()
    first.__exit__()
    share(second)
    assert kept.items() <= second.shards.engines.items()
    turn([second], lambda: scene.committed() == len(FEED), commit=True)
    assert second.commit(checkpoint=True)
    scene.assert_as_if_uninterrupted()


def test_a_restore_is_void_if_the_partition_moved_on_meanwhile(scene, monkeypatch):
    scene.send(FEED[:2000])
    scene.run()
    restored, resume, restore = threading.Event(), threading.Event(), backend.restore

    def slow_once(*arguments):
        found = restore(*arguments)
        if not restored.is_set():
            restored.set()
            resume.wait()
        return found

    monkeypatch.setattr(backend, "restore", slow_once)
    first = scene.worker()
    turn([first], restored.is_set)
    scene.send(FEED[2000:])
    with scene.worker() as second:
        turn([first, second], lambda: second.read and second.status.caught_up)
        assert second.commit(checkpoint=True)
    turn([first], lambda: len(first.backend._group.leases) == 3)
    resume.set()
    first.catch_up()
    assert first.commit(checkpoint=True)
    scene.assert_as_if_uninterrupted()


def test_a_worker_that_lost_its_place_in_mid_commit_commits_nothing(scene, monkeypatch):
    scene.send(FEED)
    zombie = scene.worker()
    zombie.take(len(FEED))
    stage = transactions.Writer._stage

    def overtaken(*arguments):
        monkeypatch.undo()
        zombie.backend._group._consumer.unsubscribe()
        wait_for(lambda: zombie.backend._group.poll() or not zombie.backend._group.leases)
        scene.run()
        stage(*arguments)

    monkeypatch.setattr(transactions.Writer, "_stage", overtaken)
    assert not zombie.commit(checkpoint=True)
    assert not zombie.shards.engines
    zombie.backend._group._topics = ()
    zombie.catch_up()
    assert zombie.commit(checkpoint=True)
    scene.assert_as_if_uninterrupted()


def test_sigstop_past_the_session_timeout_then_sigkill_under_load(scene):
    scene.send(FEED[:1300])
    stalled, killed = scene.process(), scene.process()
    wait_for(lambda: scene.members() == 2)
    scene.send(FEED[1300:2000])
    stalled.send_signal(signal.SIGSTOP)
    scene.send(FEED[2000:3000])
    scene.wait_until_committed()
    stalled.send_signal(signal.SIGCONT)
    wait_for(lambda: scene.members() == 2)
    scene.send(FEED[3000:4000])
    killed.kill()
    scene.send(FEED[4000:])
    scene.wait_until_committed()
    stalled.terminate()
    assert stalled.wait() == 0
    scene.assert_as_if_uninterrupted()


def test_workers_that_stop_together_all_exit(scene):
    scene.send(FEED)
    workers = [scene.process() for _ in range(3)]
    wait_for(lambda: scene.members() == 3)
    for worker in workers:
        worker.terminate()
    assert [worker.wait(60) for worker in workers] == [0, 0, 0]
