"""Opening a report in a browser."""


def show(page, path):
    """Open a report, check that it drew cleanly, and return each chart's traces by name."""
    page.requested.clear()
    page.goto(path.as_uri())
    page.wait_for_selector("body[data-drawn]", timeout=120_000)
    assert page.problems == []
    assert page.requested == [path.as_uri()]
    assert page.locator("img").count() == 0
    return page.evaluate(
        """() => [...document.querySelectorAll(".chart")].map((chart) => Object.fromEntries(
            chart.data.map((t) => [t.name ?? t.type, {...t, x: [...t.x], y: [...t.y]}])
        ))"""
    )
