"""Recorded data, batch by batch, with a progress bar and a count of what was rejected."""

from collections.abc import Iterator, Sequence

from monitor.config.reading import ReadSettings
from monitor.core.batch import Batch
from monitor.detect.engine import Engine, Outcome
from monitor.formats import expand, read_batches
from monitor.offline.progress import progress_bar
from monitor.pipeline.tally import Tally


def read(reading: ReadSettings, inputs: Sequence[str], title: str) -> Iterator[Batch]:
    sizes = [path.stat().st_size if path.is_file() else None for path in expand(inputs)]
    total = None if None in sizes else sum(filter(None, sizes))
    done = 0
    with progress_bar(title) as update:

        def advance(size: int) -> None:
            nonlocal done
            done += size
            update(done, total)

        yield from read_batches(reading, inputs, advance)


def detect(
    engine: Engine, inputs: Sequence[str], tally: Tally, title: str, with_alerts: bool = True
) -> Iterator[tuple[Batch, Outcome]]:
    """Run the inputs through the engine. Fail at their end if they held no reading."""
    for batch in read(engine.catalog.policy.settings.reading, inputs, title):
        outcome = engine.process(batch, with_alerts)
        tally.scored(engine, batch, outcome, 0.0)
        tally.committed(outcome.alerts, outcome.rejects, 0.0)
        if len(outcome.rows):
            yield batch, outcome
    tally.require_readings()
