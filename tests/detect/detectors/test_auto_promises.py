"""The default behaviours where `auto`'s learning could undo them: shifts, recurrences, freezes."""

import numpy as np
import pytest
from scipy.signal import lfilter

from tests.detect.detectors.test_auto import DAY, auto, unit_noise
from tests.support.detection import fired, run, timeline

GAPS = [1, 60, 300, 3600]


def shifted(age, size, length, seed):
    values = unit_noise(age + length + 200, seed)
    values[age : age + length] += size
    return values


@pytest.mark.parametrize("every", GAPS)
@pytest.mark.parametrize("age", [100, 500, 3000])
@pytest.mark.parametrize("size", [5, -5, 6, -7])
def test_a_small_shift_is_one_incident_until_it_returns(size, age, every):
    for seed in range(3):
        outcome = auto(shifted(age, size, 1000, seed), every, accept_after="never")
        (start, _), (end, reason) = timeline(outcome)
        assert age <= start < age + 40
        assert reason == "recovered"
        assert age + 1000 < end <= age + 1020


@pytest.mark.parametrize("every", GAPS)
@pytest.mark.parametrize("age", [100, 500, 3000])
@pytest.mark.parametrize("size", [5, -6, 7])
def test_a_small_shift_that_stays_becomes_the_new_normal(size, age, every):
    for seed in range(3):
        outcome = auto(shifted(age, size, 4200, seed)[:-200], every, accept_after="1h")
        assert [what for _, what in timeline(outcome)] == ["firing", "new_normal"]


@pytest.mark.parametrize("every", [60, 300, 3600])
@pytest.mark.parametrize("size", [5, -6])
def test_a_small_shift_from_a_daily_curve_is_held(size, every):
    age = 14 * DAY // every
    values = shifted(age, size, 400, seed=0)
    values += 10 * np.sin(2 * np.pi * every * np.arange(len(values)) / DAY)
    (_, _), (end, _) = timeline(auto(values, every, accept_after="never"))
    assert age + 400 < end < age + 460


@pytest.mark.parametrize("seed", range(6))
def test_a_shift_just_after_warm_up_outlasts_the_models_youth(seed):
    outcome = auto(shifted(70, 9, 4200, seed)[:-200], 1, accept_after="1h")
    assert [what for _, what in timeline(outcome)] == ["firing", "new_normal"]


def test_a_shift_of_days_makes_no_jobs():
    values = shifted(500, 50, 96, seed=0)
    values[630] += 15
    assert fired(auto(values, 3600)) == [500, 630]


@pytest.mark.parametrize("every", [10, 60, 300, 3600])
@pytest.mark.parametrize(("size", "length"), [(10, 1), (-100, 1), (12, 5), (100, 3)])
def test_a_blip_every_other_day_is_no_job(size, length, every):
    period = 2 * DAY // every
    starts = [419 + count * period for count in range(8)]
    values = unit_noise(starts[-1] + 50)
    for start in starts:
        values[start : start + length] += size
    assert fired(auto(values, every)) == starts


def test_a_daily_spike_on_a_daily_curve_is_a_job_within_days():
    values = unit_noise(12 * 288) + 10 * np.sin(2 * np.pi * np.arange(12 * 288) / 288)
    starts = list(range(3 * 288 + 7, len(values), 288))
    values[starts] += 15
    assert fired(auto(values, 300)) == starts[:3]


@pytest.mark.parametrize(
    ("size", "length", "every"), [(10, 10, 1), (10, 10, 60), *((12, 5, every) for every in GAPS)]
)
def test_a_short_shift_that_recurs_often_is_not_learned_as_noise(size, length, every):
    starts = list(range(400, 1600, 120))
    values = unit_noise(1600)
    for start in starts:
        values[start : start + length] += size
    assert fired(auto(values, every)) == starts


@pytest.mark.parametrize("every", [1, 60, 3600])
@pytest.mark.parametrize("offset", [0.1, 1, -2, 3])
def test_a_freeze_within_the_noise_is_only_stuck(offset, every):
    values = unit_noise(1500)
    values[600:1100] = offset
    outcome = auto(values, every)
    assert timeline(outcome) == []
    assert timeline(outcome, "stuck") == [(630, "firing"), (1100, "recovered")]


@pytest.mark.parametrize("detector", ["auto", "normal"])
@pytest.mark.parametrize("offset", [7, -30])
def test_a_freeze_far_out_pages_once_and_is_never_accepted(offset, detector):
    values = unit_noise(6000)
    values[600:] = offset
    outcome = run(values, detector=detector)
    assert timeline(outcome) == [(600, "firing")]
    assert timeline(outcome, "stuck") == []


NOISES = {
    "Gaussian": lambda random, count: random.normal(size=count),
    "uniform": lambda random, count: random.uniform(-1.7, 1.7, count),
    "rounded": lambda random, count: random.normal(size=count).round(1),
    "counts": lambda random, count: random.poisson(9, count) / 3,
    "smooth": lambda random, count: lfilter([0.44], [1, -0.9], random.normal(size=count)),
}


@pytest.mark.parametrize("every", GAPS)
@pytest.mark.parametrize("kind", NOISES)
def test_a_spike_is_not_held_as_a_shift(kind, every):
    for seed in range(5):
        values = NOISES[kind](np.random.default_rng(seed), 900)
        values[700] += 20
        end, reason = next(each for each in timeline(auto(values, every)) if each[0] > 700)
        assert reason == "recovered"
        assert end < 760
