import pytest

from monitor.pipeline import timers
from tests.support.detection import batch, engine, noise


class Feed:
    """One series a second, and a wall clock that the test moves."""

    def __init__(self, monkeypatch):
        self.now, self.sent, self.engine = 0.0, 0, engine()
        monkeypatch.setattr(timers, "monotonic", lambda: self.now)
        self.timers = timers.Timers(self.engine)

    def deliver(self, count):
        readings = batch(noise(count), every=1, first=self.sent)
        self.sent += count
        self.timers.heard(readings)
        return self.engine.process(readings).alerts

    def run(self, seconds):
        for _ in range(seconds):
            self.deliver(1)
            self.wait(1)

    def wait(self, seconds, caught_up=True, step=1):
        alerts = []
        for _ in range(0, seconds, step):
            self.now += step
            alerts += self.timers.turn(caught_up)
        return [alert.kind for alert in alerts]


@pytest.fixture
def feed(monkeypatch):
    started = Feed(monkeypatch)
    started.deliver(100)
    return started


def test_a_feed_that_stops_is_silent_after_a_minute(feed):
    assert feed.wait(55) == []
    assert feed.wait(15) == ["silent"]
    assert [alert.status for alert in feed.deliver(1)] == ["resolved"]


def test_nothing_is_silent_while_we_lag_or_are_stalled(feed):
    assert feed.wait(1000, caught_up=False) == []
    assert feed.wait(1000, step=500) == []


def test_a_feed_that_delivers_in_bursts_is_silent_only_when_one_is_overdue(feed):
    feed.wait(600)
    for _ in range(3):
        feed.deliver(600)
        assert feed.wait(600) == []
    assert feed.wait(700) == ["silent"]


@pytest.mark.parametrize("buffered", [1, 3600])
def test_an_outage_does_not_delay_the_page_for_the_next(feed, buffered):
    feed.run(200)
    assert feed.wait(3600) == ["silent"]
    feed.sent += 3600 - buffered
    feed.deliver(buffered)
    feed.run(40)
    assert feed.wait(70) == ["silent"]


@pytest.mark.parametrize("live", [True, False], ids=["a short job", "a shift's file"])
def test_a_pause_that_recurs_is_usual_though_it_leaves_a_gap(feed, live):
    pages = []
    for _ in range(4):
        pages.append(feed.wait(8000))
        feed.sent += 8000 if live else 5000
        feed.run(45) if live else feed.deliver(3000)
    assert pages == [["silent"], [], [], []]
