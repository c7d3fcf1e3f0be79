import numpy as np
import pytest

from monitor.core.errors import ConfigError
from monitor.detect.scorer import check_detectors
from monitor.state.pages import restore_engine, take_pages
from tests.support.detection import batch, engine, fired, noise, policy, run


@pytest.mark.parametrize(
    "name",
    [
        "GaussianScorer",
        "HalfSpaceTrees",
        "HalfSpaceTrees(n_trees=25, height=6)",
        "LocalOutlierFactor",
        "OneClassSVM",
        "PredictiveAnomalyDetection",
    ],
)
def test_each_of_rivers_detectors_finds_a_gross_fault(name):
    values = noise(700)
    values[[600, 601]] += [200, -200]
    assert run(values, detector=f"river:{name}").rows["anomaly"][600:602].any()


def test_a_weak_detector_still_ranks_a_gross_fault_near_the_top():
    values = noise(700)
    values[600] += 200
    scores = run(values, detector="river:LODA(n_random_cuts=5)").rows["score"]
    assert scores[600] > np.nanquantile(scores, 0.98)


def test_after_a_restart_the_model_is_warmed_from_recent_readings():
    name, values = "river:HalfSpaceTrees", noise(1100)
    values[1002] += 100
    before = engine(detector=name)
    before.process(batch(values[:1000]))
    after = restore_engine(policy(detector=name), dict(take_pages(before)))
    outcome = after.process(batch(values[1000:], first=1000))
    assert fired(outcome) == [2]
    assert not np.isnan(outcome.rows["score"]).any()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("river:Nope", "choose from GaussianScorer"),
        ("river:QuantileFilter", "no detector"),
        ("river:LODA(bins=3)", "cannot build"),
        ("river:LODA(n_bins=print(1))", "cannot build"),
    ],
)
def test_a_wrong_name_is_a_config_error(name, message):
    with pytest.raises(ConfigError, match=message):
        check_detectors(policy(detector=name))
