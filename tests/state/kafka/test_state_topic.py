"""Whatever shape the state topic and the offsets are in (scenarios 8 to 10)."""

import json
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from confluent_kafka import Message
from kafka import KafkaProducer, OffsetAndMetadata, TopicPartition

from monitor.clients.kafka.cluster import Partition
from monitor.core.errors import ConfigError, StateError
from monitor.sources.kafka.feed import Place
from monitor.state.kafka.rekey import decode_blocks
from monitor.state.kafka.topic import records
from monitor.state.kafka.topic.records import Layout, Progress
from monitor.state.kafka.transactions import OFFSET_NOTE
from tests.state.kafka.scene import readings, turn
from tests.support.command import wait_for

FEED = readings(minutes=300)
HALF = len(FEED) // 2
SAMPLES = json.loads(Path(__file__).with_name("formats-v1.json").read_text())


@pytest.fixture
def single(make_scene):
    return make_scene(1)


def finish(scene):
    scene.send(FEED[len(scene.sent) :])
    worker = scene.run()
    scene.assert_as_if_uninterrupted()
    return worker


def state_keys(scene):
    return [message.key for message in scene.broker.messages(scene.state_topic)]


def test_a_state_topic_made_beforehand_is_used_and_read_when_compacted(single):
    eager = {"segment.ms": "100", "min.cleanable.dirty.ratio": "0", "cleanup.policy": "compact"}
    single.broker.create(single.state_topic, 2, eager)
    worker = single.worker()
    for start in range(0, HALF, 100):
        single.send(FEED[start : start + 100])
        worker.take(start + 100)
        assert worker.commit(checkpoint=True)
    worker.__exit__()
    roll = {"key": "earlier all progress", "partition": 1}
    wait_for(
        lambda: (
            single.broker.produce(single.state_topic, [None], **roll)
            or sum(key.endswith(b"root") for key in state_keys(single)) == 1
        )
    )
    assert finish(single).replayed == 0


def test_a_state_topic_that_would_expire_its_records_is_refused(single):
    single.broker.create(single.state_topic, 2)
    with pytest.raises(ConfigError, match=r"needs cleanup\.policy=compact"):
        single.worker()


def test_an_open_transaction_does_not_hide_the_state_behind_it(single):
    single.send(FEED[:1000])
    with single.worker() as worker:
        worker.take(1000)
        assert worker.commit(checkpoint=True)
        stranger = KafkaProducer(
            bootstrap_servers=single.broker.address, transactional_id=single.topic
        )
        stranger.init_transactions()
        stranger.begin_transaction()
        stranger.send(single.state_topic, b"never committed", b"junk", partition=1).get()
        single.send(FEED[1000:2500])
        worker.take(2500)
        assert worker.commit(checkpoint=True)
    with single.worker() as worker, closing(stranger):
        turn([worker], lambda: worker.backend._task)
        for _ in range(50):
            worker.poll()
        assert not worker.status.ready
        stranger.abort_transaction()
        worker.catch_up()
        assert (worker.read, worker.replayed) == (0, 0)
    finish(single)


def test_a_page_larger_than_one_message(single):
    letters = np.random.default_rng(0).integers(0x20000, 0x2A6D0, (256, 990)).tolist()
    single.send([{**FEED[0], "series": "".join(map(chr, name))} for name in letters], key=None)
    single.run()
    single.send(FEED)
    finish(single)


@pytest.mark.parametrize("offset", [0, len(FEED), None], ids=["earliest", "latest", "expired"])
def test_the_state_outranks_the_offsets_of_the_group(single, offset, caplog):
    single.send(FEED[:HALF])
    single.run(checkpoint=False)
    single.send(FEED[HALF:])
    if offset is None:
        single.broker.admin.delete_groups([single.group])
    else:
        moved = {TopicPartition(single.topic, 0): OffsetAndMetadata(offset, "", -1)}
        single.broker.admin.alter_group_offsets(single.group, moved)
    assert single.committed() == (offset or 0)
    assert finish(single).status.losses == {}
    assert ("was moved" in caplog.text) == (offset is not None)


def test_a_new_group_starts_at_offsets_that_were_set_for_it(single):
    single.broker.produce(single.topic, FEED[:50])
    moved = {TopicPartition(single.topic, 0): OffsetAndMetadata(50, "", -1)}
    single.broker.admin.alter_group_offsets(single.group, moved)
    assert finish(single).status.losses == {}


def test_a_new_group_may_start_at_the_end(single):
    single.broker.produce(single.topic, FEED[:50])
    single.flags["kafka"]["auto.offset.reset"] = "latest"
    with single.worker():
        pass
    finish(single)


def test_retention_that_overtakes_the_reader_is_counted_and_skipped(single, caplog):
    single.send(FEED[:HALF])
    single.run()
    single.broker.produce(single.topic, FEED[HALF : HALF + 70])
    single.broker.admin.delete_records({TopicPartition(single.topic, 0): HALF + 70})
    single.send(FEED[HALF:])
    assert single.run().status.losses == {"retention": 1}
    assert f"offsets {HALF} to {HALF + 69} of {single.topic}/0" in caplog.text
    single.assert_as_if_uninterrupted()


@pytest.mark.parametrize("keyed", [True, False])
def test_a_deleted_state_topic_is_learned_again_in_silence(scene, keyed):
    (scene.send if keyed else scene.scatter)(FEED[:HALF])
    worker = scene.worker()
    worker.take(HALF)
    assert worker.commit(checkpoint=True)
    scene.broker.admin.delete_topics([scene.state_topic])
    turn([worker], lambda: worker.replayed == HALF)
    assert worker.status.losses == {"state": 3}
    worker.commit()
    worker.__exit__()
    (scene.send if keyed else scene.scatter)(FEED[HALF:])
    finish(scene)


def test_an_input_topic_that_was_made_again_is_read_from_its_start(single):
    single.send(FEED[:HALF])
    single.run()
    single.broker.admin.delete_topics([single.topic])
    single.broker.create(single.topic)
    single.broker.disconnect()
    assert finish(single).status.losses == {"topic_recreated": 1}


@pytest.mark.parametrize(
    ("partition", "key", "value", "cause"),
    [
        (0, "layout", records.encode({"version": 99}), "upgrade monitor"),
        (0, "layout", b"\xc1", "corrupt"),
        (1, "who", b"someone else's", "corrupt"),
    ],
)
def test_unfit_records_are_refused(single, partition, key, value, cause):
    single.broker.create(single.state_topic, 2, {"cleanup.policy": "compact"})
    single.broker.produce(single.state_topic, [value], key, partition)
    with pytest.raises(StateError, match=f"{cause}.*afresh"):
        single.run()


def test_formats_of_version_1_are_still_read():
    saved = {name: bytes.fromhex(text) for name, text in SAMPLES.items()}
    layout = records.decode(saved["layout"], Layout)
    assert layout == Layout("epoch", 4, 0, {"pumps/0": 7})
    assert [layout.partition_of(shard) for shard in ("all", "pumps/0", "pumps/1")] == [1, 2, 3]
    place = Place(Partition("pumps", 2), "id", 10, 30, [20, 30])
    assert records.decode(saved["progress"], Progress) == Progress([place], 2, 5)
    batch = decode_blocks([Message(value=saved["block"])])
    assert (batch.series.to_list(), batch.value.tolist()) == (["pump-7"], [21.5])
    assert batch.locate(0) == {"topic": "pumps", "partition": 2, "offset": 10}
    assert batch.identify(0).entity == "pump-7"


def test_our_own_offset_ahead_of_the_state_is_counted_as_a_torn_transaction(single):
    single.send(FEED[:HALF])
    single.run()
    single.send(FEED[HALF:])
    ahead = {TopicPartition(single.topic, 0): OffsetAndMetadata(HALF + 50, OFFSET_NOTE, -1)}
    single.broker.admin.alter_group_offsets(single.group, ahead)
    assert finish(single).status.losses == {"torn_transaction": 1}
