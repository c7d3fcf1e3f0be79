"""`fit`, `score` and `calibrate` on a topic."""

import json
import time

import numpy as np
import polars as pl
import pytest
from confluent_kafka import Producer

from monitor.config import load_settings
from monitor.sources import read_all
from monitor.sources.kafka import merge, recorded
from tests.support.command import monitor
from tests.support.labelled import calibrate, save, scores, spiky

NORMAL = ("--detector", "normal")


@pytest.fixture(autouse=True)
def _small_chunks(monkeypatch):
    for name, size in (("CHUNKS", 300), ("LEAST_CHUNK", 10), ("FETCHED_AHEAD", 1000)):
        monkeypatch.setattr(recorded, name, size)


def scattered(broker, records, partitions=3, **how):
    topic, chance = broker.create(partitions=partitions + 1), np.random.default_rng(0)
    broker.produce(topic, records, partition=lambda _: int(chance.integers(partitions)), **how)
    return broker.url(topic)


def values(url, **flags):
    return [value for batch in read_all([url], load_settings(flags)) for value in batch.value]


def test_scattered_partitions_give_what_a_file_gives_and_leave_no_trace(broker, tmp_path):
    later = spiky(series="fan", seed=1).with_columns(pl.col("time") + 30)
    frame = pl.concat([spiky(), later]).sort("time")
    url, file = scattered(broker, frame.to_dicts()), save(tmp_path / "data.csv", frame)
    topics, flags = set(broker.admin.list_topics()), (*NORMAL, "--label", "label")
    config = tmp_path / "monitor.yaml"
    config.write_text("group: never-joined")
    assert scores(url, *flags, "-c", config).equals(scores(file, *flags))
    assert calibrate(url, *NORMAL) == calibrate(file, *NORMAL)
    fits = [json.loads(monitor("fit", each, *flags, "--json").out) for each in (url, file)]
    assert fits[0] == fits[1]
    assert set(broker.admin.list_topics()) - {"__consumer_offsets"} <= topics
    assert "never-joined" not in str(broker.admin.list_groups())


def test_a_long_run_of_one_time_is_read_whole(broker, monkeypatch):
    monkeypatch.setattr(merge, "BUFFER_LIMIT", 400)
    url = scattered(broker, [{"time": 1767225600, "value": n} for n in range(4000)])
    assert sorted(read := values(url)) == list(range(4000))
    assert values(url) == read


def test_only_what_is_committed_at_the_start_is_read(broker):
    topic = broker.create()
    producer = Producer({"bootstrap.servers": broker.address, "transactional.id": topic})
    producer.init_transactions(60)
    for value, end in ((1, "commit"), (2, "abort"), (3, "commit"), (4, None)):
        producer.begin_transaction()
        for _ in range(400):
            producer.produce(topic, json.dumps({"value": value}).encode())
        producer.flush(60)
        end and getattr(producer, f"{end}_transaction")(60)
    batches = read_all([broker.url(topic)], load_settings())
    first = next(batches)
    producer.commit_transaction(60)
    assert [value for batch in (first, *batches) for value in batch.value] == [1] * 400 + [3] * 400


@pytest.mark.parametrize(("sent_after", "skips"), [(5, True), (-86400, False)])
def test_since_skips_old_messages_only_where_no_reading_can_be_lost(broker, sent_after, skips):
    start = int(time.time()) - 60 * 3000
    records = [{"time": start + 60 * n, "value": n} for n in range(3000)]
    url = scattered(broker, records, timestamp_ms=lambda each: 1000 * (each["time"] + sent_after))
    since = start + 60 * 2500
    assert (len(values(url, since=str(since))) < 1000) == skips
    assert scores(url, *NORMAL, "--since", since)["value"].to_list() == list(range(2500, 3000))


def test_a_missing_topic_is_named_and_not_created(broker):
    assert "has no topic absent" in monitor("fit", broker.url("absent"), status=1).err
    assert "absent" not in broker.admin.list_topics()
    assert "no readings" in monitor("calibrate", broker.url(broker.create()), status=1).err
