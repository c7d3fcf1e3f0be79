"""The scores file: what the detector made of each reading."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import BinaryIO, cast

import numpy as np
import polars as pl

from monitor.core.batch import Batch
from monitor.core.jit import Records
from monitor.detect.engine import Engine
from monitor.detect.outcome import Outcome
from monitor.offline.cells import as_text, rfc3339
from monitor.offline.outputs import writing
from monitor.offline.stream import detect
from monitor.pipeline.tally import Tally

_NUMBERS = ("value", "expected", "low", "high", "score", "threshold")
_FLAGS = ("anomaly", "alert")
HEADER = ",".join(("time", "series", *_NUMBERS, *_FLAGS))


def write_scores(
    engine: Engine,
    batches: Iterable[Batch],
    target: str,
    tally: Tally,
    watch: Callable[[Outcome], None] | None = None,
) -> Counter[str]:
    """Return how many alerts each series fired."""
    fired: Counter[str] = Counter()
    names, header = pl.Series(dtype=pl.String), f"{HEADER}\n".encode()
    with writing(target) as file:
        for outcome in detect(engine, batches, tally):
            if added := engine.names[len(names) :]:
                names = pl.concat([names, as_text(pl.Series(added))], rechunk=True)
            # The header waits for the first rows, so that a bad input prints nothing.
            file.writelines([header, *_lines(outcome.rows, names)])
            header = b""
            fired.update(alert.series for alert in outcome.alerts if alert.status == "firing")
            if watch:
                watch(outcome)
        file.write(header)
    return fired


class _Pieces(list[bytes]):
    """A file for polars. One buffer that grows would take longer to fill than the text to make."""

    def write(self, piece: bytes) -> int:
        self.append(piece)
        return len(piece)

    def flush(self) -> None:
        pass


def _lines(rows: Records, names: pl.Series) -> list[bytes]:
    columns = {
        "time": rfc3339(rows["time"].copy()),
        "series": names.gather(rows["subject"].astype(np.uint32)),
        **{name: pl.Series(rows[name].copy(), nan_to_null=True) for name in _NUMBERS},
        **{name: pl.Series(rows[name].astype(np.uint8)) for name in _FLAGS},
    }
    pieces = _Pieces()
    pl.DataFrame(columns).write_csv(cast(BinaryIO, pieces), include_header=False)
    return pieces
