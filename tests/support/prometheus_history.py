"""Samples that promtool turns into a real Prometheus's history, and the same as a file."""

import json

import numpy as np

from tests.support.command import free_port
from tests.support.services import program, started, succeed


def _selector(metric, labels):
    pairs = (f"{label}={json.dumps(text, ensure_ascii=False)}" for label, text in labels.items())
    return f"{metric}{{{','.join(pairs)}}}"


class History:
    """Series at the same times. A value of None is no sample."""

    def __init__(self, start, step, count, seed=0):
        self.times, self.series = range(start, start + step * count, step), []
        self._random = np.random.default_rng(seed)

    def add(self, metric, level=50.0, **labels):
        """Return the values, to plant faults in."""
        values = self._random.normal(level, 1, len(self.times)).tolist()
        self.series.append((metric, labels, values))
        return values

    def exposition(self, time_unit=1):
        return "".join(
            f"{selector} {_spelt(value)} {time * time_unit}\n"
            for metric, labels, values in self.series
            for selector in [_selector(metric, labels)]
            for time, value in zip(self.times, values, strict=True)
            if value is not None
        )

    def write_file(self, path, until=np.inf, metrics=None):
        """Step by step, in Prometheus's text format."""
        path.write_text(
            "".join(
                f"{_selector(metric, labels)} {_spelt(values[at])} {1000 * time}\n"
                for at, time in enumerate(self.times)
                for metric, labels, values in self.series
                if time <= until and values[at] is not None and metric in (metrics or [metric])
            )
        )
        return path


def _spelt(value):
    return {"nan": "NaN", "inf": "+Inf"}.get(repr(value), repr(value))


def backfill(folder, exposition):
    """Add blocks to the storage in `folder`, of the 18 hours that Prometheus compacts them to."""
    (text := folder / "samples.txt").write_text(exposition + "# EOF\n")
    words = ["tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=18h", "--quiet"]
    succeed(program("promtool"), *words, text, folder / "data")
    text.unlink()


class Stored:
    """A Prometheus that scrapes nothing, and that can be stopped and started on one port.

    By default a sample is found only at its own step, so a series has just its file's readings.
    """

    def __init__(self, folder, *flags, lookback="500ms"):
        self.folder, self.host = folder, f"127.0.0.1:{free_port()}"
        self._flags = [f"--query.lookback-delta={lookback}", *flags]
        self.address = f"prometheus://{self.host}"
        (folder / "config.yml").write_text("")

    def running(self):
        command = [
            program("prometheus"),
            f"--config.file={self.folder / 'config.yml'}",
            f"--storage.tsdb.path={self.folder / 'data'}",
            "--storage.tsdb.retention.time=100y",
            "--storage.tsdb.max-block-duration=2h",
            f"--web.listen-address={self.host}",
            *self._flags,
        ]
        log = self.folder / "log"
        return started(command, self.folder, lambda: "Server is ready" in log.read_text())
