"""A kernel is compiled again whenever anything that it could have copied has changed."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "monitor"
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


@pytest.mark.parametrize(
    ("name", "old", "new", "result"),
    [("far/constants.py", "2", "3", 30), ("far/steps.py", "* x", "+ x", 12)],
)
def test_a_change_in_another_folder_is_not_hidden_by_the_cache(tmp_path, name, old, new, result):
    shutil.copytree(PACKAGE / "core", tmp_path / "monitor/core")
    (tmp_path / "monitor/far").mkdir()
    for file, text in {"__init__.py": "", **FILES}.items():
        (tmp_path / "monitor" / file).write_text(text)

    def run():
        code = "from monitor.near import run; print(run(10), len(run.stats.cache_hits))"
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        words = [sys.executable, "-B", "-c", code]
        return list(map(int, subprocess.check_output(words, cwd=tmp_path, env=env).split()))

    assert (run(), run()) == ([20, 0], [20, 1])
    (tmp_path / "monitor" / name).write_text(FILES[name].replace(old, new))
    assert run() == [result, 0]


def test_the_package_imports_itself_only_in_the_form_that_the_key_follows():
    nodes = [node for file in PACKAGE.rglob("*.py") for node in ast.parse(file.read_text()).body]
    plain = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    assert [name for name in plain if name.startswith("monitor")] == []
