"""What a batch's `Poll` asks of the engine: history that announces nothing, and paused series.

Two queries may give series of one metric, so a series that the batch names is never paused or
dropped with the rest of its metric.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from monitor.core.batch import Integers
from monitor.core.jit import Record
from monitor.detect.controls import Controls
from monitor.detect.evidence import Mark
from monitor.detect.incidents import silence
from monitor.detect.records import SILENT
from monitor.detect.series.calendar import DAY
from monitor.detect.series.catalog import Catalog

LONG_GONE = DAY
"""A series that had ended so long before the end of history is history itself."""


@contextmanager
def pausing(catalog: Catalog, stream: Record, slots: Integers, time: float) -> Iterator[None]:
    """No time passes for these series while the others are read, from `time` on."""
    if not len(slots):
        yield
        return
    clock, seen = float(stream["clock"]), catalog.series["seen"][slots]
    catalog.series["seen"][slots], stream["now"] = math.inf, time
    groups = catalog.families.with_heads(catalog.series["family"][slots])
    before = [column[groups] for column in catalog.families.clocks()]
    yield
    passed = stream["clock"] - clock
    catalog.series["seen"][slots] = np.fmin(catalog.series["seen"][slots], seen + passed)
    for column, former in zip(catalog.families.clocks(), before, strict=True):
        column[groups[column[groups] == former]] += passed


def release(
    catalog: Catalog, controls: Controls, paused: Integers, now: float
) -> tuple[list[Mark], Integers, Integers]:
    """At the end of history, let go of the held incidents of all series but the paused.

    Return the alerts to announce, the slots that changed, and those to forget: series that are
    long gone and were in trouble, whose incidents nothing would end.
    """
    waiting = set(paused.tolist())
    held = [each for each in controls.unannounced() if each.slot not in waiting]
    marks, troubled = list[Mark](), set()
    for opened in sorted(held, key=lambda each: (each.began, each.slot, each.kind)):
        if now - catalog.series["latest"][opened.slot] <= LONG_GONE:
            marks += controls.announce(opened)
        elif opened.kind == SILENT:
            controls.discard(opened)
        else:
            troubled.add(opened.slot)
    # Those that were the last to stop had no other's readings to show it.
    series = catalog.series
    is_unnoticed = series["in_use"] & ~series["silent"] & (now - series["latest"] > LONG_GONE)
    if len(unnoticed := np.setdiff1d(np.flatnonzero(is_unnoticed), paused)):
        silence.mark_without_alert(series, catalog.profile_records, unnoticed, now)
    changed = np.append(np.array([each.slot for each in held], np.int64), unnoticed)
    return marks, changed, np.array(sorted(troubled), np.int64)
