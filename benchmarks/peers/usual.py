"""The usual loop: kafka-python, json, river and prometheus-client, one reading at a time."""

import csv
import json
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from kafka import KafkaConsumer, KafkaProducer
from prometheus_client import CollectorRegistry, Counter, Gauge
from river.anomaly import GaussianScorer

from benchmarks.peers.welford import ALPHA, WARM_UP

Reading = tuple[str, float, float]


def watch(readings: Iterable[Reading], send: Callable[[str], object], warm_up=WARM_UP) -> None:
    registry = CollectorRegistry()
    seen = Counter("readings", "Readings", registry=registry)
    scores = Gauge("score", "Latest score", ["series"], registry=registry)
    scorers = defaultdict(partial(GaussianScorer, grace_period=warm_up))
    for series, time, value in readings:
        scorer = scorers[series]
        score = scorer.score_one(None, value)
        scorer.learn_one(None, value)
        seen.inc()
        scores.labels(series).set(score)
        if score > 1 - ALPHA:
            send(json.dumps({"series": series, "time": time, "value": value, "score": score}))


def readings_of(records: Iterable[dict]) -> Iterable[Reading]:
    return ((each["series"], float(each["time"]), float(each["value"])) for each in records)


def on_kafka(servers: str, topic: str, alerts: str) -> None:
    consumer = KafkaConsumer(
        topic, bootstrap_servers=servers, group_id=alerts, auto_offset_reset="earliest"
    )
    producer = KafkaProducer(bootstrap_servers=servers)
    records = (json.loads(message.value) for message in consumer)
    watch(readings_of(records), lambda alert: producer.send(alerts, alert.encode()))


def on_file(path: str) -> None:
    with Path(path).open() as file:
        records = csv.DictReader(file) if path.endswith(".csv") else map(json.loads, file)
        watch(readings_of(records), partial(print, flush=True))


if __name__ == "__main__":
    (on_kafka if sys.argv[2:] else on_file)(*sys.argv[1:])
