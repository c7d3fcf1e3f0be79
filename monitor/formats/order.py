"""Files that were saved newest first."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from monitor.core.batch import Batch, Integers
from monitor.core.errors import InputError

FEWEST_STEPS = 5
_JUDGED_READINGS = 50_000
MAX_BACKWARD_BYTES = 64 << 20
"""Of a file that is read with state, or a pipe, since all of it must go into one batch."""


def runs_backwards(batch: Batch) -> bool:
    """Whether nearly every reading is older than the one before it in its series."""
    times = batch.time[:_JUDGED_READINGS]
    if np.count_nonzero(times[1:] < times[:-1]) < FEWEST_STEPS:
        return False
    series = batch.series.head(len(times)).hash().to_numpy()
    order = np.argsort(series, kind="stable")
    steps = np.diff(times[order])[np.diff(series[order]) == 0]
    back, forth = np.count_nonzero(steps < 0), np.count_nonzero(steps > 0)
    return bool(back >= FEWEST_STEPS and back >= 9 * forth)


def oldest_first(batch: Batch) -> Batch:
    """The records in reverse, and by time within one that holds several."""
    return taken(batch, np.lexsort((np.nan_to_num(batch.time), -batch.record)))


def taken(batch: Batch, order: Integers) -> Batch:
    """The readings with these indices."""
    return replace(
        batch,
        names=batch.names if batch.code is not None else batch.names.gather(order),
        code=None if batch.code is None else batch.code[order],
        time=batch.time[order],
        value=batch.value[order],
        record=batch.record[order],
        label=None if batch.label is None else batch.label[order],
        label_key=None if batch.label_key is None else batch.label_key[order],
        identify=lambda reading: batch.identify(order.item(reading)),
    )


def too_long_to_turn(name: str) -> InputError:
    return InputError(
        f"{name} is saved newest first, and is over {MAX_BACKWARD_BYTES >> 20} MB; "
        "sort it, or give it as a file without --state and --follow"
    )


def in_time_order(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Pass on one file's batches, or hold them all and turn them round if it runs backwards."""
    batches = iter(batches)
    for batch in batches:
        if runs_backwards(batch):
            yield from map(oldest_first, reversed([batch, *batches]))
            return
        yield batch
        if len(batch):
            break
    yield from batches
