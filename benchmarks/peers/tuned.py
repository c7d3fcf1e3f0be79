"""A hand-tuned loop that saves nothing, checks nothing and exports no metrics."""

import gc
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

import orjson
from confluent_kafka import Consumer, Message, Producer

from benchmarks.peers import welford

models = defaultdict(lambda: list(welford.BLANK))


# The two loops are written out, since a call or a tuple for each reading would slow them.
def watch_json(texts: Iterable[bytes], send: Callable[[bytes], object]) -> None:
    warm_up, threshold = welford.WARM_UP, welford.THRESHOLD
    for record in map(orjson.loads, texts):
        value = record["value"]
        count, mean, squares = model = models[record["series"]]
        deviation = value - mean
        if count >= warm_up and deviation * deviation * count > threshold * squares:
            send(orjson.dumps(record))
            continue
        model[0] = count = count + 1
        model[1] = mean = mean + deviation / count
        model[2] = squares + deviation * (value - mean)


def watch_csv(lines: Iterable[bytes], send: Callable[[bytes], object]) -> None:
    warm_up, threshold = welford.WARM_UP, welford.THRESHOLD
    for line in lines:
        time, series, text = line.split(b",")
        value = float(text)
        count, mean, squares = model = models[series]
        deviation = value - mean
        if count >= warm_up and deviation * deviation * count > threshold * squares:
            send(orjson.dumps({"series": series.decode(), "time": int(time), "value": value}))
            continue
        model[0] = count = count + 1
        model[1] = mean = mean + deviation / count
        model[2] = squares + deviation * (value - mean)


def on_kafka(servers: str, topic: str, alerts: str) -> None:
    tuning = {"auto.offset.reset": "earliest", "fetch.queue.backoff.ms": 10}
    consumer = Consumer({"bootstrap.servers": servers, "group.id": alerts, **tuning})
    producer = Producer({"bootstrap.servers": servers})
    consumer.subscribe([topic])
    while True:
        messages = consumer.consume(500, 0.1)
        watch_json(map(Message.value, messages), lambda alert: producer.produce(alerts, alert))
        producer.poll(0)


def on_file(path: str) -> None:
    def send(alert: bytes) -> None:
        sys.stdout.buffer.write(alert + b"\n")
        sys.stdout.buffer.flush()

    with Path(path).open("rb", buffering=1 << 16) as file:
        if path.endswith(".csv"):
            next(file)
            watch_csv(file, send)
        else:
            watch_json(file, send)


if __name__ == "__main__":
    gc.disable()
    (on_kafka if sys.argv[2:] else on_file)(*sys.argv[1:])
