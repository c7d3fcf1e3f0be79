"""Running programs and measuring them from outside. Needs Linux."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
from urllib.request import ProxyHandler, build_opener

from tests.support.command import free_port

MONITOR = [sys.executable, "-m", "monitor"]


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float
    """The peak of resident memory."""


def cpu_seconds(pid: int) -> float:
    """Of all its threads. The clock is the one that `clock_getcpuclockid` would name."""
    return time.clock_gettime(~pid << 3 | 2)


class Process(subprocess.Popen):
    def __init__(self, words: list[Any], **options: Any) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.began = time.perf_counter()
        options = {"stdout": subprocess.DEVNULL, "stderr": self._log} | options
        super().__init__([str(word) for word in words], **options)

    def cpu_seconds(self) -> float:
        return cpu_seconds(self.pid)

    def wall_seconds(self) -> float:
        return time.perf_counter() - self.began

    def megabytes(self, field: str = "VmRSS") -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(rf"{field}:\s+(\d+)", status)[1]) * 1024 / 1e6

    def finish(self) -> Cost:
        peak = 0.0  # Not from `wait4`, whose peak includes that of the process it was forked from.
        while not os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            with suppress(TypeError):  # It has just ended.
                peak = self.megabytes("VmHWM")
            time.sleep(0.002)
        cost = Cost(self.cpu_seconds(), self.wall_seconds(), peak)
        self.check()
        return cost

    def check(self) -> None:
        if self.poll():
            self._log.seek(0)
            raise SystemExit(f"{' '.join(self.args)} failed:\n{self._log.read().decode()[-2000:]}")


class Monitor(Process):
    """`monitor run`, with its metrics served."""

    def __init__(self, words: list[Any], **options: Any) -> None:
        self._address = f"127.0.0.1:{free_port()}"
        super().__init__([*MONITOR, "run", *words, "--listen", self._address], **options)

    def get(self, path: str) -> bytes:
        with build_opener(ProxyHandler({})).open(f"http://{self._address}/{path}") as response:
            return response.read()

    def metric(self, name: str) -> float:
        """0 until it is served."""
        self.check()
        try:
            return float(re.search(rf"\n{name} (\S+)", self.get("metrics").decode())[1])
        except OSError:
            return 0.0


@contextmanager
def running(process: Process) -> Iterator[Any]:
    with process:
        try:
            yield process
        finally:
            process.kill()


def new_lines(reader: BinaryIO) -> list[bytes]:
    """The whole lines that a process has added to a file."""
    *lines, unfinished = reader.read().split(b"\n")
    reader.seek(-len(unfinished), os.SEEK_CUR)
    return lines
