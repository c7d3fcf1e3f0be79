import pytest

from tests.contract.driver import SERIES, Run, feed, minutes
from tests.contract.live import Live, Plant
from tests.contract.local_harness import LocalHarness
from tests.support.command import monitor

RECORDS = feed(1000)


@pytest.fixture
def harness(tmp_path):
    return LocalHarness(tmp_path)


@pytest.fixture
def live(harness):
    """A running monitor that has just alerted on the pump, and has not checkpointed since."""
    run = Run(harness.flags)
    for records in (minutes(RECORDS, 0, 800), minutes(RECORDS, 800, 851)):
        harness.append(records)
        run.take(len(records))
        run.commit()
    return run


@pytest.fixture
def crashed(live):
    live.backend.close()


def test_show_explains_the_last_reading_beside_a_running_monitor(harness, live):
    with live:
        alerted = monitor("state", "show", harness.state, "pump-é").out
        (quiet,) = monitor("state", "show", "fan", "--state", harness.state, "--json").lines
    assert "so it alerted" in alerted
    assert harness.alerts()[0]["id"] in alerted
    assert (quiet["readings"], quiet["incidents"]) == (851, [])
    assert "not above the threshold" in quiet["why"]


def test_list(harness, crashed):
    _, *rows = monitor("state", "list", harness.state).out.splitlines()
    assert [row.split()[0] for row in rows] == sorted(SERIES)
    assert [row.endswith("anomaly") for row in rows] == [False, True, False]
    matched = monitor("state", "list", harness.state, "--match", "v*", "--json").lines
    assert [each["series"] for each in matched] == ["valve"]


def test_an_export_alerts_without_warming_up(harness, crashed, tmp_path):
    model, data = tmp_path / "model.json", tmp_path / "new.csv"
    monitor("state", "export", harness.state, "-o", model)
    data.write_text("series,value\nfan,50\nfan,70\n")
    assert [alert["value"] for alert in monitor("run", data, "--model", model).lines] == [70]


def test_reset_ends_the_incident_and_leaves_the_rest_alone(harness, crashed):
    monitor("state", "reset", harness.state, "pump-é")
    assert len(monitor("state", "list", harness.state, "--json").lines) == 2
    with Live(harness) as run:
        run.feed(minutes(RECORDS, 851, 860))
        assert [run.engine.explain(name)["readings"] for name in SERIES] == [9, 860, 860]
    firing, resolved = harness.alerts()
    assert (resolved["id"], resolved["status"]) == (firing["id"], "resolved")


@pytest.mark.parametrize("is_running", [True, False])
def test_reset_takes_the_name_of_a_windowed_series(harness, is_running):
    plant, flags = Plant("pump", "pump.b"), {"window": "10m", "stats": ["mean", "p50", "drift"]}

    def feed_all(run, records):
        harness.append(records)
        run.until(lambda: run.engine.explain("pump.b.mean")["readings"] == plant.minute // 10)

    def reset():
        assert "open incident" in monitor("state", "reset", harness.state, "pump").err
        assert len(monitor("state", "list", harness.state, "--json").lines) == 3

    with Live(harness, **flags) as run:
        harness.append(plant(25))
        run.until(lambda: run.engine.find("pump.b.mean") is not None)
        feed_all(run, plant(2000) + plant(50, pump=30))
        run.until(harness.alerts)
        assert len(monitor("state", "show", harness.state, "pump", "--json").lines) == 3
        if is_running:
            reset()
            run.until(lambda: not run.engine.stages.holds("pump"))
    if not is_running:
        reset()
    with Live(harness, **flags) as run:
        feed_all(run, plant(1000, pump=30))
        assert run.engine.explain("pump.mean")["readings"] == 100
        assert run.engine.export().series["pump.drift"].reference.cuts[0] > 70
    assert [each.get("reason") for each in harness.alerts()] == [None, "expired"]


def test_a_reset_of_one_statistic_says_whether_the_shared_incident_ends(harness):
    plant = Plant("pump")
    with Live(harness, window="10m", stats=["mean", "p50"]) as run:
        harness.append(plant(2025) + plant(50, pump=30))
        run.until(harness.alerts)
        for name, is_last in (("pump.mean", False), ("pump.p50", True)):
            assert ("is resolved" in monitor("state", "reset", harness.state, name).err) == is_last
            run.until(lambda name=name: run.engine.find(name) is None)
            assert bool(run.engine.open_alerts()) != is_last


def test_the_state_is_found_by_its_input_or_its_config(harness, tmp_path):
    del harness.flags["state"]
    harness.append(RECORDS[:9])
    with Run(harness.flags) as run:
        run.finish()
    config = tmp_path / "monitor.yaml"
    config.write_text(f"input: {harness.input}\n")
    assert len(monitor("state", "list", harness.input, "--json").lines) == 3
    assert len(monitor("state", "list", "-c", config, "--json").lines) == 3


def test_mistakes_are_named(harness, crashed, tmp_path):
    assert "did you mean 'valve'" in monitor("state", "show", harness.state, "vlave", status=1).err
    assert "has no state" in monitor("state", "reset", tmp_path / "typo", "fan", status=1).err
    assert not (tmp_path / "typo").exists()
    assert "name a state folder" in monitor("state", "list", status=2).err
