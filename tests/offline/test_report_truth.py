"""What a report draws and says, against the data and the scores file."""

import re

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.offline import spool
from monitor.offline.report.backtest import drawing
from monitor.offline.report.backtest.spans import Runs
from monitor.offline.report.backtest.thinning import thin
from tests.support.command import monitor, wait_for
from tests.support.detection import START, noise
from tests.support.reports import show


@pytest.fixture
def score(tmp_path):
    """Backtest series that report each minute, and return the scores. None leaves a row out."""

    def score(series, *flags, command="score", config=None):
        parts = [
            pl.DataFrame({"value": pl.Series(values, dtype=pl.Float64)})
            .with_columns(time=int(START) + 60 * pl.int_range(pl.len()), series=pl.lit(name))
            .drop_nulls()
            for name, values in series.items()
        ]
        pl.concat(parts).sort("time", maintain_order=True).write_csv(tmp_path / "data.csv")
        (tmp_path / "config.yaml").write_text(config or "detector: normal")
        flags += ("-c", tmp_path / "config.yaml", "--report", score.report)
        score.run = monitor(command, tmp_path / "data.csv", *flags)
        score.text = score.report.read_text().partition("</main>")[0]
        return pl.read_csv(score.run.out.encode()) if command == "score" else None

    score.report = tmp_path / "report.html"
    return score


def minutes(stamps):
    return ((np.array(stamps, "datetime64[s]").astype(int) - START) // 60).astype(int).tolist()


def spans(trace):
    return list(zip(minutes(trace["x"][::5]), minutes(trace["x"][2::5]), strict=True))


def test_a_thinned_series_keeps_each_alert_incident_and_their_readings(page, score, monkeypatch):
    monkeypatch.setattr(drawing, "POINTS_A_SERIES", 600)
    monkeypatch.setattr(spool, "CHUNK", 7001)
    values = noise(40_000)
    values[np.arange(1000, 39_000, 130)] += 60
    values[20_000:20_050] += 40
    values[20_020] = np.nan
    scores = score({"pump": values})
    _, chart = show(page, score.report)

    alerts = np.flatnonzero(scores["alert"]).tolist()
    assert len(alerts) > 280
    assert minutes(chart["Alert"]["x"]) == alerts
    assert chart["Alert"]["y"] == pytest.approx(values[alerts])
    assert [start for start, _ in spans(chart["Incident"])] == alerts
    for start, end in spans(chart["Incident"]):
        assert 49 <= end - start < 80 if start == 20_000 else end - start <= 16
    drawn = set(minutes(chart["Value"]["x"]))
    assert len(drawn) < 4000
    assert all({alert - 1, alert + 1} <= drawn for alert in alerts)


def test_a_departure_that_never_paged_is_no_incident(page, score):
    values = noise(600)
    values[300], values[400:430] = 90, values[400:430] + 40
    score({"pump": values}, config="detector: normal\nfor: 5m")
    assert [start for start, _ in spans(show(page, score.report)[-1]["Incident"])] == [400]


def test_a_storm_says_what_it_leaves_out(score, monkeypatch):
    monkeypatch.setattr(drawing, "POINTS_A_SERIES", 100)
    monkeypatch.setattr(drawing, "MARKS_IN_ALL", 50)
    score({"pump": noise(20_000)}, "--alpha", 0.05, "--every-exceedance")
    assert "Too many marks to draw" in score.text


def test_among_many_series_the_worst_the_missed_and_the_named_are_drawn(page, score, tmp_path):
    series = {f"s{at}": noise(400, at) for at in range(650)} | {"Café": noise(400)}
    for at in range(100):
        series[f"s{at}"][[200, 240]] = 70
        series[f"s{at}"][300:] = series[f"s{at}"][299]
    series["s640"][250] = 3000
    (tmp_path / "tickets.csv").write_text(
        "series,start,end\ns641,2026-01-01 03:00,2026-01-01 03:10\n"
        "s640,2026-01-01 04:12,2026-01-01 04:20\nnone,2026-01-01 03:00,2026-01-01 03:10\n"
    )
    score(series, "--labels", tmp_path / "tickets.csv", "--draw", "s60?", "--draw", "typo")
    show(page, score.report)
    drawn = page.locator("section[id] h2").all_inner_texts()
    assert sorted(drawn[:11]) == ["s60" + end for end in "0123456789"] + ["s640"]
    assert drawn[11] == "s641"
    assert "Labels missed</dt><dd>1 of 2" in score.text
    for place in (score.text, score.run.err):
        assert "(line 4)" in place and "matches no series" in place

    listed, alerts = page.locator(".table").all()
    assert alerts.locator("td").nth(2).inner_text().startswith("s640 3000")
    assert "stuck" in score.text
    listed.locator("input").fill("cafe")
    assert listed.locator("td:first-child").all_inner_texts() == ["Café"]
    listed.locator("input").fill("")
    listed.get_by_role("button", name="Labels missed").click()
    assert listed.locator("td").first.inner_text() == "s641"
    for _ in range(2):
        listed.get_by_role("button", name="Show more").click()
    assert listed.locator("tbody tr").count() == len(series)


@pytest.mark.parametrize("values", [noise(5), [np.nan] * 200])
def test_a_run_that_scored_nothing_is_no_all_clear(score, values):
    score({"pump": values})
    assert "Nothing was scored, so this is no all-clear" in score.text
    assert "<dt>Alerts</dt><dd>–" in score.text and "0 alerts" not in score.text
    score({"pump": values, "fan": noise(500)})
    assert "Nothing was scored in 1 series, such as &#x27;pump" in score.text


def test_windows_and_ignored_series_are_counted_as_they_were_judged(score):
    score({"pump": noise(100)}, "--window", "30m")
    assert "Nothing was scored, so this is no all-clear" in score.text
    scores = score({"pump": noise(3000)}, "--window", "30m")
    assert f"<dt>Scored</dt><dd>{scores['score'].count():,}<" in score.text
    assert "<h2>pump.p95</h2>" in score.text


def test_a_pause_is_not_drawn_as_missing(page, tmp_path):
    running = abs(np.arange(600) - 300) > 50
    columns = {"time": START + 60 * np.arange(600), "heat": noise(600), "running": running * 1}
    pl.DataFrame(columns).write_csv(data := tmp_path / "data.csv")
    (tmp_path / "c.yaml").write_text("detector: normal\nrules: [{match: heat, when: {running: 1}}]")
    report = tmp_path / "r.html"
    monitor("score", data, "-c", tmp_path / "c.yaml", "--draw", "heat", "--report", report)
    chart = next(chart for chart in show(page, report) if "Value" in chart)
    assert spans(chart["Paused"]) == [(250, 350)] and "Missing" not in chart


@pytest.mark.parametrize("points", [100, 24_000])
def test_holes_break_the_line_and_are_marked(page, score, monkeypatch, points):
    monkeypatch.setattr(drawing, "POINTS_A_SERIES", points)
    values = noise(3000).tolist()
    values[500:503], values[1000:1200], values[2500:] = [np.nan] * 3, [None] * 200, [None] * 500
    score({"pump": values, "fan": noise(3000, 1)}, "--draw", "pump")
    _, chart, _ = show(page, score.report)
    assert spans(chart["Missing"]) == [(500, 502)]
    assert spans(chart["Silent"]) == [(999, 1200), (2499, 2999)]
    line = dict(zip(minutes(chart["Value"]["x"]), chart["Value"]["y"], strict=True))
    assert not chart["Value"].get("connectgaps")
    assert np.isnan([line[501], line[1099]]).all()
    assert np.isfinite([line[at] for at in (499, 503, 999, 1200)]).all()


def test_the_fit_report_gives_each_rules_level_and_detector(page, score):
    rules = "rules: [{match: pump, alpha: 0.01}, {match: fan, detector: score, threshold: 70}]"
    series = {"pump": noise(500), "fan": noise(500, 1), "tank": noise(500, 2)}
    score(series, command="fit", config=f"detector: normal\n{rules}")
    edges = [chart["Rejection region"]["x"][0] for chart in show(page, score.report)[9:]]
    assert sorted(edges) == pytest.approx([6.635, 23.928], abs=1e-3)
    assert "detector normal, score" in score.text
    assert "Judged by score, at threshold 70." in score.text
    assert "Judged by normal, at α = 0.01." in score.text


@pytest.mark.parametrize("command", ["fit", "score"])
def test_without_times_auto_is_not_named(tmp_path, command):
    (tmp_path / "data.csv").write_text("\n".join(map(str, noise(100))))
    monitor(command, tmp_path / "data.csv", "--report", tmp_path / "report.html")
    assert "· detector normal ·" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("command", ["fit", "score"])
def test_constants_have_short_axes(page, score, command):
    series = {str(level): [level] * 200 for level in (0.0, 0.1, -7.3, 1e9 + 0.1, 1e300, 1e-320)}
    series |= {"rounding": [0.3, 0.1 + 0.2] * 100, "single": [4.0], "jump": [5.0] * 199 + [6.0]}
    score(series, command=command)
    show(page, score.report)
    ticks = page.locator(".chart :is(.ytick, .y2tick, .y3tick) text").all_text_contents()
    assert ticks and not [tick for tick in ticks if len(re.findall(r"\d", tick)) > 10]


def test_on_a_phone_a_swipe_scrolls_until_zoom_is_asked_for(phone, score):
    score({"pump": noise(500) + 30 * (np.arange(500) == 400)})
    show(phone, score.report)
    mode = "document.querySelector('.timeline').layout.dragmode"
    assert phone.locator(".modebar-btn").count() == 0
    chart, touch = phone.locator(".timeline"), phone.context.new_cdp_session(phone)
    chart.evaluate("(chart) => chart.scrollIntoView({block: 'end'})")
    before, span = phone.evaluate("scrollY"), chart.evaluate("(chart) => chart.layout.xaxis.range")
    for step, kind in enumerate(["touchStart", *["touchMove"] * 5]):
        spot = {"x": 150 + 4 * step, "y": 520 + 30 * step}
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [spot]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    wait_for(lambda: phone.evaluate("scrollY") < before)
    assert chart.evaluate("(chart) => chart.layout.xaxis.range") == span
    assert phone.evaluate("document.documentElement.scrollWidth") <= 360
    assert phone.evaluate("document.querySelector('.chart').layout.paper_bgcolor") == "#161c26"
    phone.get_by_role("button", name="Zoom").click()
    phone.wait_for_function(f"() => {mode} === 'zoom'")


def test_hotelling_draws_the_channels_that_its_alerts_name(page, tmp_path):
    values = np.random.default_rng(0).normal(size=(900, 9))
    values[700:720, 8] += 30
    frame = pl.DataFrame(values, [f"c{at}" for at in range(9)])
    frame.with_columns(time=START + 60 * np.arange(900)).write_csv(tmp_path / "wide.csv")
    monitor("score", tmp_path / "wide.csv", "--detector", "hotelling", "--report", tmp_path / "r")
    (tmp_path / "r").rename(tmp_path / "r.html")
    _, joint, named, *others = show(page, tmp_path / "r.html")
    assert page.locator("figcaption").first.inner_text() == "c8\nNamed in 1 alert."
    assert named["Value"]["y"] == pytest.approx(values[:, 8])
    assert spans(named["Incident"]) == spans(joint["Incident"])
    assert len(others) == 8


@given(st.integers(0, 1000), st.integers(1, 3000), st.integers(50, 400))
def test_thinning_keeps_the_extremes_and_what_it_is_told_to(seed, size, points):
    random = np.random.default_rng(seed)
    columns = {"number": np.arange(size), "value": random.normal(size=size)}
    rows = pl.DataFrame(columns | {"subject": 7, "score": random.random(size)})
    told = rows.filter(random.random(size) < 0.01).select("subject", "number")
    kept = thin(rows.iter_slices(700), {7: size}, points, told)
    assert len(kept) == size if size <= points else len(kept) <= points + len(told) + 3
    assert set(told["number"]) <= set(kept["number"])
    for summary in (pl.max("value", "score"), pl.min("value")):
        assert kept.select(summary).equals(rows.select(summary))


@given(st.lists(st.tuples(st.integers(0, 1), st.booleans()), min_size=1), st.integers(1, 9))
def test_runs_do_not_depend_on_the_size_of_the_parts(marks, size):
    rows = pl.DataFrame(marks, ["subject", "alert"], orient="row")
    rows = rows.with_columns(number=pl.int_range(pl.len()).over("subject"))
    runs = Runs("run", pl.col("alert"))
    for part in rows.with_columns(place="number").iter_slices(size):
        runs.add(part)
    for subject in (0, 1):
        text = "".join("-x"[inside] for own, inside in marks if own == subject)
        found = runs.found().filter(subject=subject).select("first", pl.col("last") + 1).rows()
        assert found == [each.span() for each in re.finditer("x+", text)]


def test_a_label_on_several_channels_counts_once_and_any_of_them_can_catch_it(tmp_path):
    channels = {name: noise(400, seed) for seed, name in enumerate(("temp", "flow", "rpm"))}
    channels["temp"][200] = 90
    times = int(START) + 60 * np.arange(400)
    labels = np.isin(np.arange(400), (200, 201, 300)).astype(int)
    data, report = tmp_path / "data.csv", tmp_path / "report.html"
    pl.DataFrame({"time": times, "device": "pump", **channels, "label": labels}).write_csv(data)
    monitor("score", data, "--detector", "normal", "--label", "label", "--report", report)
    assert "Labels missed</dt><dd>1 of 2<" in report.read_text()
