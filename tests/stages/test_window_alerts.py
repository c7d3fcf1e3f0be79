"""A model's scores, watched with a window and nothing else."""

import csv
import json

import numpy as np
import pytest

from monitor import Detector
from monitor.core.alert import event_time
from tests.stages.windowing import readings, table
from tests.support.command import monitor
from tests.support.detection import engine
from tests.support.scores import BREAKAGES, DAY, HOUR, START, score_stream


def alerts_of(times, scores, **settings):
    watching = engine(detector="auto", window="5m", **settings)
    return watching.process(readings(times - START, scores)).alerts


@pytest.mark.parametrize("breakage", BREAKAGES)
@pytest.mark.parametrize("seed", [1, 11])
def test_a_breakage_pages_once_within_an_hour_and_resolves_after_it(breakage, seed):
    at = (2.1 + seed / 17) * DAY
    alerts = alerts_of(*score_stream(seed, at / DAY + 0.4, breakage, at, 5 * HOUR))
    assert [each.reason or each.status for each in alerts] == ["firing", "recovered"]
    fired, resolved = (event_time(each) - START - at for each in alerts)
    assert 0 < fired <= HOUR
    assert 5 * HOUR < resolved < 8 * HOUR
    assert alerts[0].id == alerts[1].id


def test_healthy_streams_page_at_most_once_a_week():
    alerts = [each for seed in range(4) for each in alerts_of(*score_stream(seed, 7))]
    assert sum(each.status == "firing" for each in alerts) <= 4


def test_traffic_that_stops_on_top_of_a_shift_pages_again():
    times, scores = score_stream(3, 2.5, "shift", 2 * DAY)
    kept = (times < START + 2.2 * DAY) | (times > START + 2.4 * DAY)
    first, ended, second = alerts_of(times[kept], scores[kept])[:3]
    assert (ended.id, ended.reason) == (first.id, "superseded")
    assert (second.series, second.supersedes) == ("s.count", first.id)


def test_a_model_that_gives_only_nulls_pages():
    times, scores = score_stream(3, 1.2)
    scores[times > START + DAY] = np.nan
    assert [each.series for each in alerts_of(times, scores)] == ["s.drift"]


def test_a_new_model_becomes_normal_and_is_watched_as_closely():
    old, new = score_stream(5, 7), score_stream(5, 7, "vanishing", 6 * DAY, 4 * HOUR)
    scores = np.where(old[0] < START + 2 * DAY, old[1], new[1] + 0.2)
    alerts = alerts_of(old[0], scores)
    told = [each.reason or each.status for each in alerts]
    assert told == ["firing", "new_normal", "firing", "recovered"]


def changed(seed, change, share_at):
    """Eight days of scores, of which a share at each time comes from a changed model."""
    times, old = score_stream(seed, 8)
    new = old + 2 if change == "offset" else score_stream(seed, 8, change, 0)[1]
    is_new = np.random.default_rng(seed).random(len(times)) < share_at((times - START) / DAY)
    return times, np.where(is_new, new, old)


def days_paged(times, scores, **settings):
    alerts = alerts_of(times, scores, **settings)
    return [(event_time(each) - START) / DAY for each in alerts if each.status == "firing"]


@pytest.mark.parametrize("change", ["vanishing", "shift", "shape", "offset"])
@pytest.mark.parametrize("taking", [1e-9, 0.1], ids=["at once", "over hours"])
def test_a_rollback_pages_nobody_but_the_same_change_again_does(change, taking):
    def share_at(day):
        return np.clip((4.502 - day) / taking, 0, 1) * (day > 2) + (day > 7.5)

    stats = ["count", "mean", "p50", "p99", "above:0.5", "drift"]
    assert days_paged(*changed(1, change, share_at), stats=stats) == pytest.approx(
        [2.02, 7.52], abs=0.021
    )


def test_a_share_that_goes_back_pages_nobody():
    stream = changed(8000, "tripling", lambda day: (day > 2) & (day < 4.5))
    assert days_paged(*stream, stats=["above:0.5", "drift"]) == pytest.approx([2.02], abs=0.021)


def test_the_former_reference_excuses_no_other_change():
    times, scores = changed(1, "offset", lambda day: day > 2)
    scores[times > START + 6 * DAY] -= 1
    assert days_paged(times, scores) == pytest.approx([2, 6], abs=0.01)


def test_drift_grows_with_the_change_whatever_the_units():
    def drift(shift, scale=1.0, offset=0.0):
        values = np.random.default_rng(0).normal(size=33_000) + shift * (
            np.arange(33_000) >= 30_000
        )
        found = table(
            engine(window="1000s").process(readings(range(33_000), scale * values + offset))
        )
        return found["s.drift"][-1][1]

    assert drift(0) < 0.02 < drift(0.3) < 0.25 < drift(1) < drift(3)
    assert drift(1, 1e-6, 5.0) == pytest.approx(drift(1), rel=0.01)


def write(path, times, scores):
    lines = (
        {"time": time, "request_id": f"r{at}", "score": score}
        for at, (time, score) in enumerate(zip(times.tolist(), scores.tolist(), strict=True))
    )
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def test_a_fitted_reference_shows_a_change_from_the_first_window(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "normal.jsonl", *score_stream(3, 1))
    times, scores = score_stream(3, 0.1, "shape", 0)
    write(tmp_path / "next.jsonl", times + DAY + 200, scores)
    monitor("fit", "normal.jsonl", "--window", "5m", "-o", "model.json")
    fitted = json.loads((tmp_path / "model.json").read_text())["series"]
    assert 200 < fitted["score.count"]["mean"] < 450
    scored = monitor("score", "next.jsonl", "--window", "5m", "--model", "model.json")
    rows = list(csv.DictReader(scored.out.splitlines()))
    assert [row["series"] for row in rows if row["alert"] == "1"] in (
        ["score.drift"],
        ["score.p95"],
    )
    assert min(float(row["value"]) for row in rows[6:] if row["series"] == "score.drift") > 0.1
    other = monitor("score", "next.jsonl", "--window", "1m", "--model", "model.json", status=2)
    assert "fitted with window: 300s" in other.err


@pytest.mark.parametrize("command", ["check", "run"])
def test_single_events_without_a_window_get_a_hint(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    times, scores = score_stream(3, 0.02)
    for name, when, hinted in (
        ("events", times, True),
        ("sensor", START + np.arange(len(times)), False),
    ):
        np.savetxt(
            tmp_path / f"{name}.csv",
            np.c_[when, scores],
            "%.3f",
            ",",
            header="time,score",
            comments="",
        )
        for window in ([], ["--window", "1m"]):
            done = monitor(command, f"{name}.csv", "--detector", "normal", *window)
            assert ("give --window 5m" in done.out + done.err) == (hinted and not window)


def test_python_results_say_which_statistic_each_row_is():
    results = Detector("normal", window="10s", stats=["count", "max"]).process(
        np.arange(30.0), START + np.arange(30)
    )
    assert results.series == ["value.count", "value.max"] * 2
    assert (results.value.tolist(), (results.time - START).tolist()) == (
        [10, 9, 10, 19],
        [10, 10, 20, 20],
    )
