"""A stage runs for every command. tests/contract covers crashes, on each backend."""

import json

import numpy as np
import pytest

from monitor import Detector
from monitor.core.batch import Reject
from monitor.detect.snapshot import HEADER
from monitor.state.pages import restore_engine, take_pages
from tests.support.command import monitor
from tests.support.detection import START, batch, engine, noise, policy

VALUES = noise(3000) + 40 * np.isin(np.arange(3000) // 3, [300, 500, 700, 900])
MEANS = np.array([sum(three) / 3 for three in VALUES.reshape(-1, 3).tolist()])
TIMES = START + 60 * np.arange(3000)


def write(path, name, times, values):
    rows = zip(times.tolist(), values.tolist(), strict=True)
    lines = [f"{time},{name},{value!r},{int(value > 70)}\n" for time, value in rows]
    path.write_text("time,series,value,label\n" + "".join(lines))
    return path


@pytest.mark.parametrize("command", ["run", "score", "fit --json", "calibrate --json"])
def test_a_command_gives_what_it_would_for_the_stages_output(command, tmp_path, request):
    def output(name, times, values):
        data = write(tmp_path / "data.csv", name, times, values)
        label = [] if command == "run" else ["--label", "label"]
        out = monitor(*command.split(), data, "--value", "value", *label).out
        if command == "run":
            return [json.loads(line) | {"position": None} for line in out.splitlines()]
        return out

    wanted = output("pump.mean", TIMES[2::3], MEANS)
    request.getfixturevalue("mean_stage")
    assert wanted
    assert output("pump", TIMES, VALUES) == wanted


def test_the_python_detector_runs_it_for_arrays_and_single_readings(request):
    wanted = Detector("normal").score(MEANS[:60])
    request.getfixturevalue("mean_stage")
    np.testing.assert_array_equal(Detector("normal").score(VALUES[:180]), wanted)
    detector, scores = Detector("normal"), []
    for value in VALUES[:180].tolist():
        scores.append(detector.score_one(value))
        detector.learn_one(value)
    np.testing.assert_array_equal(scores[2::3], np.nan_to_num(wanted))


@pytest.mark.usefixtures("mean_stage")
def test_only_the_pages_that_changed_are_stored():
    running = engine()
    running.process(batch(np.ones(10), [f"s{number}" for number in range(10)]))
    stored = dict(take_pages(running))
    assert len(stored) == 1 + 5
    running = restore_engine(policy(), stored)
    running.process(batch([1.0], "s7"))
    assert len(dict(take_pages(running)).keys() - {HEADER}) == 1


@pytest.mark.usefixtures("mean_stage")
def test_the_inputs_rejects_pass_through_once():
    (readings := batch([1.0])).rejects.append(Reject("value", "bad", {}))
    assert engine().process(readings).rejects == readings.rejects


@pytest.mark.usefixtures("mean_stage")
def test_merged_shards_keep_what_their_stages_held():
    first, second = engine(), engine()
    second.process(batch([1.0, 2.0]))
    first.absorb(second)
    merged = restore_engine(policy(), dict(take_pages(first)))
    assert merged.process(batch([6.0], first=2)).rows["value"].tolist() == [3.0]


def test_a_replay_runs_the_stages_that_were_stored_until_new_settings_are_adopted(request):
    stored = dict(take_pages(engine()))
    request.getfixturevalue("mean_stage")
    restored = restore_engine(policy(), stored)
    assert len(restored.process(batch([1.0] * 3)).rows) == 3
    restored.adopt(policy())
    assert len(restored.process(batch([1.0] * 3, first=3)).rows) == 1
    assert restored.must_checkpoint
