import pytest

from tests.ops.services import Receiver


@pytest.fixture
def receiver():
    with Receiver() as started:
        yield started
