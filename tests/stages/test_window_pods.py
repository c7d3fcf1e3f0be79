"""Windows of series that keep their pod's name."""

import json

import numpy as np
import pytest

from monitor.core.alert import event_time
from monitor.detect.journal import part_of
from monitor.state.pages import restore_engine, take_pages
from tests.stages.windowing import decoded, table
from tests.support.detection import START, engine, policy

HOUR = 3600
NAMINGS = {"lone": {"series": ["pod"]}, "labelled": {"series": ["service", "pod"]}}


def lines(times, pods, field="latency"):
    """A Deployment that is rolled out every five hours."""
    values = np.random.default_rng(0).normal(5, 1, len(times)).round(3)
    return "\n".join(
        json.dumps(
            {
                "time": START + time,
                "pod": f"api-7d9f{time // (5 * HOUR):.0f}-x2k4{pod}",
                field: value,
            }
            | {"service": "api"}
        )
        for time, pod, value in zip(times.tolist(), pods.tolist(), values.tolist(), strict=True)
    )


def requests(kept=1.0, pods_later=4, hours=19):
    """From the 17th hour on, a share of the traffic is kept, and so many pods serve it."""
    random = np.random.default_rng(1)
    times = np.sort(random.uniform(0, hours * HOUR, hours * HOUR))
    times = times[(times < 17 * HOUR) | (random.random(len(times)) < kept)]
    return lines(times, random.integers(np.where(times < 17 * HOUR, 4, pods_later)))


def paged(text, **settings):
    monitor = engine(detector="auto", window="5m", **settings)
    outcome = monitor.process(decoded(monitor, text))
    assert not outcome.rejects
    firing = (each for each in outcome.alerts if each.status == "firing")
    return [(each.series, event_time(each) - START) for each in firing]


@pytest.mark.parametrize("naming", NAMINGS)
@pytest.mark.parametrize("pods_later", [4, 9])
def test_rollouts_and_more_pods_are_no_news(naming, pods_later):
    assert paged(requests(pods_later=pods_later), **NAMINGS[naming]) == []


def test_a_pod_is_known_by_its_generated_name_in_any_field():
    assert paged(requests().replace('"pod"', '"host"'), series=["host"]) == []


@pytest.mark.parametrize(
    ("naming", "name"), [("lone", "api*"), ("labelled", "{pod=api*,service=api}")]
)
def test_traffic_that_thins_pages_once_for_the_workload(naming, name):
    found = paged(requests(kept=0.1), **NAMINGS[naming])
    assert found == [(f"{name}.latency.count", 17 * HOUR + 300)]


@pytest.mark.parametrize("window", ["30s", "1m", "2m", "5m"])
@pytest.mark.parametrize("step", [15, 30, 120])
def test_samples_on_a_schedule_are_not_traffic(window, step):
    monitor = engine(window=window, series=["pod"])
    text = lines(np.repeat(step * np.arange(120), 4), np.tile(np.arange(4), 120))
    assert len(table(monitor.process(decoded(monitor, text)))) == 4 * 6
    assert [len(own) for own in monitor.stages.claims()] == [4]


def test_batches_and_restarts_do_not_change_a_workloads_count():
    settings, pages, outcomes = {"window": "5m", "series": ["pod"]}, {}, []
    whole = decoded(monitor := engine(**settings), requests(hours=6))
    for start in range(0, len(whole), 2500):
        outcomes.append(monitor.process(part_of(whole, start, start + 2500)))
        pages |= dict(take_pages(monitor))
        (monitor := restore_engine(policy(**settings), pages)).adopt(monitor.policy)
    found = table(*outcomes)
    assert found == table(engine(**settings).process(whole))
    counts = np.bincount(((whole.time - START) // 300).astype(int))
    assert [count for _, count in found["api*.latency.count"]][1:] == counts[1:-1].tolist()


@pytest.mark.parametrize("field", ["latency", "hits_total"])
def test_a_pod_that_expired_starts_afresh_within_a_batch_too(field):
    times = np.sort(np.random.default_rng(2).uniform(0, 3 * HOUR, 2000))
    rows = (
        json.dumps({"time": START + time, "pod": pod, field: at**2})
        for at, time in enumerate(times.tolist())
        for pod in ("api-1", "web-1")
        if pod == "web-1" or not HOUR < time < 2 * HOUR
    )
    settings = {"window": "1m", "series": ["pod"], "expire_after": "30m"}
    whole = decoded(monitor := engine(**settings), "\n".join(rows))
    parts = [monitor.process(part_of(whole, at, at + 50)) for at in range(0, len(whole), 50)]
    assert table(*parts) == table(engine(**settings).process(whole))
