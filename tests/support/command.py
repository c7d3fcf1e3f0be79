"""Running the `monitor` command as a user does."""

import io
import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass

from monitor.cli import main

COMMAND = [sys.executable, "-m", "monitor"]


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


def monitor(*words, status=0):
    """Run a command in this process, which saves a second of imports."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    stdout, sys.stdout = sys.stdout, out
    try:
        with redirect_stderr(err):
            code = main([str(word) for word in words])
    except SystemExit as stop:
        code = stop.code
    finally:
        sys.stdout = stdout
    assert code == status, err.getvalue()
    return Result(code, out.buffer.getvalue().decode(), err.getvalue())


@contextmanager
def running(*words, **options):
    """Run a command as a process of its own, and kill it when the block ends."""
    with subprocess.Popen([*COMMAND, *map(str, words)], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition, timeout=90):
    """Return the first true result of `condition`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(0.05)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
