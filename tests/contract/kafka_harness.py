from contextlib import closing, contextmanager

from monitor.config import load_settings
from monitor.state.kafka.commands import send
from monitor.state.kafka.stored import StoredGroup
from monitor.state.kafka.transactions import Transactions
from tests.contract.harness import overwriting
from tests.contract.local_harness import LocalHarness


class KafkaHarness:
    commit_method = "monitor.state.kafka.backend:KafkaBackend.commit"
    inside_commit = "monitor.state.kafka.transactions:Writer._stage"
    delivered = "monitor.state.kafka.transactions:Writer.commit"

    def __init__(self, broker):
        self.broker, self.topic = broker, broker.create()
        self.flags = {
            "input": broker.url(self.topic),
            "group": self.topic,
            "rejects": broker.url(f"{self.topic}.rejects"),
            "kafka": broker.short_sessions(),
        }
        self.where = (self.flags["input"], "--group", self.topic)

    def append(self, records):
        self.broker.produce(self.topic, records)

    def alerts(self):
        return self.broker.read(f"{self.topic}.alerts")

    def rejects(self):
        return self.broker.read(f"{self.topic}.rejects")

    def pages(self):
        with closing(StoredGroup(load_settings(self.flags))) as group:
            return group.pages()[0]

    def overwrite_pages(self, pages):
        with closing(StoredGroup(load_settings(self.flags))) as group:
            checkpoints, stored = overwriting(group.pages()[0], pages), group._stored[0]
            records = stored.maker.step(checkpoints.whole())
            records += stored.maker.progress(stored.places, checkpoints.pages, stored.journal)
            send(group._cluster, records)

    def stored(self):
        state = self.broker.messages(f"{self.topic}.{self.topic}.state", "read_uncommitted")
        return state, self.broker.admin.list_group_offsets(self.topic)

    @contextmanager
    def storage_failing(self, backend):
        """The broker fences the worker's producer, as when another has taken over."""
        Transactions(backend._cluster, backend._state_topic, backend._worker)
        yield


class KafkaToFileHarness(KafkaHarness):
    """A topic in the transaction cannot be down on its own, as a file can."""

    def __init__(self, broker, folder):
        super().__init__(broker)
        files = LocalHarness(folder)
        self.flags["alerts"] = files.flags["alerts"]
        self.alerts, self.target_down = files.alerts, files.target_down


@contextmanager
def make_harness(request, tmp_path):
    broker = request.getfixturevalue("broker")
    needs_file = "target_that_is_down" in request.node.name
    yield KafkaToFileHarness(broker, tmp_path) if needs_file else KafkaHarness(broker)
