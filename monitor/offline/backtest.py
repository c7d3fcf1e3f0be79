"""The scores file: what the detector made of each reading."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import BinaryIO

import numpy as np
import polars as pl

from monitor.core.jit import Records
from monitor.detect.engine import Engine, Outcome
from monitor.offline.cells import as_text, rfc3339
from monitor.offline.outputs import writing
from monitor.offline.stream import detect
from monitor.pipeline.tally import Tally

_NUMBERS = ("value", "expected", "low", "high", "score", "threshold")
_FLAGS = ("anomaly", "alert")
HEADER = ",".join(("time", "series", *_NUMBERS, *_FLAGS))


def write_scores(
    engine: Engine,
    inputs: Sequence[str],
    target: str,
    tally: Tally,
    watch: Callable[[Outcome], None] | None = None,
) -> Counter[str]:
    """Return how many alerts each series fired."""
    fired: Counter[str] = Counter()
    with writing(target) as file:
        scores = ScoresWriter(file)
        for outcome in detect(engine, inputs, tally, "Scoring"):
            scores.write(outcome.rows, engine.names)
            fired.update(alert.series for alert in outcome.alerts if alert.status == "firing")
            if watch:
                watch(outcome)
        scores.finish()
    return fired


class ScoresWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._names = pl.Series(dtype=pl.String)
        self._header = f"{HEADER}\n".encode()

    def write(self, rows: Records, names: Sequence[str]) -> None:
        if added := names[len(self._names) :]:
            self._names = pl.concat([self._names, as_text(pl.Series(added))], rechunk=True)
        columns = {
            "time": rfc3339(rows["time"]),
            "series": self._names.gather(np.ascontiguousarray(rows["subject"])),
            **{name: pl.Series(rows[name].copy(), nan_to_null=True) for name in _NUMBERS},
            **{name: pl.Series(rows[name].astype(np.uint8)) for name in _FLAGS},
        }
        self.finish()
        self._file.write(pl.DataFrame(columns).write_csv(include_header=False).encode())

    def finish(self) -> None:
        """Write the header if it is still due. It waits so that a bad input prints nothing."""
        self._file.write(self._header)
        self._header = b""
