"""Decoding again what was read between the last checkpoint and the last commit."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import groupby

from monitor.backends.local.content import Content
from monitor.backends.local.decoders import Decoders
from monitor.backends.local.folder import Saved
from monitor.backends.local.records import Cursor
from monitor.backends.local.source import Losses
from monitor.batch import Batch
from monitor.config.reading import ReadSettings


def replay(saved: Saved, settings: ReadSettings, losses: Losses) -> Iterator[Batch]:
    """Yield the same batches in the same order. The cursors must say where their files are now."""
    decoders = Decoders(settings)
    cursors = {cursor.id: cursor for cursor in saved.cursors}
    for key, run in groupby(saved.spans, lambda span: span.cursor):
        spans = list(run)
        with ExitStack() as stack:
            needs_file = any(span.data is None for span in spans)
            content = _open(cursors[key], stack) if needs_file and key in cursors else None
            if needs_file and not content:
                losses.report(
                    "replay_gap",
                    f"{spans[0].name} changed or vanished after a crash: its alerts were sent, "
                    "but the models lack some of its last readings",
                )
            for span in spans:
                data = span.data
                if data is None and content:
                    data = content.read(span.start, span.end - span.start)
                if data is not None:
                    yield decoders.resume(span).feed(data, span.final)


def _open(cursor: Cursor, stack: ExitStack) -> Content | None:
    try:
        content = stack.enter_context(Content(cursor.path))
        return content if content.continues(cursor) else None
    except OSError:
        return None
