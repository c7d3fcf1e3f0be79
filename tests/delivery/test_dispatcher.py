import threading

import pytest

from monitor.delivery import dispatcher as dispatcher_module
from monitor.delivery.base import Message, PermanentError, RetryableError
from monitor.delivery.dispatcher import Dispatcher
from monitor.sources.files.records import Progress
from monitor.state.sqlite.database import Store
from tests.support.command import wait_for


class Recorder:
    name, batch_size = "the recorder", 100

    def __init__(self, *failures, pages=False):
        self.pages, self.failures, self.batches = pages, list(failures), []

    @property
    def got(self):
        return [message.key for batch in self.batches for message in batch]

    def send(self, messages):
        failure = self.failures.pop(0) if self.failures else None
        self.batches.append(messages[: getattr(failure, "handled", None)])
        if failure:
            raise failure

    def close(self):
        pass


@pytest.fixture
def outbox(monkeypatch):
    monkeypatch.setattr(dispatcher_module, "FIRST_BACKOFF", 0.001)
    monkeypatch.setattr(dispatcher_module, "LAST_TRIES", 0.05)
    store = Store(None)
    yield store
    store.close()


def post(outbox, keys, route="alerts"):
    outbox.commit({route: [Message(key, b"{}") for key in keys]}, Progress(), None)


def test_a_retry_goes_on_after_the_messages_that_arrived(outbox):
    post(outbox, "abcde")
    sink = Recorder(RetryableError("busy", handled=2), RetryableError("down"))
    dispatcher = Dispatcher(outbox, {"alerts": sink})
    wait_for(lambda: not outbox.waiting["alerts"])
    dispatcher.close()
    assert (sink.got, dispatcher.problems) == (list("abcde"), [])


def test_a_refused_message_costs_only_itself(outbox):
    post(outbox, "abc")
    sink = Recorder(PermanentError("too large", handled=1))
    dispatcher = Dispatcher(outbox, {"alerts": sink})
    dispatcher.close()
    assert (sink.got, dispatcher.refused) == (["a", "c"], 1)


def test_a_target_that_is_down_holds_up_no_other_and_keeps_its_messages(outbox):
    post(outbox, "ab")
    post(outbox, "xy", "rejects")
    down, up = Recorder(*[RetryableError("down")] * 10_000), Recorder()
    dispatcher = Dispatcher(outbox, {"alerts": down, "rejects": up})
    wait_for(lambda: up.got == ["x", "y"] and dispatcher.problems)
    dispatcher.close()
    assert dispatcher.problems == ["cannot deliver to the recorder: down"]
    assert outbox.waiting["alerts"] == 2


def test_an_outbox_that_cannot_forget_causes_no_repeats(outbox, monkeypatch):
    acknowledge, has_room = outbox.acknowledge, threading.Event()

    def on_a_full_disk(route, count):
        if not has_room.is_set():
            raise RetryableError("disk full")
        acknowledge(route, count)

    monkeypatch.setattr(outbox, "acknowledge", on_a_full_disk)
    post(outbox, "ab")
    dispatcher = Dispatcher(outbox, {"alerts": (sink := Recorder())})
    wait_for(lambda: dispatcher.problems)
    has_room.set()
    dispatcher.close()
    assert (sink.got, outbox.waiting["alerts"]) == (["a", "b"], 0)


def test_a_target_that_blocks_without_failing_is_a_problem(outbox, monkeypatch):
    monkeypatch.setattr(dispatcher_module, "STUCK_AFTER", 0.01)
    sink, is_read = Recorder(), threading.Event()
    sink.send = lambda messages: is_read.wait()
    post(outbox, "a")
    dispatcher = Dispatcher(outbox, {"alerts": sink})
    assert "for the recorder to take them" in wait_for(lambda: dispatcher.problems)[0]
    is_read.set()
    dispatcher.close()
    assert dispatcher.problems == []


def test_any_other_error_reaches_the_pipeline(outbox):
    post(outbox, "a")
    with pytest.raises(BrokenPipeError):
        Dispatcher(outbox, {"alerts": Recorder(BrokenPipeError())}).close()


def test_pages_are_held_until_the_input_is_caught_up(outbox):
    pager, plain = Recorder(pages=True), Recorder()
    dispatcher = Dispatcher(outbox, {"webhook": pager, "alerts": plain})
    for key in "ab":
        post(outbox, key, "webhook")
        post(outbox, key)
        dispatcher.wake()
        wait_for(lambda key=key: key in plain.got)
    assert pager.got == []
    dispatcher.set_caught_up(True)
    wait_for(lambda: not outbox.waiting["webhook"])
    dispatcher.close()
    assert pager.batches == [[Message("a", b"{}"), Message("b", b"{}")]]


def test_pages_raised_while_keeping_pace_are_marked_live(outbox):
    dispatcher = Dispatcher(outbox, {"webhook": (pager := Recorder(pages=True))})

    def page_is_live():
        post(outbox, "a", "webhook")
        dispatcher.set_caught_up(True)
        dispatcher.wake()
        wait_for(lambda: not outbox.waiting["webhook"])
        return pager.batches[-1][0].live

    wait_for(page_is_live)
    dispatcher.close()


def test_pages_are_not_held_for_ever(outbox):
    post(outbox, "a", "webhook")
    dispatcher = Dispatcher(outbox, {"webhook": (pager := Recorder(pages=True))}, max_hold=0.01)
    wait_for(lambda: pager.got)
    dispatcher.close()
