"""A real browser for tests."""

import os
import shutil

import pytest


@pytest.fixture
def page():
    """A Playwright page. `page.problems` lists console errors, `page.requested` every URL."""
    from playwright.sync_api import sync_playwright

    names = [
        os.environ.get("MONITOR_TEST_BROWSER", "chromium"),
        "chromium-browser",
        "google-chrome",
    ]
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        pytest.skip("needs Chromium on PATH, or its path in MONITOR_TEST_BROWSER")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-quic"])
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.problems, page.requested = [], []
        page.on("pageerror", lambda error: page.problems.append(str(error)))
        page.on("console", lambda line: line.type == "error" and page.problems.append(line.text))
        page.on("request", lambda request: page.requested.append(request.url))
        yield page
        browser.close()
