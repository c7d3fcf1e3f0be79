"""A real browser for tests."""

import os
import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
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
        yield browser
        browser.close()


def new_page(browser, **options):
    """A Playwright page. `page.problems` lists console errors, `page.requested` every URL."""
    page = browser.new_page(**options)
    page.problems, page.requested = [], []
    page.on("pageerror", lambda error: page.problems.append(str(error)))
    page.on("console", lambda line: line.type == "error" and page.problems.append(line.text))
    page.on("request", lambda request: page.requested.append(request.url))
    return page


@pytest.fixture
def page(browser):
    with new_page(browser, viewport={"width": 1280, "height": 900}) as page:
        yield page


@pytest.fixture
def phone(browser):
    size = {"width": 360, "height": 740}
    with new_page(
        browser, viewport=size, has_touch=True, is_mobile=True, color_scheme="dark"
    ) as page:
        yield page


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)
    return expect
