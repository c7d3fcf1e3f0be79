import pytest

from monitor.backends.local import cadence
from tests.local.scene import Scene


@pytest.fixture
def scene(tmp_path, monkeypatch):
    monkeypatch.setattr(cadence, "LONGEST_PAUSE", 0)
    with Scene(tmp_path) as made:
        yield made
