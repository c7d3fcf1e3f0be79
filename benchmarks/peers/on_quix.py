"""Quix Streams: a stateful filter, with its default state store and changelog."""

import sys
import tempfile

from quixstreams import Application, State

from benchmarks.peers import welford


def detect(reading: dict, state: State) -> bool:
    moments, score = welford.step(state.get("moments", welford.BLANK), reading["value"])
    state.set("moments", moments)
    return score > welford.THRESHOLD


def on_kafka(servers: str, topic: str, alerts: str) -> None:
    app = Application(
        servers,
        consumer_group=alerts,
        auto_offset_reset="earliest",
        consumer_extra_config={"fetch.queue.backoff.ms": 10},
        state_dir=tempfile.mkdtemp(),
    )
    app.dataframe(app.topic(topic)).filter(detect, stateful=True).to_topic(app.topic(alerts))
    app.run()


if __name__ == "__main__":
    on_kafka(*sys.argv[1:])
