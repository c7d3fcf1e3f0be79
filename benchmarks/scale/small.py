"""How long a person waits for a small job."""

import compileall
import json
import os
import shutil
import subprocess
from pathlib import Path
from statistics import median
from typing import Any

import monitor
from benchmarks.support import report
from benchmarks.support.feed import Feed
from benchmarks.support.processes import MONITOR, Process, running

ROUNDS = 5


def wait(words: list[Any], rounds: int = ROUNDS, **options: Any) -> str:
    return f"{median(Process(words, **options).finish().wall for _ in range(rounds)):.2f} s"


def wait_for_demo(words: list[Any], **options: Any) -> str:
    demo = Process([*words, "demo", "--listen", "127.0.0.1:0"], stdout=subprocess.PIPE, **options)
    with running(demo):
        json.loads(demo.stdout.readline())
        return f"{demo.wall_seconds():.1f} s"


def read_only_install(folder: Path) -> list[str]:
    """Copy the package as pip would, and return a command that runs it from `folder`."""
    package = shutil.copytree(
        Path(monitor.__file__).parent, folder / "monitor", ignore=lambda *_: ["__pycache__"]
    )
    compileall.compile_dir(package, quiet=1)
    for path in (package, *package.rglob("*")):
        path.chmod(path.stat().st_mode & ~0o222)
    # Root ignores permissions unless it gives up that power.
    return MONITOR if os.geteuid() else ["setpriv", "--bounding-set=-dac_override", *MONITOR]


def inputs(folder: Path) -> None:
    data = Feed(series=10, readings=10_000).write(folder / "small.csv")
    installed = read_only_install(folder)
    apart = {"cwd": folder, "env": os.environ | {"NUMBA_CACHE_DIR": str(folder / "kernels")}}
    jobs = {
        "`monitor --help`": ["--help"],
        "`monitor run --help`": ["run", "--help"],
        "`run`, 10,000 readings": ["run", data],
        "`score`": ["score", data],
        "`fit`": ["fit", data, "-o", folder / "model.json"],
    }
    report.header("Command", "Wall time", "From a read-only install", "With no cached kernels")
    for title, words in jobs.items():
        shutil.rmtree(folder / "kernels", ignore_errors=True)
        first = wait([*installed, *words], rounds=1, **apart)
        report.row(title, wait([*MONITOR, *words]), wait([*installed, *words], **apart), first)
    shutil.rmtree(folder / "kernels")
    first, later = (wait_for_demo(installed, **apart) for _ in range(2))
    report.row("`demo`, to its first alert", wait_for_demo(MONITOR), later, first)
