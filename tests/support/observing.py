"""Asking a monitor's HTTP server."""

import json
import re
from http.client import HTTPConnection
from urllib.parse import urlsplit

from prometheus_client.parser import text_string_to_metric_families

from monitor.observe.observer import Observer
from monitor.state.backend import Shards, Status
from tests.support.command import wait_for
from tests.support.detection import policy


class Client:
    def __init__(self, url):
        self.url, self.address = url, (urlsplit(url).hostname, urlsplit(url).port)

    @classmethod
    def from_log(cls, path):
        return cls(wait_for(lambda: re.search(r"http://\S+/", path.read_text()))[0])

    def get(self, path, method="GET", body=None, **headers):
        connection = HTTPConnection(*self.address, timeout=60)
        try:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            response.text = response.read().decode()
            return response
        finally:
            connection.close()

    def health(self, path="/healthz"):
        response = self.get(path)
        return response.status, json.loads(response.text)

    def metrics(self):
        """Each metric, without its prefix, as {its label values joined by commas: value}."""
        found = {}
        for family in text_string_to_metric_families(self.get("/metrics").text):
            for sample in family.samples:
                values = found.setdefault(sample.name.removeprefix("monitor_"), {})
                key = ",".join(sample.labels.values())
                assert key not in values, f"{sample} is there twice"
                values[key] = sample.value
        return found


class Rig(Client):
    """An observer, with the calls that the loop would make of it."""

    def __init__(self, **settings):
        self.shards = Shards(policy(**{"listen": "127.0.0.1:0", **settings}))
        self.observer = Observer(self.shards.policy.settings)
        super().__init__(self.observer.url)

    def score(self, batch, shard=0):
        if shard not in self.shards.engines:
            self.shards.open(shard, {})
        engine = self.shards.engines[shard]
        outcome = engine.process(batch)
        self.observer.scored(engine, outcome, 0.001)
        return outcome

    def feed(self, batch, shard=0):
        outcome = self.score(batch, shard)
        self.observer.committed(outcome.alerts, outcome.rejects, 0.002)
        self.turn()
        return outcome

    def turn(self, **status):
        self.observer.turned(self.shards, Status(**status), settled=True)
