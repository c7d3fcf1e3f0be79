"""Readings that are held up, and merged series whose pods send in batches."""

from itertools import pairwise

import numpy as np
import pytest

from monitor.core.alert import event_time
from monitor.detect.engine import Engine
from monitor.detect.journal import part_of
from monitor.offline.fit.job import fit_batches
from monitor.offline.fit.moments import READING
from monitor.offline.spool import Spool
from monitor.stages.windows.records import GROUP, REFERENCE
from monitor.state.pages import restore_engine, take_pages
from tests.stages.windowing import readings, table
from tests.support.deliveries import Feed, held_up, play, pods_in_batches
from tests.support.detection import engine, policy
from tests.support.scores import HOUR

SINCE = 6 * HOUR + 100


def requests(since=SINCE, lasting=0, is_lost=False, hours=10):
    random = np.random.default_rng(0)
    times = np.sort(random.uniform(0, hours * HOUR, hours * 1200))
    arrivals = held_up(times, since, lasting)
    kept = (arrivals == times) | (not is_lost)
    return Feed("s", times[kept], random.normal(10, 1, len(times))[kept], arrivals[kept])


def other(hours=10):
    times = np.arange(0, hours * HOUR, 10.0)
    return Feed("other", times, np.ones(len(times)), times)


def played(feed, is_shared, **settings):
    monitor = engine(**{"detector": "auto", "window": "5m"} | settings)
    return monitor, play(monitor, feed, *[other()] * is_shared)[1]


both_clocks = pytest.mark.parametrize("is_shared", [False, True], ids=["wall clock", "others"])


@both_clocks
@pytest.mark.parametrize("since", [SINCE, SINCE + 150])
def test_a_hold_up_of_under_ten_minutes_pages_nobody(is_shared, since):
    assert played(requests(since, 580), is_shared)[1] == []


@both_clocks
def test_traffic_that_stops_pages_within_a_quarter_of_an_hour_and_until_it_is_back(is_shared):
    _, sent = played(requests(lasting=HOUR, is_lost=True), is_shared)
    (fired, alert), (resolved, _) = sent
    assert alert.series == "s.count"
    assert 590 <= fired - SINCE <= (900 if is_shared else 610)
    assert resolved > SINCE + 1.5 * HOUR


@both_clocks
@pytest.mark.parametrize("detector", ["auto", "normal"])
@pytest.mark.parametrize("lasting", [1000, 2 * HOUR])
def test_a_long_hold_up_resolves_as_it_ends_and_is_not_learned(is_shared, detector, lasting):
    settings = {"detector": detector, "stats": ["count", "sum"]}
    monitor, sent = played(requests(lasting=lasting), is_shared, **settings)
    (_, fired), (when, resolved) = sent
    assert (when, resolved.id, resolved.reason) == (SINCE + lasting, fired.id, "recovered")
    assert event_time(resolved) >= event_time(fired)
    wanted = played(requests(), is_shared, **settings)[0].export().series
    found = monitor.export().series
    assert found["s.count"] == wanted["s.count"]
    assert found["s.sum"].std == pytest.approx(wanted["s.sum"].std)


def test_a_window_that_is_given_twice_in_a_row_makes_two_records():
    times = np.arange(600.0)
    steady = Feed("a", times, times, times)
    late = Feed("b", times, times, held_up(times, 150, 91))
    batch = engine(window="60s", stats=["count"]).process(in_arrival_order(steady, late)).batch
    assert [pair for pair in table(engine().detect(batch))["b.count"] if pair[0] == 180] == [
        (180, 30),
        (180, 60),
    ]
    assert batch.record.tolist() == list(range(len(batch)))


def test_a_stop_pages_before_its_series_expires():
    feed = requests(lasting=HOUR, is_lost=True)
    _, sent = played(feed, False, window="1m", expire_after="2m")
    assert sent[0][1].series == "s.count"


def test_a_fit_does_not_learn_a_hold_up():
    def fitted(feed):
        settings = policy(detector="auto", window="5m", stats=["count"]).settings
        with Spool(READING) as values:
            fit = fit_batches(settings, [in_arrival_order(feed, other())], values)
        return fit.model.series["s.count"].state

    assert fitted(requests(lasting=HOUR)) == fitted(requests())


def test_a_limit_on_the_count_resolves_as_a_hold_up_ends():
    rules = [{"match": "s.count", "min": 30}]
    _, sent = played(requests(lasting=1000), True, rules=rules)
    resolved = {(when, each.kind) for when, each in sent if each.status == "resolved"}
    assert resolved == {(SINCE + 1000, "anomaly"), (SINCE + 1000, "limit")}


def test_a_hold_up_that_hid_a_fall_in_traffic_pages_for_it_under_a_new_id():
    feed = requests(lasting=1500)
    kept = (feed.times < SINCE) | (np.arange(len(feed.times)) % 10 == 0)
    _, sent = played(Feed("s", *(column[kept] for column in feed[1:])), True, stats=["count"])
    first, ended, second = (each for _, each in sent)
    assert (ended.id, second.status, second.time) == (first.id, "firing", first.time)
    assert second.id != first.id


def test_one_last_reading_does_not_resolve_a_stop():
    feed = requests(lasting=2 * HOUR, is_lost=True)
    feed.arrivals[feed.times.searchsorted(SINCE) - 1] = SINCE + 1200
    _, sent = played(feed, True)
    assert [when > SINCE + 2 * HOUR for when, _ in sent] == [False, True]


def in_arrival_order(*feeds):
    names = np.concatenate([[feed.name] * len(feed.times) for feed in feeds])
    _, *columns = zip(*feeds, strict=True)
    times, values, arrivals = map(np.concatenate, columns)
    order = np.argsort(arrivals, kind="stable")
    return readings(times[order], values[order], names[order].tolist())


MERGED = {"rules": [{"match": "s", "by": []}]}


@pytest.mark.parametrize("staggered", [False, True])
@pytest.mark.parametrize(
    ("width", "pods", "gap", "every"),
    [(300, 4, 4, 150), (300, 2, 4, 900), (60, 4, 4, 600), (300, 50, 60, 600), (3600, 4, 10, 300)],
)
def test_pods_that_send_in_batches_lose_only_their_first(width, pods, gap, every, staggered):
    feed = pods_in_batches(1, 8 * HOUR, pods, gap, every, staggered)
    monitor = engine(window=f"{width}s", stats=["count", "max"], **MERGED)
    outcome = monitor.process(in_arrival_order(feed, other(8)))
    found, ends = table(outcome), (feed.times // width + 1) * width
    later = [end for end in np.unique(ends).tolist() if every + width < end < 7 * HOUR]
    counts, largest = dict(found["s.count"]), dict(found["s.max"])
    assert [end for end, _ in found["s.count"] if later[0] <= end <= later[-1]] == later
    for end in later:
        assert (counts[end], largest[end]) == (sum(ends == end), feed.values[ends == end].max())
    assert len(outcome.rejects) < pods * every / gap


def delays(feed, **settings):
    """By the end of each window, how much later it was given."""
    batch = engine(window="5m", stats=["count"], **settings).process(in_arrival_order(feed)).batch
    causes = [batch.locate(record)["index"] for record in batch.record.tolist()]
    ends = np.array([end for end, _ in table(engine().detect(batch))["s.count"]])
    return ends, np.sort(feed.arrivals)[causes] - ends


def test_the_wait_ends_after_the_batches_do():
    feed = pods_in_batches(2, 8 * HOUR, 4, 4, 600)
    feed = feed._replace(arrivals=np.where(feed.times < 3 * HOUR, feed.arrivals, feed.times))
    ends, delay = delays(feed, **MERGED)
    assert delay[(ends > HOUR) & (ends < 3 * HOUR)].min() > 600
    assert delay[ends > 5 * HOUR].max() < 100


def test_stragglers_delay_no_window():
    feed = requests()
    feed.arrivals[np.random.default_rng(3).random(len(feed.times)) < 0.01] += 1200
    assert delays(feed, **MERGED)[1].max() < 150


def mixed():
    batched = pods_in_batches(4, 10 * HOUR, 3, 10, 1200)._replace(name="pods")
    stopped = requests(SINCE - 2000, HOUR, is_lost=True)._replace(name="stopped")
    return in_arrival_order(requests(lasting=HOUR), batched, stopped, other())


@pytest.mark.parametrize("detector", ["auto", "normal"])
@pytest.mark.parametrize("move", ["restart", "rebalance"])
def test_batches_restarts_and_rebalances_change_nothing(detector, move):
    whole, settings, pages, outcomes = mixed(), {"window": "5m", "detector": detector}, {}, []
    wanted, monitor = engine(**settings).process(whole), engine(**settings)
    for start, stop in pairwise([*range(0, len(whole), 613), len(whole)]):
        outcomes.append(monitor.process(part_of(whole, start, stop)))
        if move == "restart":
            pages |= dict(take_pages(monitor))
            (monitor := restore_engine(policy(**settings), pages)).adopt(monitor.policy)
        else:
            monitor = Engine.part(monitor, monitor.slots())
    assert table(*outcomes) == table(wanted)
    assert [each for outcome in outcomes for each in outcome.alerts] == wanted.alerts
    assert {each.series for each in wanted.alerts} >= {"s.count", "stopped.count"}
    scores = np.concatenate([outcome.rows["score"] for outcome in outcomes])
    np.testing.assert_array_equal(scores, wanted.rows["score"])


def test_records_that_were_stored_without_their_last_fields_open():
    whole, monitor = in_arrival_order(requests(), other()), engine(window="5m")
    wanted, before = engine(window="5m").process(whole), monitor.process(part_of(whole, 0, 9000))
    stage = monitor.stages._running["windows"]
    page = stage.dump(1)
    for name, dtype, added in (("groups", GROUP, "disorder"), ("references", REFERENCE, "sparse")):
        rows = np.frombuffer(getattr(page.groups, name), np.uint8).reshape(-1, dtype.itemsize)
        setattr(page.groups, name, rows[:, : dtype.fields[added][1]].tobytes())
    stage.load(1, page)
    assert table(before, monitor.process(part_of(whole, 9000))) == table(wanted)
