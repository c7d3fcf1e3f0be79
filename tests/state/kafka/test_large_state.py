"""State that does not fit in one commit."""

import random

from monitor.sources.kafka import merge
from monitor.state.kafka.topic import shards
from monitor.state.kafka.topic.records import Progress, decode
from tests.state.kafka.scene import readings, turn

FEED = readings(minutes=300)


def test_alerts_commit_while_a_quota_holds_up_a_checkpoint(make_scene):
    scene, chance = make_scene(1), random.Random(0)
    scene.flags["kafka"]["client.id"] = scene.topic
    scene.broker.limit_producers(scene.topic, 100_000)
    names = [chance.randbytes(250).hex() for _ in range(5000)]  # 1.3 MB, however it is packed
    scene.send([FEED[0] | {"series": name} for name in names] + FEED[:1500], key=None)
    with scene.worker() as worker:
        worker.catch_up()
        assert worker.commit(checkpoint=True)
        before = len(scene.alerts())
        turn([worker], lambda: worker.backend.is_throttled, commit=True)
        scene.send(FEED[1500:])
        worker.take(len(scene.sent))
        assert worker.commit()
        assert 0 < before < len(scene.alerts())
        turn([worker], lambda: not worker.backend.is_saving, commit=True)
    assert scene.run().replayed == len(FEED) - 1500


def test_a_merged_feed_needs_no_checkpoint_to_keep_its_commits_small(make_scene, monkeypatch):
    monkeypatch.setattr(shards, "CUTS_PER_RECORD", 3)
    monkeypatch.setattr(merge, "TICK", 0)
    scene = make_scene(partitioning="merged", merge_wait="0s")
    for first, last in ((0, 14), (14, 30)):
        with scene.worker() as worker:
            for step in range(first, last):
                scene.send(FEED[120 * step : 120 * (step + 1)])
                worker.take(120 * (step + 1 - first))
                assert worker.commit(checkpoint=step == 20)
    stored = scene.broker.messages(scene.state_topic)
    assert sum(message.key.endswith(b"root") for message in stored) == 2
    newest = [decode(each.value, Progress) for each in stored if each.key.endswith(b"progress")]
    assert max(len(progress.places[0].cuts) for progress in newest) < 3
    assert scene.run().replayed == 120 * 9
    scene.assert_as_if_uninterrupted()
