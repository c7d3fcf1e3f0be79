"""Recorded data, batch by batch, with a progress bar and a count of what was rejected."""

from collections.abc import Iterator, Sequence

from monitor.config import Settings
from monitor.core.batch import Batch
from monitor.detect.engine import Engine, Outcome
from monitor.offline.progress import progress_bar
from monitor.pipeline.tally import Tally
from monitor.sources import read_all


def read(settings: Settings, inputs: Sequence[str], title: str) -> Iterator[Batch]:
    with progress_bar(title) as advance:
        yield from read_all(inputs, settings, advance)


def detect(
    engine: Engine, inputs: Sequence[str], tally: Tally, title: str, with_alerts: bool = True
) -> Iterator[Outcome]:
    """Run the inputs through the engine. Fail at their end if they held no reading."""
    for batch in read(engine.policy.settings, inputs, title):
        outcome = engine.process(batch, with_alerts)
        tally.scored(engine, outcome, 0.0)
        tally.committed(outcome.alerts, outcome.rejects, 0.0)
        if len(outcome.rows):
            yield outcome
    tally.require_readings()
