"""A kernel is compiled again whenever anything that it could have copied has changed."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "monitor"
NO_CACHES = shutil.ignore_patterns("__pycache__")
# Permissions do not bind root, so this refuses as a read-only file system would.
READ_ONLY = """
import errno, os, sys
def refuse(event, args):
    if event == "os.mkdir" or (event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)):
        raise OSError(errno.EROFS, "Read-only file system")
sys.addaudithook(refuse)
"""
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
FILES = {
    "far/__init__.py": "",
    "far/constants.py": "FACTOR = 2\n",
    "far/steps.py": (
        "from monitor.core.jit import inline\nfrom monitor.far import (\n    constants,\n)\n"
        "@inline\ndef scaled(x):\n    return constants.FACTOR * x\n"
    ),
    "near.py": (
        "from monitor.core.jit import kernel\nfrom monitor.far.steps import scaled\n"
        "@kernel\ndef run(x):\n    return scaled(x)\n"
    ),
}


@pytest.fixture
def run(tmp_path):
    """Calls a small kernel in a new process, and gives its result and whether it was cached."""
    shutil.copytree(PACKAGE / "core", tmp_path / "monitor/core", ignore=NO_CACHES)
    (tmp_path / "monitor/far").mkdir()
    for file, text in {"__init__.py": "", **FILES}.items():
        (tmp_path / "monitor" / file).write_text(text)

    def run(first=""):
        code = f"{first}\nfrom monitor.near import run; print(run(10), len(run.stats.cache_hits))"
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        words = [sys.executable, "-B", "-c", code]
        done = subprocess.run(words, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        run.log = done.stderr
        return list(map(int, done.stdout.split()))

    return run


@pytest.mark.parametrize(
    ("name", "old", "new", "result"),
    [("far/constants.py", "2", "3", 30), ("far/steps.py", "* x", "+ x", 12)],
)
def test_a_change_in_another_folder_is_not_hidden_by_the_cache(
    run, tmp_path, name, old, new, result
):
    assert (run(), run()) == ([20, 0], [20, 1])
    (tmp_path / "monitor" / name).write_text(FILES[name].replace(old, new))
    assert run() == [result, 0]


@pytest.mark.parametrize("fault", [READ_ONLY, FULL_DISK], ids=["read-only", "full"])
def test_a_cache_that_cannot_be_written_is_still_read(run, tmp_path, fault):
    assert run(fault) == [20, 0]
    assert "set NUMBA_CACHE_DIR" in run.log
    assert list(tmp_path.rglob("*.nbc")) == []
    assert (run(), run(fault), run.log) == ([20, 0], [20, 1], "")


def test_a_truncated_file_is_compiled_and_cached_again(run, tmp_path):
    run()
    for pattern, share in (("*.nbi", 0), ("*.nbi", 0.7), ("*.nbc", 0.5)):
        (file,) = tmp_path.rglob(pattern)
        os.truncate(file, int(share * file.stat().st_size))
        assert run() == [20, 0]
    assert run() == [20, 1]


def test_a_file_that_is_changed_in_place_is_compiled_and_cached_again(run, tmp_path):
    run()
    for pattern, mark in (("*.nbc", b"\x7fELF"), ("*.nbc", b"scaled"), ("*.nbi", b".nbc")):
        (file,) = tmp_path.rglob(pattern)
        content = bytearray(file.read_bytes())
        content[content.find(mark) + 1] ^= 1
        file.write_bytes(content)
        assert (run(), run(), run.log) == ([20, 0], [20, 1], "")


def test_the_package_imports_itself_only_in_the_form_that_the_key_follows():
    nodes = [node for file in PACKAGE.rglob("*.py") for node in ast.parse(file.read_text()).body]
    plain = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    assert [name for name in plain if name.startswith("monitor")] == []
