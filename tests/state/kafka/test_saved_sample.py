"""A state topic as release 0.1.0 left it: read up to minute 852, with a webhook that was down."""

import gzip
from pathlib import Path
from unittest.mock import ANY
from uuid import uuid4

import msgspec

from monitor.clients.kafka.cluster import Cluster
from monitor.config.running import KafkaSettings
from tests.contract.driver import comparable, feed, uninterrupted
from tests.support.command import monitor

SAMPLE = msgspec.msgpack.decode(
    gzip.decompress(Path(__file__).with_name("topic-v1.msgpack.gz").read_bytes())
)
RECORDS = feed(1000)
MEASURES = {"expected", "low", "high", "score", "peak", "peak_score", "summary"}


def test_models_open_incidents_and_waiting_alerts_go_on(broker, receiver):
    topic = broker.create(uuid4().hex[:6])  # as long as the sample's name, which is in its records
    broker.produce(topic, RECORDS)
    state = broker.create(f"{topic}.sample.state", 2, {"cleanup.policy": "compact"})
    topic_id = Cluster(broker.address, KafkaSettings()).require([topic])[0].id
    for partition, key, value in SAMPLE["records"]:
        if key.endswith(b"progress"):
            value = value.replace(SAMPLE["topic_id"].encode(), topic_id.encode())
            value = value.replace(b"sample", topic.encode())
        broker.produce(state, [value], key=key.decode(), partition=partition)

    words = ["--group", "sample", "--until-idle", 1, "--listen", "off", "--webhook", receiver.url]
    log = monitor("run", broker.url(topic), *words).err
    (first, end, *later), _ = uninterrupted(RECORDS, "auto")
    # A migrated model has not learned quite what a new one would have.
    for alert in (end, *later):
        alert |= dict.fromkeys(alert.keys() & MEASURES, ANY)
    assert "Done: 444 readings" in log
    assert comparable(broker.read(f"{topic}.alerts")) == [end, *later]
    # The incident is long over, but the webhook may have heard of it.
    assert (comparable(receiver.bodies), first["id"]) == ([end], end["id"])
    history = monitor("incidents", broker.url(topic), "--group", "sample", "--json").lines
    assert [each["id"] for each in history] == [each["id"] for each in (end, *later[1::2])]
    listed = monitor("state", "list", broker.url(topic), "--group", "sample", "--json").lines
    assert [each["readings"] for each in listed] == [1000] * 3
