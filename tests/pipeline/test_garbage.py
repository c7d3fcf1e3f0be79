import weakref

from monitor.delivery.dispatcher import Dispatcher
from monitor.delivery.staleness import InputClock
from monitor.pipeline import garbage
from monitor.pipeline.loop import Pipeline
from monitor.state.backend import Polled, Shards, Status
from tests.support.detection import batch, noise, policy


class Scripted:
    """A backend whose polls are the steps of a generator, a second apart."""

    endless, is_saving, history = True, False, None

    def __init__(self, script, monkeypatch):
        self.shards, self.now = Shards(policy()), 0
        self.dispatcher = Dispatcher(None, {}, InputClock(), 0)
        self._steps = script(self.shards)
        monkeypatch.setattr(garbage, "monotonic", lambda: self.now)

    def poll(self, timeout):
        self.now += 1
        self._polled = next(self._steps, None)
        return self._polled or []

    def commit(self, output, checkpoint):
        return True

    def status(self):
        return Status(finished=self._polled is None)

    def close(self):
        pass


def test_the_models_of_a_shard_that_was_dropped_are_freed(monkeypatch):
    def script(shards):
        models = weakref.ref(shards.open(0, {})._catalog)
        for minute in range(20):
            yield [Polled(0, batch(noise(1), first=minute))]
        shards.drop(0)
        yield from [[]] * 20
        assert models() is None

    Pipeline(Scripted(script, monkeypatch)).run()


def test_garbage_is_collected_while_there_is_no_input(monkeypatch):
    def script(shards):
        def cycle():
            pass

        cycle.itself, watched = cycle, weakref.ref(cycle)
        del cycle
        yield from [[]] * 10
        assert watched() is None

    Pipeline(Scripted(script, monkeypatch)).run()
