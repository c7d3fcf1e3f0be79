"""Windows give the same alerts however a topic is keyed, shared and split."""

import msgspec
import numpy as np
import pytest

from monitor.config import load_settings
from monitor.config.policy import Policy
from monitor.detect.engine import Engine
from monitor.formats import StreamDecoder
from tests.contract.driver import START, comparable
from tests.state.kafka.scene import by_series
from tests.state.kafka.test_split import FEED, grow, split

BY_SERVICE = {"window": "1m", "series": ["service", "pod"], "rules": [{"by": ["service"]}]}


def requests(minutes=80):
    """Pods are replaced every ten minutes. The scores of one service shift for five."""
    rng = np.random.default_rng(0)
    return [
        {
            "time": START + second + number / 4,
            "service": service,
            "pod": f"{service}-{second // 600}-{rng.integers(3)}",
            "score": round(rng.normal() + 5 * (service == "api" and 3000 <= second < 3300), 3),
        }
        for second in range(0, 60 * minutes, 3)
        for number, service in enumerate(("api", "web", "jobs"))
    ]


def assert_as_in_one_engine(scene):
    settings = load_settings(scene.flags)
    text = b"\n".join(map(msgspec.json.encode, scene.sent))
    batch = StreamDecoder(settings.reading, "feed.jsonl").feed(text, final=True)
    (engine := Engine(Policy(settings))).adopt(engine.policy)
    wanted = msgspec.json.decode(msgspec.json.encode(engine.process(batch).alerts))
    assert wanted
    assert by_series(comparable(scene.alerts())) == by_series(comparable(wanted))
    assert {name: fit.get("n", 0) for name, fit in scene.models().items()} == {
        name: fit.n for name, fit in engine.export().series.items()
    }


@pytest.mark.parametrize(
    ("key", "partitioning", "shards"),
    [("service", "auto", 3), ("pod", "auto", 1), ("pod", "rekey", 2)],
)
def test_by_is_right_however_the_feed_is_keyed(make_scene, key, partitioning, shards):
    scene = make_scene(3, partitioning=partitioning, rekey_partitions=2, **BY_SERVICE)
    feed = requests()
    for part in (feed[:3100], feed[3100:]):
        scene.send(part, key=lambda value: value[key], partition=None)
        with scene.worker() as worker:
            scene.read_all(worker)
            assert worker.commit(checkpoint=True)
            assert len(worker.shards.engines) == shards
    assert_as_in_one_engine(scene)


@pytest.mark.parametrize(
    ("key", "partitioning", "shards"),
    [("service", "auto", 3), ("pod", "auto", 1), ("pod", "rekey", 2)],
)
def test_a_workloads_count_is_right_however_its_pods_are_keyed(
    make_scene, key, partitioning, shards
):
    settings = {"window": "1m", "series": ["service", "pod"], "stats": ["count", "mean"]}
    scene = make_scene(3, partitioning=partitioning, rekey_partitions=2, **settings)
    feed = [each for at, each in enumerate(requests(60)) if at < 3000 or at % 33 == 0 or at % 3]
    scene.send(feed, key=lambda value: value[key], partition=None)
    with scene.worker() as worker:
        scene.read_all(worker)
        assert worker.commit(checkpoint=True)
        assert len(worker.shards.engines) == shards
    counts = [each for each in scene.alerts() if each["series"].endswith(".count")]
    assert [each["series"] for each in counts] == ["{pod=api*,service=api}.score.count"]


def test_open_windows_go_through_a_merge_and_a_split(make_scene):
    scene = make_scene(3, window="2m")
    grow(scene)
    assert "over 5 partitions" in split(scene)
    scene.send(FEED[1800:])
    assert scene.run().held == 5
    assert_as_in_one_engine(scene)


@pytest.mark.parametrize("key", ["pod", "user_id"])
def test_requests_are_not_named_by_a_key_that_says_who_made_or_served_them(make_scene, key):
    scene = make_scene(3, window="1m", stats=["count"])
    feed = [
        {"time": START + at, "pod": f"a-{at % 4}", "user_id": at % 23, "score": at % 7 / 10}
        for at in range(600)
    ]
    scene.send(feed, key=lambda value: str(value[key]), partition=None)
    scene.run()
    assert list(scene.models()) == ["score.count"]
