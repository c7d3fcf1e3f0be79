"""Any mix of writing, rotating, reading and crashing gives each line once, in order."""

import tempfile
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from monitor.sources.files import file, throttle
from tests.sources.files.scene import HEADER, Scene

OPERATIONS = st.lists(
    st.sampled_from(
        [
            *("write", "write", "write many", "write half", "header"),
            *("rename", "copytruncate", "compress"),
            *("step", "step", "read", "commit", "checkpoint", "crash"),
        ]
    ),
    min_size=10,
    max_size=40,
)


def play(operations, pattern):
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(throttle, "LONGEST_PAUSE", 0),
        patch.object(file, "READ_BYTES", 200),
        Scene(Path(folder)) as scene,
    ):
        scene.flags["input"] = str(scene.folder / pattern)
        scene.read()
        rest_of_line = b""
        for operation in operations:
            if rest_of_line and operation in WRITER:
                scene.append(rest_of_line)
                rest_of_line = b""
            if operation == "write half":
                scene.write(0)
                line = scene.lines(1)
                scene.append(line[:-2])
                rest_of_line = line[-2:]
            else:
                (WRITER | MONITOR)[operation](scene)
        scene.append(rest_of_line)
        scene.assert_read_once()


def compress(scene):
    for number in range(1, 40):
        if scene.rotated(number).exists():
            scene.compress(number)


WRITER = {
    "write": lambda scene: scene.write(1),
    "write many": lambda scene: scene.write(60),
    "write half": None,
    "header": lambda scene: scene.log.exists() or scene.append(HEADER),
    "rename": lambda scene: scene.log.exists() and scene.rename(),
    "copytruncate": lambda scene: scene.log.exists() and scene.copytruncate(),
    "compress": compress,
}
MONITOR = {
    "step": Scene.step,
    "read": Scene.read,
    "commit": lambda scene: scene.run and scene.commit(),
    "checkpoint": lambda scene: scene.run and scene.commit(checkpoint=True),
    "crash": Scene.stop,
}
PATTERNS = st.sampled_from(["app.csv", "app.csv*"])


@example(
    ["write", "copytruncate", "read", "write", "copytruncate", "write", "rename", "compress"],
    "app.csv*",
)
@given(OPERATIONS, PATTERNS)
def test_random_operations(operations, pattern):
    play(operations, pattern)


@pytest.mark.soak
@pytest.mark.timeout(1800)
@settings(max_examples=3000)
@given(OPERATIONS, PATTERNS)
def test_many_random_operations(operations, pattern):
    play(operations, pattern)
