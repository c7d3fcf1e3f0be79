import json
import threading

import pytest

from monitor.config import load_settings
from monitor.core.errors import PermanentError, RetryableError
from monitor.delivery import dispatcher as dispatcher_module
from monitor.delivery.dispatcher import Dispatcher
from monitor.delivery.outbox import Message, successor, targets
from monitor.delivery.sinks.base import Sink
from monitor.delivery.staleness import InputClock
from monitor.sources.base import Progress
from monitor.state.sqlite.database import Database
from tests.support.command import monitor, wait_for
from tests.support.services import Receiver


class Recorder(Sink):
    name, batch_size = "the recorder", 100

    def __init__(self, *failures):
        self.failures, self.batches = list(failures), []

    @property
    def got(self):
        return [message.key for batch in self.batches for message in batch]

    def send(self, messages):
        failure = self.failures.pop(0) if self.failures else None
        self.batches.append(messages[: getattr(failure, "handled", None)])
        if failure:
            raise failure


@pytest.fixture
def outbox(monkeypatch):
    monkeypatch.setattr("monitor.clients.backoff.FIRST", 0.001)
    monkeypatch.setattr(dispatcher_module, "LAST_TRIES", 0.05)
    store = Database(None)
    yield store
    store.close()


def dispatching(outbox, sinks):
    return Dispatcher(outbox, sinks, InputClock(), 120)


def problems(dispatcher):
    return [target.problem for target in dispatcher.status() if target.problem]


def post(outbox, keys, route="alerts"):
    outbox.commit({route: [Message(key, b"{}") for key in keys]}, Progress(), None)


def test_a_retry_goes_on_after_the_messages_that_arrived(outbox):
    post(outbox, "abcde")
    sink = Recorder(RetryableError("busy", handled=2), RetryableError("down"))
    dispatcher = dispatching(outbox, {"alerts": sink})
    wait_for(lambda: not outbox.waiting("alerts"))
    dispatcher.close()
    assert (sink.got, problems(dispatcher)) == (list("abcde"), [])


def test_a_refused_message_costs_only_itself(outbox):
    post(outbox, "abc")
    sink = Recorder(PermanentError("too large", handled=1))
    dispatcher = dispatching(outbox, {"alerts": sink})
    dispatcher.close()
    assert (sink.got, dispatcher.status()[0].refused) == (["a", "c"], 1)


def test_a_target_that_is_down_holds_up_no_other_and_keeps_its_messages(outbox):
    post(outbox, "ab")
    post(outbox, "xy", "rejects")
    down, up = Recorder(*[RetryableError("down")] * 10_000), Recorder()
    dispatcher = dispatching(outbox, {"alerts": down, "rejects": up})
    wait_for(lambda: up.got == ["x", "y"] and problems(dispatcher))
    dispatcher.close()
    assert problems(dispatcher) == ["cannot deliver to the recorder: down"]
    assert outbox.waiting("alerts") == 2


def test_an_outbox_that_cannot_forget_causes_no_repeats(outbox, monkeypatch):
    acknowledge, has_room = outbox.acknowledge, threading.Event()

    def on_a_full_disk(route, count):
        if not has_room.is_set():
            raise RetryableError("disk full")
        acknowledge(route, count)

    monkeypatch.setattr(outbox, "acknowledge", on_a_full_disk)
    post(outbox, "ab")
    dispatcher = dispatching(outbox, {"alerts": (sink := Recorder())})
    wait_for(lambda: problems(dispatcher))
    has_room.set()
    dispatcher.close()
    assert (sink.got, outbox.waiting("alerts")) == (["a", "b"], 0)


def test_a_target_that_blocks_without_failing_is_a_problem(outbox, monkeypatch):
    monkeypatch.setattr(dispatcher_module, "STUCK_AFTER", 0.01)
    sink, is_read = Recorder(), threading.Event()
    sink.send = lambda messages: is_read.wait()
    post(outbox, "a")
    dispatcher = dispatching(outbox, {"alerts": sink})
    assert "for the recorder to take them" in wait_for(lambda: problems(dispatcher))[0]
    is_read.set()
    dispatcher.close()
    assert problems(dispatcher) == []


def test_any_other_error_reaches_the_pipeline(outbox):
    post(outbox, "a")
    with pytest.raises(BrokenPipeError):
        dispatching(outbox, {"alerts": Recorder(BrokenPipeError())}).close()


def test_several_targets_and_webhooks_each_get_every_alert(tmp_path, receiver):
    (data := tmp_path / "data.csv").write_text("value\n" + "1\n2\n" * 50 + "99\n")
    with Receiver() as other:
        config = {
            "alerts": [str(tmp_path / "a"), str(tmp_path / "b"), "-"],
            "webhook": [receiver.url, {"url": other.url, "headers": {"X-Token": "own"}}],
            "webhook_headers": {"X-Token": "usual"},
        }
        (tmp_path / "config.yaml").write_text(json.dumps(config))
        result = monitor("run", data, "-c", tmp_path / "config.yaml")
    assert len(result.lines) == 1
    assert (tmp_path / "a").read_text() == (tmp_path / "b").read_text() == result.out
    assert receiver.bodies == other.bodies == result.lines
    assert [each.requests[0].headers["X-Token"] for each in (receiver, other)] == ["usual", "own"]


@pytest.mark.parametrize(
    ("before", "after", "heirs"),
    [
        ("a", "b", "b"),
        ("a", "b a", "a"),
        ("a b", "b a", "a b"),
        ("a b", "b", "- b"),
        ("a b", "c a", "a c"),
        ("a b", "c d", "c d"),
        ("ann:1@a b", "c b ann:2@a", "ann:2@a b"),
        ("ann@a bob@a", "ann@a bob@a", "ann@a bob@a"),
        ("a", "", "-"),
    ],
)
def test_waiting_messages_stay_with_their_target_or_go_to_its_replacement(before, after, heirs):
    def hooks(hosts):
        settings = load_settings({"webhook": [f"http://{host}" for host in hosts.split()]})
        return {queue: to[7:] for queue, to in targets(settings).items() if to != "-"}

    now = hooks(after)
    assert [now.get(successor(queue, list(now)), "-") for queue in hooks(before)] == heirs.split()
