"""The readings that benchmarks share: Gaussian series that report in turn, with planted spikes."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

START, GAP = 1_767_225_600, 60
MEAN, STD, SPIKE = 50.0, 2.0, 110.0
CHUNK = 1_000_000


@dataclass(frozen=True)
class Feed:
    series: int
    readings: int
    spike_every: int = 997
    """A prime, so that every series gets its share."""
    calm_rounds: int = 50
    """The readings of each series before the first spike."""

    def frame(self, first: int, stop: int) -> pl.DataFrame:
        index = np.arange(first, stop)
        values = np.random.default_rng(first).normal(MEAN, STD, len(index)).round(3)
        values[self.is_spike(index)] = SPIKE
        rounds, series = np.divmod(index, self.series)
        frame = pl.DataFrame({"time": START + GAP * rounds, "series": series, "value": values})
        return frame.with_columns(series=pl.format("sensor-{}", "series"))

    def frames(self) -> Iterator[pl.DataFrame]:
        for first in range(0, self.readings, CHUNK):
            yield self.frame(first, min(first + CHUNK, self.readings))

    def is_spike(self, index: np.ndarray) -> np.ndarray:
        return (index % self.spike_every == 0) & (index >= self.calm_rounds * self.series)

    def index(self, alert: dict) -> int:
        """Where the reading that an alert names stands in the feed."""
        stamp, number = str(alert["time"]), int(alert["series"].removeprefix("sensor-"))
        time = datetime.fromisoformat(stamp).timestamp() if "T" in stamp else float(stamp)
        return round((time - START) / GAP) * self.series + number

    def write(self, path: Path) -> Path:
        return write_frames(self.frames(), path)


def write_frames(frames: Iterator[pl.DataFrame], path: Path) -> Path:
    """As CSV or JSON Lines, by the file's name."""
    with path.open("wb") as file:
        for number, frame in enumerate(frames):
            if path.suffix == ".csv":
                frame.write_csv(file, include_header=not number)
            else:
                frame.write_ndjson(file)
    return path


def json_lines(frame: pl.DataFrame) -> bytes:
    text = io.BytesIO()
    frame.write_ndjson(text)
    return text.getvalue()
