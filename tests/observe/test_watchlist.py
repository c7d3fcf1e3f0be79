import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from monitor.observe.scan import HISTORY
from monitor.observe.watchlist import CAPACITY, Watchlist
from monitor.state.pages import restore_engine, take_pages
from tests.support.detection import START, batch, engine, noise


def crowd(names, rounds, seed=0):
    times = START + 60.0 * np.repeat(np.arange(rounds), len(names))
    return batch(noise(len(names) * rounds, seed), names * rounds, times=times)


def test_incidents_come_first_among_many_series(observed):
    rig, names = observed(), [f"s{number}" for number in range(1500)]
    rig.feed(crowd(names, 40))
    assert rig.metrics()["series_value"].keys() == set(names[:CAPACITY])

    rig.feed(batch([500, 600], ["s1400", "s999"], first=40))
    metrics = rig.metrics()
    assert len(metrics["series_value"]) == metrics["exported_series"][""] == CAPACITY
    assert (metrics["series_value"]["s1400"], metrics["series_value"]["s999"]) == (500, 600)
    assert metrics["series_high"]["s1400"] < 100
    assert metrics["series"] == {"": 1500}


def test_a_storm_stays_within_the_cap_and_is_counted_in_full(observed):
    rig, names = observed(), [f"s{number}" for number in range(1200)]
    rig.feed(crowd(names, 40))
    rig.feed(batch([500] * 1200, names, times=np.full(1200, START + 2400)))
    metrics = rig.metrics()
    assert len(metrics["series_incident"]) == len(metrics["series_score"]) == CAPACITY
    assert metrics["open_incidents"]["anomaly"] == 1200


def test_a_dropped_shard_vanishes_and_reappears_where_it_is_restored(observed):
    first, second = observed(), observed()
    first.feed(batch([*noise(100), 90], "pump"), shard=0)
    first.feed(batch(noise(100), "valve"), shard=0)
    first.feed(batch(noise(100), "fan"), shard=1)
    second.shards.open(0, dict(take_pages(first.shards.engines[0])))
    first.shards.drop(0)
    first.turn()
    second.turn()
    assert first.metrics()["series_value"].keys() == {"fan"}
    assert first.metrics()["open_incidents"]["anomaly"] == 0
    assert second.metrics()["series_value"] == {"pump": 90, "valve": noise(100)[-1]}
    assert second.metrics()["series_incident"] == {"anomaly,pump": 1}


def test_a_series_in_two_shards_is_exported_once_from_the_fresher(observed):
    rig = observed()
    rig.feed(batch([2.0], first=5), shard=0)
    rig.feed(batch([1.0], first=4), shard=1)
    assert rig.metrics()["series_value"] == {"pump": 2}


def watched(readings):
    detector, watchlist = engine(), Watchlist(2)
    rows = detector.process(readings).rows
    watchlist.record(detector, rows)
    watchlist.refresh([detector])
    return rows, watchlist.history("pump")


def test_the_history_is_the_latest_readings_in_order():
    for every in (60.0, None):
        rows, history = watched(batch(noise(1000), every=every))
        assert history["value"].tolist() == rows["value"][-HISTORY:].tolist()


def test_the_history_of_a_fast_series_keeps_its_spike():
    _, history = watched(batch([*noise(5000), 90, *noise(4999)], every=0.001))
    assert len(history) == 20
    assert history["value"].max() == 90


STEPS = st.tuples(
    st.sampled_from(["read", "spike", "calm", "forget", "restore"]),
    st.integers(0, 5),
    st.booleans(),
)


@given(st.lists(STEPS, max_size=25))
def test_what_is_exported_follows_the_engines(steps):
    watchlist, engines, stored = Watchlist(3), [engine(), engine()], [{}, {}]

    def feed(number, values):
        owner = engines[number % 2]
        watchlist.record(owner, owner.process(batch(values, f"s{number}", every=None)).rows)

    for number in range(6):
        feed(number, noise(40, number))
    for step, number, then_refresh in [*steps, ("read", 0, True)]:
        shard = number % 2
        if step == "restore":
            stored[shard] |= dict(take_pages(engines[shard]))
            engines[shard] = restore_engine(engines[shard].policy, stored[shard])
        elif step != "forget":
            feed(number, {"read": [50.5], "spike": [500.0], "calm": noise(20)}[step])
        elif f"s{number}" in engines[shard].names:
            engines[shard].forget(f"s{number}")
        if not then_refresh:
            continue
        exported = watchlist.refresh(engines)
        troubled = {alert.series for each in engines for alert in each.open_alerts()}
        assert len(exported.incidents) == min(len(troubled), 3)
        assert exported.incidents.keys() <= troubled & set(exported.names)
        for name, value in zip(exported.names, exported.latest["value"], strict=True):
            holder = engines[int(name[1]) % 2]
            assert value == holder.series["raw"][holder.find(name)]
