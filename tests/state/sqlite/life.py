"""`monitor run` in a process forked from one that has done the imports, which saves a second."""

import multiprocessing
import os
import sys

from monitor.cli import main

_PRELOADED = [
    "monitor.sources.local",
    "monitor.state.sqlite.backend",
    "monitor.detect.detectors.auto",
    "monitor.observe.observer",
    "monitor.cli.wiring",
    "numba.np.arraymath",
    "scipy.linalg",
    "scipy.special",
    __name__,
]


def begin(words, log):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    log.write_bytes(b"")
    process = context.Process(target=_run, args=(list(map(str, words)), log), daemon=True)
    process.start()
    return process


def _run(words, log):
    os.dup2(os.open(log, os.O_WRONLY), sys.__stderr__.fileno())
    sys.exit(main(["run", *words]))
