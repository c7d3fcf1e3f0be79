"""Recorded data, batch by batch, with a progress bar and a count of what was rejected."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from time import monotonic
from typing import TYPE_CHECKING

from monitor.config import Settings
from monitor.core.batch import Batch
from monitor.core.files import url_scheme
from monitor.detect.engine import Engine
from monitor.detect.outcome import Outcome
from monitor.formats.period import Period
from monitor.pipeline.tally import Tally
from monitor.sources import read_all

if TYPE_CHECKING:
    from rich.progress import Progress
QUIET_SECONDS = 0.5
"""A job shorter than this shows no bar, and does not pay for importing one."""


def read(settings: Settings, inputs: Sequence[str], title: str) -> Iterator[Batch]:
    period = Period.of(settings)
    with progress_bar(title, in_bytes=not any(map(url_scheme, inputs))) as advance:
        yield from period.select(read_all(inputs, settings, advance))


def detect(
    engine: Engine, batches: Iterable[Batch], tally: Tally, with_alerts: bool = True
) -> Iterator[Outcome]:
    """Run the batches through the engine. Fail at their end if they held no reading."""
    for outcome in engine.process_all(batches, with_alerts):
        tally.scored(engine, outcome, 0.0)
        tally.committed(outcome.alerts, outcome.rejects, 0.0)
        if len(outcome.rows):
            yield outcome
    tally.require_readings()


@contextmanager
def progress_bar(title: str, in_bytes: bool) -> Iterator[Callable[[int, int | None], None]]:
    """Yield a function that takes how much is read so far, and the total if it is known."""
    due = monotonic() + QUIET_SECONDS
    bar: Progress | None = None
    with ExitStack() as stack:

        def update(done: int, total: int | None) -> None:
            nonlocal bar
            if bar is None and monotonic() >= due and sys.stderr.isatty():
                bar = stack.enter_context(_bar(in_bytes))
                bar.add_task(title, total=total)
            if bar is not None:
                bar.update(bar.task_ids[0], completed=done, total=total)

        yield update


def _bar(in_bytes: bool) -> "Progress":
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    return Progress(
        *Progress.get_default_columns(),
        *[DownloadColumn()] * in_bytes,
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )
