"""A topic with a planted feed, workers on it, and what an uninterrupted run would have sent."""

import json
import subprocess
import time
import zlib
from collections import defaultdict
from contextlib import ExitStack, closing

import msgspec
import numpy as np

from monitor.config import load_settings
from monitor.state.backend import Output, Shards
from monitor.state.kafka.backend import KafkaBackend
from monitor.state.kafka.stored import StoredGroup
from monitor.state.model_file import load_policy
from tests.contract.driver import START, comparable, models, uninterrupted
from tests.support.command import running, wait_for


def readings(series=12, minutes=400, seed=0):
    """A reading a minute for each series. From minute 100 on, a fault begins every 5 minutes."""
    values = np.random.default_rng(seed).normal(50, 1, (minutes, series))
    for count, minute in enumerate(range(100, minutes, 5)):
        values[minute : minute + 3, count % series] += 40
    return [
        {"time": START + 60 * minute, "series": f"pump-{number}", "value": round(value, 3)}
        for minute, row in enumerate(values.tolist())
        for number, value in enumerate(row)
    ]


def by_series(alerts):
    grouped = defaultdict(list)
    for alert in alerts:
        grouped[alert["series"]].append(alert)
    return grouped


class Scene(ExitStack):
    def __init__(self, broker, folder, partitions=3, **flags):
        super().__init__()
        self.broker, self.folder, self.partitions = broker, folder, partitions
        self.topic = self.group = broker.create(partitions=partitions)
        self.state_topic = f"{self.topic}.{self.group}.state"
        self.sent = []
        self.flags = {
            "input": broker.url(self.topic),
            "group": self.group,
            "detector": "normal",
            "listen": "127.0.0.1:0",
            "kafka": broker.short_sessions(),
            **flags,
        }

    def send(self, values, **how):
        """By default keyed by series, and partitioned by a hash that no Kafka client uses."""
        keyed = {
            "key": lambda value: value["series"],
            "partition": lambda value: zlib.adler32(value["series"].encode()) % self.partitions,
        }
        self.broker.produce(self.topic, values, **keyed | how)
        self.sent += values

    def scatter(self, values, **how):
        """Without keys, each series over all partitions."""
        chance = np.random.default_rng(len(self.sent))
        anywhere = {"key": None, "partition": lambda _: int(chance.integers(self.partitions))}
        self.send(values, **anywhere | how)

    def worker(self, **flags):
        return self.enter_context(Worker(self.flags | flags))

    def process(self, *words):
        config = self.folder / "monitor.yaml"
        if not config.exists():
            config.write_text(json.dumps(self.flags))
        log = self.enter_context((self.folder / "workers.log").open("ab"))
        command = running("run", "-c", config, *words, stdout=subprocess.DEVNULL, stderr=log)
        return self.enter_context(command)

    def run(self, checkpoint=True, **flags):
        """One worker reads all that there is, commits and leaves."""
        with self.worker(**flags) as worker:
            worker.catch_up()
            assert worker.commit(checkpoint)
            while worker.backend.is_saving:
                assert worker.commit()
            worker.held = len(worker.shards.engines)
        return worker

    def hanging(self):
        return self.broker.hanging(self.state_topic, f"{self.topic}.alerts")

    def members(self):
        group = self.broker.admin.describe_groups([self.group])[self.group]
        return len(group["members"]) if group["group_state"] == "Stable" else None

    def committed(self):
        offsets = self.broker.admin.list_group_offsets(self.group)[self.group]
        return sum(at.offset for where, at in offsets.items() if where.topic == self.topic)

    def wait_until_committed(self):
        wait_for(lambda: self.committed() == len(self.sent), timeout=180)

    def read_all(self, worker):
        """Under `rekey`, that includes what the worker forwards to itself."""
        turn([worker], lambda: self.committed() == len(self.sent), commit=True)
        # It asks for the ends once a second, and so would seem caught up before it has read these.
        session = worker.backend._session
        ends = session.topology.cluster.offsets(session.poller.partitions)
        buffers = session.fetcher.buffers
        turn([worker], lambda: all(buffers[at].fetched >= end for at, end in ends.items()))
        worker.catch_up()

    def alerts(self):
        return self.broker.read(f"{self.topic}.alerts")

    def models(self):
        settings, found = load_settings(self.flags), {}
        with closing(StoredGroup(settings)) as group:
            for pages in group.pages().values():
                own = json.loads(models(Shards(load_policy(settings)).open(0, pages)))
                assert not own.keys() & found.keys()
                found |= own
        return found

    def assert_as_if_uninterrupted(self, alerts=None):
        records = list(map(msgspec.json.encode, self.sent))
        wanted_alerts, wanted_models = uninterrupted(records, self.flags["detector"])
        assert by_series(comparable(alerts or self.alerts())) == by_series(wanted_alerts)
        assert self.models() == json.loads(wanted_models)


class Worker:
    """A backend driven by hand, so that a test chooses when it commits."""

    def __init__(self, flags):
        settings = load_settings(flags)
        self.shards = Shards(load_policy(settings))
        self.backend = KafkaBackend(settings, self.shards)
        self.read = self.replayed = 0
        self._output = {}
        self._closed = False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if not self._closed:
            self._closed = True
            self.backend.close()

    @property
    def status(self):
        return self.backend.status()

    def poll(self):
        for shard, batch, replay in self.backend.poll(0.01):
            engine = self.shards.engines[shard]
            outcome = engine.process(batch)
            if replay:
                self.replayed += len(batch)
                continue
            self.read += len(batch)
            output = self._output.setdefault(engine, Output(shard, [], []))
            output.alerts.extend(outcome.alerts)
            output.rejects.extend(outcome.rejects)

    def commit(self, checkpoint=False):
        held, self._output = self._output, {}
        output = [held[engine] for engine in self.shards.engines.values() if engine in held]
        return self.backend.commit(output, checkpoint)

    def catch_up(self):
        turn([self], lambda: self.status.caught_up and not any(self.status.lag.values()))

    def take(self, total):
        turn([self], lambda: self.read >= total)


def turn(workers, until, commit=False):
    deadline = time.monotonic() + 90
    while not until():
        assert time.monotonic() < deadline, [worker.status for worker in workers]
        for worker in workers:
            worker.poll()
            if commit:
                worker.commit()
