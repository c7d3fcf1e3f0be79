"""A small job's time is mostly that of its imports."""

import subprocess
import sys

import pytest

NEVER = {"cffi.api", "confluent_kafka", "rich", "urllib3", "waitress"}


@pytest.mark.parametrize(
    ("words", "unneeded"),
    [
        ("run --help", {"numpy", "msgspec"}),
        ("run data.csv --detector normal", set()),
        ("score data.csv --detector normal", {"monitor.sources.files.tail"}),
    ],
)
def test_a_command_imports_only_what_it_needs(tmp_path, words, unneeded):
    (tmp_path / "data.csv").write_text("value\n1\n2\n")
    command = [sys.executable, "-X", "importtime", "-m", "monitor", *words.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "monitor.cli.options" in imported
    assert not imported & (NEVER | unneeded)
