import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from monitor.core.text import Table
from monitor.offline.report.calibration import (
    CalibrationFindings,
    Counts,
    Rates,
    write_calibration_report,
)
from tests.support.command import monitor, wait_for
from tests.support.reports import show

MARKUP = '</script><img src="missing.png"><b>&amp;'
START = 1767225600


@pytest.fixture
def data(tmp_path):
    random, count = np.random.default_rng(0), 1500
    series = {
        "steady": random.normal(50, 2, count),
        MARKUP: random.lognormal(0, 1, count),
        "flat": np.full(count, 0.1),
        "empty": np.full(count, np.nan),
    }
    series["steady"][[700, 900]] = 80, 1e300
    time, label = START + 300 * np.arange(count), (abs(np.arange(count) - 700) < 5) * 1
    parts = [
        pl.DataFrame({"time": time, "series": name, "value": values, "label": label})
        for name, values in series.items()
    ]
    pl.concat(parts).sort("time", maintain_order=True).write_csv(tmp_path / "data.csv")
    return tmp_path / "data.csv"


def zoom(page, selector):
    """Drag across a quarter of a chart, and return the share of its time axis that is left."""
    chart = page.locator(selector)
    chart.scroll_into_view_if_needed()
    span = "(chart) => chart.layout.xaxis.range.map(Date.parse).reduce((a, b) => b - a)"
    box, before = chart.bounding_box(), chart.evaluate(span)
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 150)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 150, steps=3)
    page.mouse.up()
    return wait_for(lambda: (after := chart.evaluate(span)) != before and after) / before


def findings(**changes):
    random = np.random.default_rng(0)
    usual = {"sources": [MARKUP], "detector": "score", "by": "row", "saved": True, "auc": 0.98}
    scores = {"normal": random.normal(2, 0.5, 2000), "anomalous": random.normal(4, 0.8, 200)}
    levels = {"threshold": 3.2, "old_threshold": 4.0}
    tp, fp = (int(np.count_nonzero(scores[name] > 3.2)) for name in ("anomalous", "normal"))
    levels["counts"] = Counts(tp, fp, 200 - tp, 2000 - fp)
    return CalibrationFindings(**usual | scores | levels | {"verdict": MARKUP} | changes)


def test_each_report_draws_offline(page, data, tmp_path):
    report = tmp_path / "report.html"
    monitor("fit", data, "--detector", "normal", "--label", "label", "--report", report)
    histogram, _, exceedance, *_, chi2 = show(page, report)
    assert page.locator("#series-0 h2").inner_text() == MARKUP
    assert "Not normal" in page.locator("#series-0 .note").inner_text()
    assert "Close to normal" in page.locator("#series-1 .note").inner_text()
    assert sum(histogram["Readings"]["y"]) == 1491
    values = pl.read_csv(data).filter(series=MARKUP, label=0)["value"].to_numpy()
    beyond = np.abs(values - values.mean()) > 1.959964 * values.std()
    assert exceedance["Observed"]["y"][1] == pytest.approx(beyond.mean())
    assert chi2["Rejection region"]["x"][0] == pytest.approx(23.928, abs=1e-3)

    flags = ["--detector", "normal", "--label", "label", "--timezone", "Asia/Tokyo"]
    scores = pl.read_csv(monitor("score", data, *flags, "--report", report).out.encode())
    daily, steady, *_ = show(page, report)
    assert page.locator("#series-1 h2").inner_text() == MARKUP
    assert sum(daily["Anomaly"]["y"]) == scores["alert"].sum()
    assert steady["Alert"]["x"] == ["2026-01-03T19:20:00.000", "2026-01-04T12:00:00.000"]
    assert {"Labelled anomalous", "Incident", "Expected range", "Off the chart"} <= steady.keys()
    assert zoom(page, "#series-0 .chart") < 0.5

    found = findings(tables=[Table("Series", ["Series", "F1"], [[MARKUP, "0.5"]])])
    write_calibration_report(found, report)
    _, f1, roc, _, matrix = show(page, report)
    caught = np.count_nonzero(found.anomalous > 3.2)
    assert roc["Chosen"]["y"] == [caught / 200]
    assert f"<b>{caught}</b>" in matrix["heatmap"]["text"][0][0]
    assert max(f1["Row F1"]["y"]) > 0.8
    assert page.locator("td").first.inner_text() == MARKUP


def test_label_ranges_and_hotelling_draw(page, tmp_path):
    values = np.random.default_rng(0).normal(size=(400, 2))
    frame = pl.DataFrame(values, ["flow", "heat"]).with_columns(time=START + 60 * np.arange(400))
    data, report = tmp_path / "wide.csv", tmp_path / "report.html"
    frame.write_csv(data)
    (tmp_path / "tickets.csv").write_text("start,end\n2026-01-01 03:00,2026-01-01 04:00\n")
    flags = ["--detector", "hotelling", "--report", report]
    monitor("score", data, *flags, "--labels", tmp_path / "tickets.csv")
    chart = show(page, report)[-3]
    assert chart["Labelled anomalous"]["x"][1:3] == [f"2026-01-01T0{h}:00:00.000" for h in (3, 4)]
    assert len(chart["Score"]["y"]) == 400

    monitor("fit", data, *flags)
    *channels, chi2 = show(page, report)
    assert len(channels) == 6
    assert "χ², 2 degrees of freedom" in chi2


@pytest.mark.parametrize("command", ["fit", "score"])
@pytest.mark.parametrize("text", ["5\n", "1\n2\n", "0\n" * 50 + "1e300\n", "a,b\n1,\n1e-320,\n"])
def test_tiny_inputs_have_a_report(tmp_path, command, text):
    (tmp_path / "data.csv").write_text(text)
    monitor(command, tmp_path / "data.csv", "--report", tmp_path / "report.html")
    assert "<h2>" in (tmp_path / "report.html").read_text()


def test_a_calibration_with_one_class_has_a_report(tmp_path):
    write_calibration_report(findings(anomalous=np.zeros(0), verdict="No."), tmp_path / "r.html")
    assert '<p class="notice">No.</p>' in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(("series", "rows"), [(3000, 150_000), (30, 150_000)])
def test_large_reports_stay_small_with_the_worst_series_first(tmp_path, series, rows):
    values, index = np.random.default_rng(0).normal(size=rows), np.arange(rows)
    values[rows - series + 17] = 40
    names = "s" + pl.Series(index % series).cast(pl.String)
    frame = pl.DataFrame({"time": START + index // series, "series": names, "value": values})
    frame.write_csv(tmp_path / "data.csv")
    flags = ["--detector", "normal", "-o", tmp_path / "out", "--report", tmp_path / "report.html"]
    for command in ("fit", "score"):
        monitor(command, tmp_path / "data.csv", *flags)
        html = (tmp_path / "report.html").read_bytes()
        assert len(html) < 10e6
    assert b'id="series-0"><h2>s17</h2>' in html


@given(*[st.lists(st.integers(0, 5), min_size=1)] * 2, st.integers(-1, 5))
def test_drawn_f1_is_scikit_learns(normal, anomalous, threshold):
    rates = Rates.at(np.array([threshold]), np.sort(normal), np.sort(anomalous))
    truth = [0] * len(normal) + [1] * len(anomalous)
    assert rates.f1[0] == pytest.approx(f1_score(truth, np.array(normal + anomalous) > threshold))
