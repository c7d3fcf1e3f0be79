"""`hotelling` on weeks of simulated machines, with cycles, starts and stops."""

import itertools

import numpy as np
import pytest

from monitor.state.pages import restore_engine, take_pages
from tests.support import machines
from tests.support.detection import engine, fired, timeline
from tests.support.machines import DAY, FAULTS, HOUR, KINDS

SEEDS = range(3)


def watch(machine):
    return engine(detector="hotelling").process(machine.batch())


def simulated(kind, seed=0):
    random = np.random.default_rng([seed, KINDS.index(kind)])
    return kind(random, 28), random


@pytest.mark.parametrize("kind", KINDS)
def test_a_healthy_machine_seldom_pages_once_its_routine_is_known(kind):
    pages = 0
    for seed in SEEDS:
        machine, _ = simulated(kind, seed)
        pages += sum(index > len(machine.times) / 2 for index in fired(watch(machine)))
    assert pages <= len(SEEDS)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("fault", [machines.hot, machines.dead])
def test_a_clear_fault_is_one_incident_that_names_its_channel(kind, fault):
    verdicts = []
    for seed in SEEDS:
        machine, random = simulated(kind, seed)
        given = fault(random, machine)
        verdicts.append(machines.verdict(machine, given, watch(machine).alerts))
    # Its end is seen only once the machine is back in a mode in which it showed.
    assert set(verdicts) <= {"right", "ended late"}
    assert verdicts.count("right") >= 2


@pytest.mark.parametrize("fault", [*FAULTS[:3], machines.wear])
def test_a_fault_within_each_channels_usual_range_is_mostly_caught(fault):
    verdicts = []
    for kind in KINDS:
        machine, random = simulated(kind, 1)
        given = fault(random, machine)
        verdicts.append(machines.verdict(machine, given, watch(machine).alerts))
    assert verdicts.count("missed") <= 1


def test_a_missed_start_is_an_incident_until_the_machine_runs():
    gap, times, hour, weekend = machines.clock(np.random.default_rng(0), 28, gaps=[120])
    running = (hour >= 7) & (hour < 17) & ~weekend
    due = np.flatnonzero(np.diff(running * 1) > 0)[-3] + 1
    running[due : due + int(DAY / gap)] = False
    resumed = due + running[due:].argmax()
    outcome = watch(machines.pump(np.random.default_rng(1), gap, times, hour, 1.0 * running))
    (start, _), (end, reason) = [each for each in timeline(outcome) if each[0] > due - 2000]
    assert times[start] - times[due] == pytest.approx(HOUR, abs=gap)
    assert "is not running as it usually does" in outcome.alerts[-2].summary
    assert (reason, 0 <= end - resumed < 16) == ("recovered", True)


def test_a_nightly_job_is_routine_and_its_absence_is_news():
    random = np.random.default_rng(0)
    _, times, hour, _ = machines.clock(random, 21, gaps=[120])
    job = (hour > 2.2) & (hour < 2.6)
    skipped = np.flatnonzero(np.diff(job * 1) > 0)[-2]
    job[skipped : skipped + 30] = False
    table = 50 + random.normal(size=(len(times), 3)) + np.outer(job, [0, 60, 0])
    outcome = watch(machines.Machine(times, table, None, None, None))
    (start,) = [index for index in fired(outcome) if index > len(times) / 3]
    assert 0 < times[start] - times[skipped] < HOUR
    assert outcome.alerts[-2].channels == ["c1"]


def test_a_machine_that_works_only_by_daylight_is_learned_and_not_excused():
    random = np.random.default_rng(0)
    _, times, hour, _ = machines.clock(random, 21, gaps=[300])
    clouds = np.clip(0.75 + 0.25 * machines.wander(random, len(times), 30), 0.1, 1)
    sun = np.maximum(np.sin((hour - 6) * np.pi / 12), 0) * clouds
    table = sun[:, None] + 0.01 * random.normal(size=(len(times), 3)) * (sun > 0)[:, None]
    noon = np.flatnonzero(hour == 12)[-2]
    table[noon : noon + 24, 2] += 0.15
    outcome = watch(machines.Machine(times, table, None, None, None))
    late = [index for index in fired(outcome) if index > len(times) / 2]
    assert noon in late
    assert len(late) <= 3


@pytest.mark.parametrize("kind", [machines.server, machines.shifts, machines.speeds])
def test_batch_sizes_and_restarts_change_nothing(kind):
    machine, random = simulated(kind)
    machines.dead(random, machine)
    cuts = [0, *np.sort(random.integers(len(machine.times), size=40)), len(machine.times)]
    current, stored, parts = engine(detector="hotelling"), {}, []
    for start, stop in itertools.pairwise(cuts):
        parts.append(current.process(machine.batch(slice(start, stop))).rows)
        stored.update(take_pages(current))
        current = restore_engine(current.policy, stored)
    whole = watch(machine).rows
    for column in ("score", "alert"):
        np.testing.assert_array_equal(np.concatenate(parts)[column], whole[column])
