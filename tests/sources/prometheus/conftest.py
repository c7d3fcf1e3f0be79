import pytest

from tests.sources.prometheus import scene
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
