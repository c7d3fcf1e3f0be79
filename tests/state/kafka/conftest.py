from contextlib import ExitStack

import pytest

from tests.state.kafka.scene import Scene


@pytest.fixture
def make_scene(broker, tmp_path):
    with ExitStack() as stack:
        yield lambda *words, **flags: stack.enter_context(Scene(broker, tmp_path, *words, **flags))


@pytest.fixture
def scene(make_scene):
    return make_scene()
