"""Conditions give the same alerts however a topic is keyed, shared and split."""

import json

import pytest

from tests.state.kafka.test_split import split
from tests.state.kafka.test_windows import assert_as_in_one_engine
from tests.support.pumps import pump, readings

MINUTES, FAULT = 700, range(600, 620)
IGNORED = {"match": "*running*", "ignore": True}


def feed(is_shared=False, on_change=False):
    """A message for each reading. With `is_shared`, the pumps run when their line does."""
    pumps = {f"p{at}": pump(0 if is_shared else at, MINUTES, FAULT) for at in range(3)}
    rows = readings(pumps, ("running", "flow", "pressure"), on_change)
    for time, device, sensor, value in rows:
        is_line = is_shared and sensor == "running"
        if not is_line or device == "p0":
            device = "line" if is_line else device
            yield {"time": time, "series": f"{device}.{sensor}", "device": device, "value": value}


def make(make_scene, state="running", partitions=3, **flags):
    rules = [IGNORED, {"when": {state: 1}, "settle": "3m"}]
    return make_scene(partitions, **{"series": ["series"], "rules": rules} | flags)


def send(scene, values, key):
    keys = ["line", "p0", "p1", "p2", "running", "flow", "pressure"]

    def partition(value):
        return keys.index(key(value)) % scene.partitions

    scene.send(values, key=key, partition=partition)


def by_device(value):
    return value["device"]


def by_sensor(value):
    return value["series"].partition(".")[2]


def run(scene):
    with scene.worker() as worker:
        scene.read_all(worker)
        assert worker.commit(checkpoint=True)
        return len(worker.shards.engines)


@pytest.mark.parametrize(
    ("state", "key", "partitioning", "shards"),
    [
        ("running", by_device, "auto", 3),
        ("running", by_sensor, "auto", 1),
        ("running", by_sensor, "keyed", 1),
        ("line.running", by_device, "auto", 1),
        ("line.running", by_device, "keyed", 1),
        ("line.running", by_device, "rekey", 4),
    ],
)
def test_a_state_reaches_the_series_that_need_it(make_scene, state, key, partitioning, shards):
    scene = make(make_scene, state, partitioning=partitioning, rekey_partitions=4)
    send(scene, list(feed(is_shared=state != "running")), key)
    assert run(scene) == shards
    assert_as_in_one_engine(scene)


def test_a_state_reaches_series_that_are_merged_under_rekey(make_scene):
    rules = [IGNORED, {"match": "*flow*", "when": {"running": 1}, "window": "5m", "by": []}]
    scene = make_scene(3, series=["device"], rules=rules, partitioning="rekey", rekey_partitions=4)
    values = [{"time": v["time"], "device": v["device"], by_sensor(v): v["value"]} for v in feed()]
    send(scene, values, by_device)
    run(scene)
    assert_as_in_one_engine(scene)


@pytest.mark.parametrize("state", ["running", "line.running"])
def test_a_split_keeps_states_with_their_series_or_is_refused(make_scene, state):
    scene = make(make_scene, state, partitions=1)
    values = list(feed(is_shared=state != "running", on_change=True))
    send(scene, values[:1000], by_device)
    run(scene)
    scene.broker.admin.create_partitions({scene.topic: 3})
    scene.broker.disconnect()
    scene.partitions = 3
    send(scene, values[1000:3000], by_device)
    run(scene)
    (config := scene.folder / "split.yaml").write_text(json.dumps(scene.flags))
    if state == "running":
        assert "over 3 partitions" in split(scene, 0, "-c", config)
    else:
        assert "needs 'line.running'" in split(scene, 1, "-c", config)
    send(scene, values[3000:], by_device)
    assert run(scene) == (3 if state == "running" else 1)
    assert_as_in_one_engine(scene)
