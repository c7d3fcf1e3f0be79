"""Bytewax: a keyed, stateful dataflow on one worker, with orjson and without recovery."""

import sys
from pathlib import Path

import bytewax.operators as op
import orjson
from bytewax.connectors.files import CSVSource, FileSource
from bytewax.connectors.kafka import KafkaSink, KafkaSinkMessage, KafkaSource
from bytewax.connectors.stdio import StdOutSink
from bytewax.dataflow import Dataflow, Stream
from bytewax.run import cli_main

from benchmarks.peers import welford

BATCH = 10_000

flow = Dataflow("monitor")


class Detect(op.StatefulBatchLogic):
    """`stateful_map` would make several more calls for each reading."""

    def __init__(self, moments: welford.Moments | None) -> None:
        self.moments = moments or welford.BLANK

    def on_batch(self, values: list[dict]) -> tuple[list[bytes], bool]:
        alerts = []
        for reading in values:
            self.moments, score = welford.step(self.moments, float(reading["value"]))
            if score > welford.THRESHOLD:
                alerts.append(orjson.dumps(reading))
        return alerts, self.RETAIN

    def snapshot(self) -> welford.Moments:
        return self.moments


def alerts_of(source: Stream, parse) -> Stream:
    def keyed(batch: list) -> list[tuple[str, dict]]:
        return [(reading["series"], reading) for reading in parse(batch)]

    return op.stateful_batch("detect", op.flat_map_batch("parse", source, keyed), Detect)


def on_kafka(servers: str, topic: str, alerts: str) -> None:
    tuning = {"fetch.queue.backoff.ms": "10"}
    source = KafkaSource([servers], [topic], add_config=tuning, batch_size=BATCH)
    found = alerts_of(
        op.input("read", flow, source), lambda batch: [orjson.loads(each.value) for each in batch]
    )
    messages = op.map("wrap", found, lambda keyed: KafkaSinkMessage(*keyed))
    op.output("send", messages, KafkaSink([servers], alerts))


def on_file(path: str) -> None:
    if path.endswith(".csv"):
        found = alerts_of(op.input("read", flow, CSVSource(Path(path), BATCH)), iter)
    else:
        lines = op.input("read", flow, FileSource(path, BATCH))
        found = alerts_of(lines, lambda batch: map(orjson.loads, batch))
    op.output("send", op.map("text", found, lambda keyed: keyed[1].decode()), StdOutSink())


if __name__ == "__main__":
    (on_kafka if sys.argv[2:] else on_file)(*sys.argv[1:])
    cli_main(flow)
