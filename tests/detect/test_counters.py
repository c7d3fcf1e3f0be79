"""A series that is named as a counter is judged by its rate, if it behaves as one."""

import numpy as np
import polars as pl
import pytest

from tests.support.command import monitor
from tests.support.detection import START, batch, engine, fired, noise


def counter(reset_at=(), count=3000, slow=slice(0)):
    rises = np.random.default_rng(0).poisson(600, count).astype(float)
    rises[slow] /= 4
    return np.concatenate([part.cumsum() for part in np.split(rises, reset_at)])


@pytest.mark.parametrize("detector", ["auto", "normal"])
@pytest.mark.parametrize("name", ["requests_total", "requests_total{pod=a}", "api.bytes_total"])
@pytest.mark.parametrize("resets", [(), (5,), (40, 900, 1500)])
def test_resets_are_no_news_and_a_fall_in_the_rate_is(detector, name, resets):
    outcome = engine(detector=detector).process(
        batch(counter(resets, slow=slice(2500, 2600)), name)
    )
    assert fired(outcome) == [2500]
    assert outcome.alerts[0].expected == pytest.approx(10, rel=0.1)


def test_a_price_called_total_is_judged_by_its_value():
    values = noise(1000)
    values[800] = 90
    named = engine(detector="auto").process(batch(values, "order_total"))
    plain = engine(detector="auto").process(batch(values, "price"))
    np.testing.assert_equal(named.rows["score"], plain.rows["score"])
    assert fired(named) == [800]


@pytest.mark.parametrize("setting", [{"counter": False}, {"max": 1e12}])
def test_a_setting_in_the_values_units_keeps_the_value(setting):
    values = counter()
    np.testing.assert_equal(
        engine(**setting).process(batch(values, "n_total")).rows["value"], values
    )


@pytest.mark.parametrize("detector", ["auto", "normal"])
def test_a_fit_holds_the_rate_and_needs_no_warm_up(tmp_path, detector):
    values, model = counter(count=60, slow=slice(55, 60)), tmp_path / "model.json"
    table = pl.DataFrame({"time": START + 60 * np.arange(60), "requests_total": values})
    table[:50].write_csv(tmp_path / "old.csv")
    table[50:].write_csv(tmp_path / "new.csv")
    assert (
        "outlier"
        not in monitor("fit", tmp_path / "old.csv", "--detector", detector, "-o", model).err
    )
    firing = monitor("run", tmp_path / "new.csv", "--model", model).lines[0]
    assert firing["value"] == pytest.approx(2.5, rel=0.2)
    assert firing["expected"] == pytest.approx(10, rel=0.1)


@pytest.mark.parametrize("name", ["replica_count", "weight_sum"])
@pytest.mark.parametrize("before", [[8, 8], [8, 9]])
def test_a_gauge_with_a_counters_name_pages_when_it_falls_to_zero(name, before):
    values = np.repeat([*before, 0, before[1]], [500, 2000, 100, 100])
    outcome = engine(detector="auto").process(batch(values, name))
    assert fired(outcome)[-1] == 2500


def test_a_rates_summary_gives_its_unit():
    outcome = engine().process(batch(counter(slow=slice(2500, 2600)), "latency_count"))
    assert " a second, low since" in outcome.alerts[0].summary
