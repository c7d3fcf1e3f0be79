"""The script behind `make fit-auto`."""

import numpy as np
import pytest

from fitting import training
from fitting.examples import gather
from fitting.faults import simulate
from fitting.series import FAULT, HEALTHY, run
from fitting.shapes import SHAPES
from monitor.detect.detectors.auto import network


@pytest.fixture(scope="module")
def simulated():
    return [simulate(seed) for seed in range(2 * len(SHAPES))]


def mistakes(all_series, weights):
    count = 0
    for series in all_series:
        alerts, is_fault = run(series, weights)[0]["alert"], series.truth == FAULT
        number = np.cumsum(np.diff(is_fault, prepend=False) & is_fault)
        count += number[-1] - len(set(number[alerts & is_fault]))
        count += np.count_nonzero(alerts & (series.truth == HEALTHY))
    return count


def test_a_seed_gives_one_series(simulated):
    np.testing.assert_equal(simulate(3).value, simulated[3].value)


def test_the_shipped_parameters_fit_the_network():
    assert network.shipped_weights().shape == network.SHAPE


def test_training_beats_its_starting_point(simulated, monkeypatch):
    monkeypatch.setattr(training, "EPOCHS", 4)
    start = np.zeros(network.SHAPE, np.float32)
    start[network.OUTPUT_BIAS, 0] = 1.0
    trained = training.train(gather(simulated, start), np.random.default_rng(0))
    assert mistakes(simulated, trained) < 0.8 * mistakes(simulated, start)
