import subprocess
import sys
from contextlib import contextmanager
from threading import Event, Thread

import pytest

from monitor.core.batch import Reject
from tests.support.detection import batch, noise
from tests.support.observing import Client

MARKUP = '<script>document.title="run"</script><img src=x>'
DEMO_WITH_MARKUP = f"""
import sys
from monitor.cli import main
from monitor.cli.demo import plant
plant.SENSORS += (plant.Sensor("<script>", 5, 0.1), plant.Sensor({MARKUP!r}, 5, 0.1))
plant.FAULTS += (plant.Fault("shift", {MARKUP!r}, 0, 170, size=20),)
sys.exit(main(["demo", "--duration", "forever", "--listen", "127.0.0.1:0"]))
"""


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)
    return expect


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

            page.locator("#open .incident", has_text=MARKUP).click()
            expect(page.locator("#chosen")).to_have_text(MARKUP)
            expect(page.locator("#chosen-state")).to_have_text("anomaly")
            for part in ("band", "trace", "flagged"):
                assert page.locator(f"#chart .{part}").get_attribute("d").startswith("M")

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
            assert "NaN" not in page.content() and "Infinity" not in page.content()
        page.goto(f"{rig.url}#series=offset")
        expect(page.locator("#band")).to_contain_text("999,999,999.99")
    assert page.problems == []
