"""Pods come and go. Their endings are no news, unless nothing follows them."""

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.core.batch import Batch
from monitor.core.family_names import family_name
from monitor.state.pages import restore_engine, take_pages
from tests.support.detection import START, engine, noise, policy

HOUR = 3600
END = 24 * HOUR


def feed(lives):
    """A reading a minute from each series, between the seconds that it is given."""
    spans = [np.arange(start, min(end, END), 60.0) for start, end in lives.values()]
    names, times = np.repeat(list(lives), list(map(len, spans))), np.concatenate(spans)
    order = np.argsort(times, kind="stable")
    return names[order].tolist(), START + times[order], noise(len(times))


def pods(count, stagger=0, overlap=0, service="api", until=END):
    """Replaced every six hours."""
    random, lives = np.random.default_rng(0), {}
    for generation in range(4):
        for pod in range(count):
            start = generation * 6 * HOUR + pod * stagger
            suffix = "".join(random.choice(list("bcdfghjklmnpqrstvwxz2456789"), 5))
            name = f"cpu{{pod={service}-7d9f8b{generation}-{suffix}}}"
            lives[name] = (start - overlap if generation else 0, min(start + 6 * HOUR, until))
    return lives


def silences(alerts):
    return [(each.series, each.reason or each.status) for each in alerts if each.kind == "silent"]


def watch(lives):
    watcher = engine()
    return watcher, watcher.process(Batch.of(*feed(lives | {"clock": (0, END)}))).alerts


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("cpu{pod=api-7d9f8b6c5-x2k4q}", "cpu{pod=api-bcdfghjkl-zzzzz}"),
        ("cpu{node=ip-10-0-3-17,pod=api-3}", "cpu{node=ip-10-0-9-2,pod=api-41}"),
        ("up{instance=10.0.0.5:9100}", "up{instance=10.2.7.33:9100}"),
        ("worker-abcde.load", "worker-x9k2q.load"),
        ("3f2a9c1e-77b0-4c1d-9e55-0a1b2c3d4e5f", "deadbeef-1234-4abc-8def-abcdef012345"),
    ],
)
def test_generated_parts_of_a_name_make_no_other_family(one, other):
    assert family_name(one) == family_name(other) != one


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("cpu{pod=pay-api-x2k4q}", "cpu{pod=pay-db-x2k4q}"),
        ("cpu{pod=web1-x2k4q}", "cpu{pod=web2-x2k4q}"),
        ("cpu{pod=p1,service=s1}", "cpu{pod=p1,service=s2}"),
        ("cpu{pod=api-1}", "memory{pod=api-1}"),
    ],
)
def test_services_and_metrics_are_families_of_their_own(one, other):
    assert family_name(one) != family_name(other)


@pytest.mark.parametrize("count", [3, 20])
@pytest.mark.parametrize(("stagger", "overlap"), [(0, 0), (120, 180), (0, -300)])
def test_a_rollout_pages_for_nothing_and_old_models_go_soon(count, stagger, overlap):
    watcher, alerts = watch(pods(count, stagger, overlap))
    assert silences(alerts) == []
    watcher.expire(60.0)
    assert len(watcher) == count + 1


def test_a_lone_worker_pages_only_until_its_replacement_is_a_routine():
    workers = {f"worker-{number}": life for number, life in enumerate(pods(1).values())}
    assert sorted(what for _, what in silences(watch(workers)[1])) == 2 * ["expired"] + 2 * [
        "firing"
    ]
    assert silences(watch(pods(1))[1]) == []


def test_a_service_that_stops_pages_beside_one_that_goes_on():
    stopped = pods(20, until=20 * HOUR, service="pay")
    paged = silences(watch(pods(20) | stopped)[1])
    assert sorted(paged) == sorted((name, "firing") for name in list(stopped)[-20:])


def test_a_sensor_that_dies_pages_even_as_others_are_installed():
    fleet = {f"sensor-{number}": (0, END) for number in range(10)}
    fleet |= {f"sensor-{number}": (9 * HOUR, END) for number in range(10, 15)}
    fleet["sensor-3"] = (0, 9 * HOUR)
    assert silences(watch(fleet | pods(20))[1]) == [("sensor-3", "firing")]


@settings(max_examples=10)
@given(st.lists(st.integers(0, 4000), min_size=1, max_size=8).map(sorted))
def test_restarts_change_nothing(cuts):
    lives = pods(2, stagger=3000, service="api-v1") | pods(1, service="api-v2", until=14 * HOUR)
    stream, stored, alerts = feed(lives | {"clock": (0, END)}), {}, []
    for start, stop in zip([0, *cuts], [*cuts, None], strict=True):
        watcher = restore_engine(policy(), stored)
        alerts += watcher.process(Batch.of(*(column[start:stop] for column in stream))).alerts
        stored |= dict(take_pages(watcher))
    whole = engine().process(Batch.of(*stream)).alerts
    assert msgspec.to_builtins(alerts) == msgspec.to_builtins(whole) != []


def test_a_word_of_five_letters_in_a_services_name_is_no_generated_part():
    cache, queue = (f"cpu{{pod=order-{word}-7d9f8b6c5-x2k4q}}" for word in ("cache", "queue"))
    assert family_name(cache) == family_name("cpu{pod=order-cache-58c6d7f4b-mwztb}")
    assert family_name(cache) != family_name(queue)


def test_a_service_may_be_scaled_down_but_not_to_almost_nothing():
    def paged(left):
        lives = pods(20)
        for name in list(lives)[-20 : len(lives) - left]:
            lives[name] = (lives[name][0], 21 * HOUR)
        return len(silences(watch(lives)[1]))

    assert (paged(8), paged(1)) == (0, 4)
