import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import stats
from scipy.stats import chi2

from monitor.core.batch import Batch
from monitor.core.model import Model, SeriesFit
from tests.support.detection import batch, engine, fired, noise, run, timeline


@given(seed=st.integers(0, 10_000), offset=st.sampled_from([0.0, -40.0, 1e9]))
def test_welford_equals_numpy_and_river(seed, offset):
    # Bounded noise, so that nothing is clipped.
    values = offset + 1 + np.random.default_rng(seed).uniform(-1, 1, 2000)
    values[:16] = offset + np.linspace(0, 2, 16)
    learner, oracle = engine(memory="all"), stats.Var(ddof=0)
    learner.process(batch(values))
    for value in values:
        oracle.update(value)
    fit = learner.export().series["pump"]
    # At 1e9 neighbouring doubles are 1e-7 apart.
    tolerance = 1e-6 if offset > 1e6 else 1e-9
    assert fit.n == len(values)
    for mean, variance in ((values.mean(), values.var()), (oracle.mean.get(), oracle.get())):
        assert fit.mean == pytest.approx(mean, rel=1e-9)
        assert fit.std**2 == pytest.approx(variance, rel=tolerance)


@pytest.mark.parametrize("alpha", [0.05, 0.01, 0.001])
@pytest.mark.parametrize(("series", "length"), [(40_000, 50), (100, 8000)])
def test_the_exceedance_rate_is_alpha_from_the_first_scored_reading(alpha, series, length):
    names = [str(number) for number in range(series)] * length
    outcome = engine(alpha=alpha).process(
        Batch.of(names, None, noise(len(names))), with_alerts=False
    )
    scored = outcome.rows[~np.isnan(outcome.rows["score"])]
    assert len(scored) == series * (length - 30)
    assert scored["anomaly"].mean() == pytest.approx(alpha, rel=0.1)


def test_a_frozen_model_is_the_textbook():
    fit = SeriesFit(detector="normal", n=40, mean=50.0, std=1.5, step=0.5)
    values = noise(500)
    rows = (
        engine(Model(detector="normal", series={"pump": fit}), frozen=True, alpha=0.01)
        .process(batch(values))
        .rows
    )
    np.testing.assert_allclose(rows["score"], ((values - 50) / 1.5) ** 2, rtol=1e-12)
    np.testing.assert_allclose(rows["threshold"], chi2.isf(0.01, 1), rtol=1e-12)


@given(seed=st.integers(0, 1000), alpha=st.sampled_from([0.2, 0.01, 1e-6, 1e-20]))
def test_a_reading_is_an_anomaly_exactly_when_it_is_outside_its_band(seed, alpha):
    values = np.random.default_rng(seed).standard_t(2, 500)
    rows = run(values, alpha=alpha).rows[30:]
    outside = (rows["value"] < rows["low"]) | (rows["value"] > rows["high"])
    np.testing.assert_array_equal(rows["anomaly"], outside)
    np.testing.assert_array_equal(rows["anomaly"], rows["score"] > rows["threshold"])


def test_a_model_with_memory_follows_a_slow_drift():
    values = noise(20_000) + np.linspace(0, 30, 20_000)
    forgetful, eternal = run(values, memory=300), run(values, memory="all")
    assert forgetful.alerts == []
    assert forgetful.rows["expected"][-1] == pytest.approx(80, abs=1)
    assert eternal.rows["expected"][-1] == pytest.approx(65, abs=1)


@pytest.mark.parametrize("sigmas", [4.5, 6])
def test_a_shift_near_the_threshold_is_still_one_incident(sigmas):
    values = noise(4000)
    values[1000:3000] += 2 * sigmas
    (_, status), (end, reason) = timeline(run(values, every=1))
    assert (status, reason, end // 100) == ("firing", "recovered", 30)


def test_each_lasting_shift_from_a_constant_is_an_incident():
    values = np.zeros(1000)
    values[200:400] = values[600:800] = 3
    expected = [(200, "firing"), (413, "recovered"), (600, "firing"), (813, "recovered")]
    assert timeline(run(values, every=1)) == expected


def test_a_huge_spike_on_a_constant_does_not_hide_a_small_jump():
    values = np.full(600, 5.0)
    values[[200, 400]] = 1e6, 6
    assert fired(run(values)) == [200, 400]


def test_rounding_noise_is_not_a_jump():
    values = np.full(200, 0.3)
    values[100] = 0.1 + 0.2
    assert run(values).alerts == []


def test_a_model_that_accepted_wild_noise_recovers_its_sight():
    values = noise(1200)
    values[200:500] = noise(300, std=1e200)
    values[1100] += 30
    assert fired(run(values))[-1] == 1100


def test_without_times_a_shift_is_accepted_after_100_readings():
    values = noise(600)
    values[300:] += 50
    outcome = run(values, every=None, detector="auto")
    assert timeline(outcome) == [(300, "firing"), (400, "new_normal")]
    assert outcome.alerts[0].time is None


@pytest.mark.parametrize("level", [50.0, 55.0])
def test_a_long_freeze_leaves_the_model_as_it_was(level):
    values = noise(7000)
    values[1000:6000] = level
    outcome = run(values)
    assert (fired(outcome), fired(outcome, "stuck")) == ([], [1030])
