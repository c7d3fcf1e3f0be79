import os

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = [
    f"tests.support.{name}" for name in ("broker", "browser", "mean_stage", "services")
]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_state_folder(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state-home")))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI, a test that skips has not tested the real thing."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"may not skip in CI: {report.longrepr[-1]}"
    return report
