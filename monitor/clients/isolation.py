"""Calling a library that may abort its process, in a process of its own."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from monitor.core.errors import MonitorError

T = TypeVar("T")


def call_isolated(task: Callable[[], T], timeout: float, failure: MonitorError) -> T:
    """Give the result or the `MonitorError` of `task`. If it dies or hangs, raise `failure`."""
    # The task may hold a password, so it goes through a pipe and the child's errors are dropped.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=pickle.dumps(task),
            capture_output=True,
            env=environment,
            timeout=timeout,
            check=True,
        )
    except (subprocess.SubprocessError, OSError):
        raise failure from None
    result: T | MonitorError = pickle.loads(child.stdout)
    if isinstance(result, MonitorError):
        raise result
    return result


def _serve() -> None:
    try:
        result: Any = pickle.load(sys.stdin.buffer)()
    except MonitorError as error:
        result = error
    pickle.dump(result, sys.stdout.buffer)
    sys.stdout.flush()
    os._exit(0)  # Closing a client can take longer than the call.


if __name__ == "__main__":
    _serve()
