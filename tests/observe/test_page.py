import re
import subprocess
import sys
import time
from contextlib import contextmanager
from threading import Event, Thread

import numpy as np

from monitor.core.batch import Reject
from tests.support.command import wait_for
from tests.support.detection import START, batch, noise
from tests.support.live_page import Followed, Plant
from tests.support.observing import Client

MARKUP = '<script>document.title="run"</script><img src=x>'
DEMO_WITH_MARKUP = f"""
import sys
from monitor.cli import main
from monitor.cli.demo import plant
plant.SENSORS += (plant.Sensor("<script>", 5, 0.1), plant.Sensor({MARKUP!r}, 5, 0.1))
plant.FAULTS += (plant.Fault("shift", {MARKUP!r}, 0, 170, size=20),)
sys.exit(main(["demo", "--duration", "forever", "--detector", "normal", "--listen", "127.0.0.1:0"]))
"""


@contextmanager
def turning(rig, **status):
    done = Event()

    def turn():
        while not done.wait(0.05):
            rig.turn(**status)

    thread = Thread(target=turn)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def test_the_page_during_the_demo(page, expect, tmp_path):
    log, command = tmp_path / "log", [sys.executable, "-c", DEMO_WITH_MARKUP]
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as demo:
        try:
            url = Client.from_log(log).url
            policy = page.goto(url).headers["content-security-policy"]
            expect(page.locator("#status")).to_have_text("Live")
            expect(page.locator(".card")).to_have_count(10)

            page.locator("#groups .incident", has_text=MARKUP).click()
            expect(page.locator("#chosen")).to_have_text(MARKUP)
            expect(page.locator("#chosen-state")).to_have_text("anomaly")
            for part in ("band", "trace", "flagged"):
                expect(page.locator(f"#chart .{part}")).to_have_attribute("d", re.compile("^M"))

            page.fill("#search", "<SCRIPT>")
            expect(page.locator(".card .name")).to_have_text([MARKUP, "<script>"])
            page.locator(".card").last.click()
            expect(page.locator("#chosen")).to_have_text("<script>")
            assert page.locator("main script, main img").count() == 0

            page.set_viewport_size({"width": 360, "height": 740})
            page.reload()
            expect(page.locator("#chosen")).to_have_text("<script>")
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
            assert "default-src 'none'" in policy and "unsafe" not in policy
            assert page.problems == []
            assert all(requested.startswith(url) for requested in page.requested)

            demo.terminate()
            expect(page.locator("#status")).to_have_text("Disconnected")
            assert demo.wait(60) == 0
        finally:
            demo.kill()
    assert "Planted spike on pump-7.vibration" in log.read_text()


def test_awkward_series_problems_and_rejects_are_drawn(page, expect, observed):
    rig = observed()
    series = {
        "constant": [5.0] * 100,
        "huge": [*noise(100), 1e300, -1.7e308],
        "offset": noise(100, mean=1e9, std=1e-3),
        "single": [1.0],
        "wild start": [1.7e308, -1.7e308],
    }
    for name, values in series.items():
        rig.feed(batch(values, name, every=None if name == "constant" else 3600.0))
    rig.observer.committed([], [Reject("syntax", "<b>no</b>", {"file": "a.csv", "line": 3})], 0.0)

    with turning(rig, problems=["the <i>webhook</i> is down"], losses={"state": 1}):
        page.goto(rig.url)
        expect(page.locator("#status")).to_have_text("Needs attention")
        problems = ["the <i>webhook</i> is down", "lost since the start (state 1)"]
        expect(page.locator("#problems li")).to_contain_text(problems)
        expect(page.locator("#rejects")).to_have_text("a.csv line 3: syntax: <b>no</b>")
        for name in series:
            page.locator(".card", has_text=name).click()
            expect(page.locator("#chosen")).to_have_text(name)
            expect(page.locator("#plot")).to_be_visible()
            assert "NaN" not in page.content() and "Infinity" not in page.content()
        page.goto(f"{rig.url}#series=offset")
        expect(page.locator("#band")).to_contain_text("999,999,999.99")
        assert page.problems == []


def test_every_series_is_found_with_its_state(page, expect, tmp_path):
    plant = Plant(*(f"s{number:04}" for number in range(4999)), "Über-Café")
    with Followed(tmp_path) as run:
        run.feed(plant(35) + plant(1, {"s4321": 60}))
        page.goto(run.url)
        expect(page.locator(".card").first).to_contain_text("s4321anomaly")
        page.locator("#series-pager").get_by_role("button", name="Next").click()
        expect(page.locator("#series-pager")).to_contain_text("25–48 of 5,000")
        page.fill("#search", "cafe UBER")
        expect(page.locator(".card .name")).to_have_text(["Über-Café"])
        page.locator(".card").click()
        expect(page.locator("#chosen")).to_have_text("Über-Café")
        expect(page.locator("#chosen-state")).to_have_text("normal")
        assert page.locator("#chart .trace").get_attribute("d").count("L") == 35


def test_a_loop_that_is_held_up_shows_no_series_under_anothers_name(page, expect, tmp_path):
    plant = Plant("fan", "pump")
    with Followed(tmp_path) as run:
        run.feed(plant(100) + plant(2, {"pump": 30}))
        page.goto(f"{run.url}#series=pump")
        expect(page.locator("#chosen-state")).to_have_text("anomaly")
        with run.held_up():
            expect(page.locator("#chosen-state")).to_contain_text("not updating")
            page.locator(".card", has_text="fan").click()
            expect(page.locator("#chosen")).to_have_text("fan")
            expect(page.locator("#chosen-state")).to_contain_text("busy")
            expect(page.locator("#plot")).to_be_hidden()
            page.locator(".incident").click()
            expect(page.locator("#chart .alerted")).to_have_count(1)


def test_the_header_is_green_only_while_readings_are_judged(page, expect, tmp_path):
    plant, status = Plant("pump"), page.locator("#status")
    with Followed(tmp_path, every_exceedance=True) as run:
        page.goto(run.url)
        expect(status).to_have_text("Waiting for readings")
        run.feed(plant(100) + plant(1, {"pump": 30}))
        expect(status).to_have_text("Live")
        expect(page.locator(".incident")).to_contain_text(["exceedance"])

        run.feed([each for good in plant(200) for each in [good, *[good | {"time": "?"}] * 4]])
        expect(page.locator("#problems")).to_contain_text("of recent records were rejected")
        expect(page.locator("#rejected-tile")).to_have_attribute("data-tone", "warn")
        run.feed(plant(3000))
        expect(status).to_have_text("Live")

        run.file.unlink()
        expect(page.locator("#problems")).to_contain_text("live.jsonl is missing")
        run.feed(plant(5))
        expect(status).to_have_text("Live")
        run.config.write_text("alpah: 0.1")
        expect(page.locator("#problems")).to_contain_text("unknown setting 'alpah'")
        expect(status).to_have_text("Needs attention")


def test_a_forecast_is_drawn_against_its_limit(page, expect, tmp_path):
    rising = [
        each | {"value": each["value"] / 10 + at / 8} for at, each in enumerate(Plant("disk")(640))
    ]
    with Followed(tmp_path, max=100, warn_before="3h") as run:
        run.feed(rising)
        page.goto(run.url)
        expect(page.locator("#chosen-state")).to_have_text("forecast")
        expect(page.locator("#story")).to_contain_text("will pass 100")
        expect(page.locator("#chart line.limit")).to_have_count(1)
        expect(page.locator("#chart .band")).to_have_attribute("d", "")
        expect(page.locator("#accept")).to_be_hidden()

        def points():
            return page.locator("#chart .trace").get_attribute("d").count("L")

        before, chart = points(), page.locator("#chart")
        spots = {"source_position": {"x": 200, "y": 90}, "target_position": {"x": 400, "y": 90}}
        chart.drag_to(chart, **spots)
        assert 1 < points() < before / 2
        assert "#incident=" in page.url


def test_statistics_of_a_window_that_share_an_incident(page, expect, tmp_path):
    values = noise(3000) + 40 * (np.arange(3000) > 2700)
    with Followed(tmp_path, window="1m") as run:
        run.feed({"time": START + at, "series": "api", "value": x} for at, x in enumerate(values))
        page.goto(run.url)
        expect(page.locator("#chosen")).to_contain_text("api.")
        expect(page.locator("#chart .alerted")).to_have_count(1)
        page.fill("#search", "p95")
        expect(page.locator(".card .name")).to_have_text(["api.p95"])
        wait_for(lambda: "anomaly,api.p95" in run.metrics().get("series_incident", ()))


def test_without_a_token_a_page_that_others_reach_is_read_only(page, expect, tmp_path):
    with Followed(tmp_path) as run:
        run.feed(Plant("pump")(100))
        page.set_extra_http_headers({"X-Forwarded-For": "192.0.2.1"})
        page.goto(run.url)
        expect(page.locator("#chosen-state")).to_have_text("normal")
        expect(page.locator("#read-only")).to_contain_text("set page_token")
        expect(page.locator("#actions")).to_be_hidden()


def test_a_fault_of_the_page_does_not_stop_the_loop(tmp_path, monkeypatch):
    monkeypatch.setattr("monitor.observe.inspection.Inspector.inspect", lambda *_: 1 / 0)
    with Followed(tmp_path) as run:
        wait_for(lambda: run.get("/detail.json?series=pump").status == 500)
        run.feed([*(plant := Plant("pump"))(100), *plant(1, {"pump": 30})])
        assert run.alerts(1)[0]["series"] == "pump"


def test_rejects_that_ended_long_ago_are_not_amber(page, expect, observed, monkeypatch):
    rig = observed()
    with monkeypatch.context() as earlier:
        earlier.setattr("monitor.observe.observer.time", lambda: time.time() - 7200)
        rig.observer.committed([], [Reject("syntax", "no", {})], 0.0)
    with turning(rig):
        page.goto(rig.url)
        expect(page.locator("#reasons")).to_have_text("last 2 h ago: syntax 1")
        expect(page.locator("#rejected-tile")).to_have_attribute("data-tone", "")


def test_on_a_phone_a_link_shows_its_chart_and_a_tap_its_value(phone, expect, tmp_path):
    names = [f"http_request_duration_seconds{{cluster=production,pod=web-{at}}}.p95" for at in "ab"]
    plant = Plant(*names)
    with Followed(tmp_path) as run:
        run.feed(plant(100) + plant(5, {names[1]: 30}) + plant(40))
        phone.goto(f"{run.url}#incident={run.alerts(2)[0]['id']}")
        expect(phone.locator("#chart .alerted")).to_have_count(1)
        expect(chart := phone.locator("#chart")).to_be_in_viewport(ratio=1)
        assert chart.locator("text", has_text=":").count() >= 3
        chart.tap(position={"x": 60, "y": 60})
        expect(phone.locator("#time-title")).to_have_text("Reading at")
        assert 46 < float(phone.locator("#value").inner_text()) < 54

        def points():
            return phone.locator("#chart .trace").get_attribute("d").count("L")

        before = points()
        phone.get_by_role("button", name="Zoom in").tap()
        assert points() < 0.6 * before
        phone.get_by_role("button", name="Show all").tap()
        assert points() >= before

        phone.locator(".card").first.tap()
        expect(phone.locator("#chosen")).to_have_text(names[0])
        expect(chart).to_be_in_viewport(ratio=1)
        is_whole = "(name) => name.scrollWidth <= name.clientWidth"
        assert phone.locator(".card .name").first.evaluate(is_whole)
        assert phone.evaluate("document.documentElement.scrollWidth") <= 360
