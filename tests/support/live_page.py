"""A monitor that follows a file in a thread of the test's, for a browser to look at."""

import json
from contextlib import contextmanager
from threading import Event, Thread

import numpy as np

from monitor.cli.wiring import assemble
from monitor.config import load_settings
from monitor.pipeline.listener import Listener
from monitor.pipeline.reload import Reloader
from monitor.pipeline.tally import Tally
from monitor.state.model_file import load_policy
from tests.support.command import free_port, wait_for
from tests.support.detection import START
from tests.support.observing import Client


class Plant:
    """Readings a minute apart, near 50 with σ = 1. `moved` shifts some series, or drops them."""

    def __init__(self, *series):
        self.series, self.minute, self._noise = series, 0, np.random.default_rng(1)

    def __call__(self, minutes, moved=None):
        first, self.minute = self.minute, self.minute + minutes
        return [
            {"time": START + 60 * at, "series": name, "value": round(value + shift, 3)}
            for at in range(first, self.minute)
            for name, value in zip(self.series, self._calm(), strict=True)
            if (shift := (moved or {}).get(name, 0)) is not None
        ]

    def _calm(self):
        return self._noise.normal(50, 1, len(self.series)).clip(47, 53).tolist()


class Followed(Client, Listener):
    """Each `with` is a run on the same state."""

    def __init__(self, folder, **settings):
        super().__init__(f"http://127.0.0.1:{(port := free_port())}/")
        self.file, self.config = folder / "live.jsonl", folder / "monitor.yaml"
        self.file.touch()
        usual = {"detector": "normal", "listen": f"127.0.0.1:{port}", "follow": True}
        places = {"input": self.file, "state": folder / "state", "alerts": folder / "alerts.jsonl"}
        self.config.write_text(json.dumps(usual | places | settings, default=str))
        self._alerts, self._may_turn = places["alerts"], Event()
        self._may_turn.set()

    def __enter__(self):
        def read():
            return load_settings({}, self.config, {})

        policy = load_policy(read())
        self._pipeline = assemble(policy, [Tally(True), self], Reloader(read, self.config, policy))
        self._thread = Thread(target=self._pipeline.run)
        self._thread.start()
        wait_for(lambda: self.get("/readyz").status == 200)
        return self

    def __exit__(self, *_):
        self._pipeline.stop()
        self._thread.join()

    def turned(self, shards, status, settled):
        self._may_turn.wait()

    @contextmanager
    def held_up(self):
        self._may_turn.clear()
        try:
            yield
        finally:
            self._may_turn.set()

    def feed(self, records):
        with self.file.open("a") as file:
            file.write("".join(f"{json.dumps(record)}\n" for record in records))

    def alerts(self, at_least=0):
        def enough():
            lines = self._alerts.read_text().splitlines() if self._alerts.exists() else []
            return len(lines) >= at_least and [lines]

        return list(map(json.loads, wait_for(enough)[0]))

    def view(self, name):
        return json.loads(self.get(f"/{name}").text)
