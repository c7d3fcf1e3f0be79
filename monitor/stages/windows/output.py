"""The batch that the window stage gives: statistics, among the readings that are not windowed."""

import numpy as np
import polars as pl

from monitor.core import wording
from monitor.core.batch import Batch, Identity, Integers, Position, Reject
from monitor.core.jit import Records
from monitor.stages.windows.groups import Groups
from monitor.stages.windows.records import AHEAD, LATE


def assemble(batch: Batch, passed: Integers, output: Records, groups: Groups) -> Batch:
    """A window follows the record that closed it, and has that record's position."""
    is_left_out = output["statistic"] < 0
    is_ignored = (groups.records["ignored"][output["slot"]] >> output["statistic"]) & 1
    is_given = ~is_left_out & (is_ignored == 0)
    given = output if is_given.all() else output[is_given]
    slots, places = given["slot"].astype(np.int64), given["statistic"].astype(np.int64)
    names = groups.statistic_names(slots, places)
    time, value, label = given["time"].copy(), given["value"].copy(), given["label"].copy()
    begins = np.ones(len(given), bool)
    begins[1:] = (slots[1:] != slots[:-1]) | (time[1:] != time[:-1])
    begins[1:] |= places[1:] <= places[:-1]  # A window may be given twice in a row.
    causes, by_chance, order = given["cause"], given["by_chance"].copy(), np.arange(len(given))
    revision = given["revision"].copy()
    by_chance[_repeated_counts(batch, given, groups.records)] = True
    if len(passed):
        records = np.cumsum(np.diff(batch.record, prepend=-1) != 0)
        order = np.argsort(np.append(2 * records[causes] + 1, 2 * records[passed]), kind="stable")
        names = pl.concat([names, batch.series.gather(passed)]).gather(order)
        time, value, causes, by_chance, revision, begins = (
            np.append(own, theirs)[order]
            for own, theirs in (
                (time, batch.time[passed]),
                (value, batch.value[passed]),
                (causes, passed),
                (by_chance, np.zeros(len(passed), bool)),
                (revision, np.zeros(len(passed), np.uint8)),
                (begins, np.diff(records[passed], prepend=-1) != 0),
            )
        )
        label = label if batch.label is None else np.append(label, batch.label[passed])[order]
    sources = causes[begins]

    def locate(record: int) -> Position:
        return batch.locate(batch.record.item(sources[record])) if len(batch) else {}

    def identify(reading: int) -> Identity:
        if (at := order.item(reading)) >= len(given):
            return batch.identify(passed.item(at - len(given)))
        return groups.statistic(slots.item(at), places.item(at))[1]

    # A pod's reading is rejected by its own window or not at all.
    is_left_out &= ~groups.records["is_total"][output["slot"]]
    return Batch(
        names=names,
        time=time,
        value=value,
        record=np.cumsum(begins) - 1,
        locate=locate,
        identify=identify,
        rejects=_rejects(batch, output.take(np.flatnonzero(is_left_out)), groups),
        label=None if batch.label is None else label,
        by_chance=by_chance,
        revision=revision if revision.any() else None,
    )


def _repeated_counts(batch: Batch, given: Records, groups: Records) -> Integers:
    """The rows that say of a field what another row says of a field of the same records."""
    rows = np.flatnonzero(given["statistic"] == groups["count_place"][given["slot"]])
    slots, causes = given["slot"][rows], given["cause"][rows]
    records = batch.record[causes] if len(batch) else causes
    keys = [given["value"][rows], given["time"][rows], records, groups["device"][slots]]
    order = np.lexsort([slots, ~groups["is_score"][slots], *keys])
    repeated: Integers = rows[order[1:][np.all([np.diff(key[order]) == 0 for key in keys], 0)]]
    return repeated


def _rejects(batch: Batch, left_out: Records, groups: Groups) -> list[Reject]:
    rejects = []
    for cause, time, value, slot, why, *_ in left_out.tolist():
        name, position = groups.names[slot], batch.locate(batch.record.item(cause))
        if why == LATE:
            detail = f"its window had closed (window_wait); its time is {wording.rfc3339(time)}"
            rejects.append(Reject("late", detail, position, f"{name} {value!r}"))
        elif why == AHEAD:
            detail = f"the time {wording.rfc3339(time)} is far ahead of the readings that follow it"
            rejects += [Reject("ahead", detail, position, name)] * int(value)
        else:
            detail = "a window needs each reading's time; name its field with --time"
            rejects.append(Reject("time", detail, position, f"{name} {value!r}"))
    return rejects
