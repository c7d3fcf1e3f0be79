import pytest

from monitor.sources.files import throttle
from tests.sources.files.scene import Scene


@pytest.fixture
def scene(tmp_path, monkeypatch):
    monkeypatch.setattr(throttle, "LONGEST_PAUSE", 0)
    with Scene(tmp_path) as made:
        yield made
