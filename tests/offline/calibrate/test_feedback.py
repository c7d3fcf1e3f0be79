"""`monitor calibrate WHERE`, which takes verdicts and misses as labels, and `--publish`."""

import polars as pl
import pytest

from monitor.config import Settings
from monitor.core.batch import ANOMALOUS, NORMAL
from monitor.core.model import Model, SeriesFit
from monitor.offline.calibrate.feedback import find_feedback
from monitor.state.model_file import load_model, save_model
from tests.support.command import monitor
from tests.support.detection import START, noise
from tests.support.labelled import calibrate, save, scores, spiky


class Watched:
    """Two series with harmless peaks and faint dips, which a monitor has read."""

    def __init__(self, folder):
        self.feed, self.state, self.model = (folder / n for n in ("feed.csv", "state", "m.json"))
        peaks = pl.int_range(3000) % 500 == 170
        pump = spiky(every=400, height=-4.9).with_columns(
            value=pl.when(peaks).then(66).otherwise("value")
        )
        self.dips = pump.filter(label=1)["time"].to_list()
        frame = pl.concat([pump, pump.with_columns(series=pl.lit("fan"))]).sort("time", "series")
        save(self.feed, frame.drop("label").rename({"series": "column b"}))
        self.flags = ("--series", "column b")
        self.fired = self.run()

    def run(self):
        alerts = monitor("run", self.feed, "--state", self.state, *self.flags).lines
        return [each for each in alerts if each["status"] == "firing"]

    def judge(self, verdict, series="pump"):
        for alert in self.fired:
            if alert["series"] == series:
                monitor("feedback", self.state, alert["id"], verdict)

    def report_miss(self, time):
        monitor("feedback", self.state, "--missed", "pump", "--since", time, "--until", time + 60)

    def alerts(self, series):
        rows = scores(self.feed, *self.flags, "--model", self.model)
        return rows.filter(series=series, alert=1)["value"].to_list()


@pytest.fixture
def watched(tmp_path):
    return Watched(tmp_path)


def test_false_alarms_alone_quieten_their_like_and_nothing_else(watched):
    watched.judge("false")
    summary = calibrate(watched.state, "-o", watched.model)
    assert summary["all_data"]["old"]["incident"]["false_alerts"] == 6
    assert (watched.alerts("pump"), watched.alerts("fan")) == ([], [66] * 6)
    saved = load_model(watched.model)
    assert list(saved.series) == ["pump"] and list(saved.series["pump"].offsets) == ["high"]
    assert saved.threshold is None
    with watched.feed.open("a") as file:
        file.write(f"{START + 60 * 3000:.0f},pump,90\n")
    assert watched.alerts("pump") == [90]


def test_verdicts_add_to_an_earlier_calibration_once_and_can_be_taken_back(watched):
    earlier = {"low": {"residual": -0.5}, "high": {"residual": 0.1}}
    fits = {name: SeriesFit(detector="auto", offsets=earlier) for name in ("pump", "fan")}
    save_model(Model(detector="auto", threshold=22.0, series=fits), watched.model)
    watched.judge("false")
    calibrate(watched.state, "-o", watched.model)
    saved = load_model(watched.model)
    assert (saved.threshold, saved.series["fan"]) == (22, fits["fan"])
    assert saved.series["pump"].offsets["low"] == earlier["low"]
    assert 66 not in watched.alerts("pump")
    assert calibrate(watched.state, "-o", watched.model)["verdict"].startswith("Unchanged")
    watched.judge("true")
    calibrate(watched.state, "-o", watched.model)
    assert load_model(watched.model).series == fits


def test_misses_are_caught_and_incidents_without_a_verdict_count_as_neither(watched):
    for time in watched.dips:
        watched.report_miss(time)
    watched.report_miss(watched.dips[0] - 86400)
    result = monitor("calibrate", watched.state, "-o", watched.model)
    assert "1 of the verdicts and misses cover no reading" in result.err
    assert sorted(watched.alerts("pump")) == [40.2] * len(watched.dips) + [66] * 6
    assert calibrate(watched.state)["all_data"]["new"]["incident"]["false_alerts"] == 0


def test_the_readings_can_be_given_once_the_input_is_gone(watched, tmp_path):
    assert "monitor feedback" in monitor("calibrate", watched.state, status=1).err
    watched.judge("false")
    wanted = calibrate(watched.state)
    archive = watched.feed.rename(tmp_path / "archive.csv")
    assert "calibrate DATA --labels" in monitor("calibrate", watched.state, status=1).err
    assert calibrate(archive, "--labels", watched.state) == wanted


def test_what_is_published_is_in_force_and_is_the_next_start(watched):
    watched.judge("false")
    first = calibrate(watched.state, "--publish", watched.state, "-o", watched.model)
    assert first["published"] in monitor("publish", watched.state, "--list").out
    again = calibrate(watched.state, "--publish", watched.state)
    assert again["verdict"].startswith("Unchanged")
    assert again["all_data"]["old"] == first["all_data"]["new"]


def test_nothing_is_published_if_it_is_refused_or_cannot_be_used(watched, tmp_path):
    data = save(tmp_path / "data.csv", spiky().with_columns(label=0))
    assert "Not published" in monitor("calibrate", data, "--publish", watched.state, status=1).err
    other = ("--detector", "score", "--publish", watched.state)
    assert "runs the detector auto" in monitor("calibrate", data, *other, status=2).err
    assert "has no state" in monitor("calibrate", data, "--publish", tmp_path, status=1).err
    assert "Nothing is published" in monitor("publish", watched.state, "--list").out


def test_feedback_on_a_window_labels_all_its_statistics(tmp_path):
    feed, state = tmp_path / "feed.csv", tmp_path / "state"
    values = noise(12_000)
    values[9000:9030] += 30
    times = START + 60 * pl.int_range(len(values), eager=True)
    pl.DataFrame({"time": times, "series": "api", "value": values}).write_csv(feed)
    flags = ("--window", "30m", "--detector", "normal")
    fired, _ = monitor("run", feed, "--state", state, *flags).lines
    monitor("feedback", state, fired["id"], "false")
    monitor("feedback", state, "--missed", "api", "--since", times[6005], "--until", times[6010])
    ranges = find_feedback(Settings(), [str(state)]).ranges
    ends = times.to_numpy()[::30]
    for statistic in ("mean", "p95"):
        labels = ranges.label([f"api.{statistic}", "api"], ends, ends == times[9030], True)
        assert ends[labels != NORMAL].tolist() == [times[6030]]
        assert labels.max() == ANOMALOUS
    said = monitor("calibrate", state, status=1).err
    assert "too few labels" in said and "cover no reading" not in said


def test_a_miss_on_a_window_is_one_fault(tmp_path):
    feed, state = tmp_path / "feed.csv", tmp_path / "state"
    values, starts = noise(30_000), range(6000, 30_000, 3000)
    for start in starts:
        values[start : start + 30] += 0.7
    times = START + 60 * pl.int_range(len(values), eager=True)
    pl.DataFrame({"time": times, "series": "api", "value": values}).write_csv(feed)
    monitor("run", feed, "--state", state, "--window", "30m", "--detector", "normal")
    for start in starts:
        span = ("--since", times[start + 1], "--until", times[start + 29])
        monitor("feedback", state, "--missed", "api", *span)
    counts = calibrate(state, "--force", "-o", tmp_path / "m.json")["all_data"]["old"]["incident"]
    assert counts["hits"] + counts["misses"] == len(starts)
