import pytest

from tests.sources.prometheus import scene
from tests.sources.prometheus.watching import Watch
from tests.support.prometheus_history import Stored, backfill


@pytest.fixture(scope="session")
def history():
    return scene.history()


@pytest.fixture(scope="session")
def server(history, tmp_path_factory):
    """Its limit on samples has long ranges split."""
    folder = tmp_path_factory.mktemp("prometheus")
    backfill(folder, history.exposition())
    with (stored := Stored(folder, "--query.max-samples=5000")).running():
        yield stored


@pytest.fixture
def watch(server, tmp_path, monkeypatch):
    return Watch(server, tmp_path / "state", monkeypatch)
