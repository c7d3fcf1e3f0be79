"""A progress bar for long jobs, shown only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from time import monotonic
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

QUIET_SECONDS = 0.5
"""A job shorter than this shows no bar, and does not pay for importing one."""


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int | None], None]]:
    """Yield a function that takes the bytes read so far, and their total if it is known."""
    due = monotonic() + QUIET_SECONDS
    bar: Progress | None = None
    with ExitStack() as stack:

        def update(done: int, total: int | None) -> None:
            nonlocal bar
            if bar is None and monotonic() >= due and sys.stderr.isatty():
                bar = stack.enter_context(_bar())
                bar.add_task(title, total=total)
            if bar is not None:
                bar.update(bar.task_ids[0], completed=done, total=total)

        yield update


def _bar() -> "Progress":
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    return Progress(
        *Progress.get_default_columns(),
        DownloadColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )
