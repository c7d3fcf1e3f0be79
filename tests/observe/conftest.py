from contextlib import ExitStack

import pytest

from monitor.observe.snapshot import SnapshotSchedule
from tests.support.observing import Rig


@pytest.fixture
def observed(monkeypatch):
    """Make rigs whose every turn takes a snapshot."""
    monkeypatch.setattr(SnapshotSchedule, "is_due", lambda _: True)
    with ExitStack() as cleanup:

        def make(**settings):
            rig = Rig(**settings)
            cleanup.callback(rig.observer.close)
            return rig

        yield make
