"""Judging endings across shards, each of which has only some of a service's pods.

A shard that loses its last pod cannot tell a rollout from an outage. So it holds that `silent`
alert back, and each shard sums up its groups in event time. The sums make one record of the whole
group and family, by which `turnover` decides as it would for a single feed.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from monitor.core.batch import Floats
from monitor.core.clocks import GAPS_TO_JUDGE, SILENT_AFTER_GAPS, SILENT_AFTER_SECONDS, absence
from monitor.core.jit import Records, kernel
from monitor.detect.records import ENDED, REPORTING
from monitor.detect.series import turnover
from monitor.detect.series.families import comes_and_goes
from monitor.detect.view import EngineView

PRESENCE = np.dtype(
    [
        ("group", "u8"),
        ("family", "u8"),
        ("last", "f8"),  # the time of the last reading
        ("ended", "f8"),  # and of the last from a member that has ended
        ("newest", "f8"),  # when the newest member began
        ("oldest", "f8"),  # and the oldest of those that report
        ("gap", "f4"),
        ("members", "i4"),  # that report
        ("gone", "i4"),  # members that ended lately
        ("unreplaced", "i4"),  # these two as in `GROUP`
        ("renewed", "i4"),
        ("has_grown", "?"),
        ("ahead", "f8"),  # of the wall clock, or 0; such members have a record of their own
        ("births", "f4"),  # the family's
        ("endings", "f4"),
    ]
)
"""One group in one shard. It is stored, for other workers."""

_NEWS, _UNCLEAR, _REPLACED = range(3)
_NEVER = -math.inf
_LAG = (SILENT_AFTER_GAPS * pl.col("gap")).clip(turnover.SAME_ROLLOUT)
"""A member that is so far behind others has stopped."""


class Verdicts(NamedTuple):
    replaced: list[str]
    due: list[str]
    """Those whose alert was held back, and is news."""


def presence(engine: EngineView, heard: float) -> Records:
    """A record for each group whose members come and go. `heard` is the wall clock's time of the
    engine's last reading."""
    groups, series = engine.groups, engine.series
    if not (is_wanted := comes_and_goes(groups)).any():
        return np.empty(0, PRESENCE)
    slots = np.flatnonzero(is_wanted[series["family"]] & series["timed"])
    own = {name: series[name][slots] for name in ("family", "latest", "count", "gap", "ending")}
    arrived = heard - (engine.stream[0]["clock"] - series["seen"][slots])
    ahead, patience = own["latest"] - arrived, SILENT_AFTER_GAPS * own["gap"]
    own["ahead"] = np.where(ahead > patience.clip(SILENT_AFTER_SECONDS) / 2, ahead, 0.0)
    own["first"] = _began(own, groups[own["family"]])
    last, first = pl.col("latest"), pl.col("first")
    # In a backlog, a shard's clock may not yet have shown that an earlier release is gone.
    reports = (pl.col("ending") == REPORTING) & (last >= last.max() - _LAG)
    ended = last.filter(~reports)
    sums = (
        pl.DataFrame(own)
        .group_by("family", is_ahead=pl.col("ahead") > 0, maintain_order=True)
        .agg(
            last=last.max(),
            ended=ended.max().fill_null(_NEVER),
            newest=first.max(),
            oldest=first.filter(reports).min().fill_null(math.inf),
            gap=pl.col("gap").max(),
            ahead=pl.col("ahead").max(),
            members=reports.sum(),
            gone=(ended > ended.max() - turnover.OVERLAP).sum(),
        )
    )
    rows, records = np.zeros(len(sums), PRESENCE), groups[sums["family"].to_numpy()]
    for name in sums.columns[2:]:
        rows[name] = sums[name].to_numpy()
    family = groups["family"][records["head"]]
    rows["group"], rows["family"] = records["key"], family["key"]
    rows["unreplaced"] = np.minimum(records["unreplaced"], rows["gone"])
    rows["renewed"], rows["has_grown"] = records["renewed"], records["born"] > _NEVER
    rows["births"], rows["endings"] = family["births"], family["endings"]
    return rows


def undecided(engine: EngineView) -> Records:
    """The slots of the series that have ended, and may have been replaced in another shard."""
    slots = np.flatnonzero(engine.series["ending"] == ENDED)
    if not len(slots):
        return slots
    series = engine.series[slots]
    return slots[comes_and_goes(engine.groups)[series["family"]] & series["timed"]]


def combine(shards: Sequence[Records]) -> pl.DataFrame:
    """A row for each group, with its family's columns beside it."""
    shard = np.repeat(np.arange(len(shards)), list(map(len, shards)))
    rows = pl.DataFrame(np.concatenate(shards)).with_columns(shard=shard)
    last, ended, members = pl.col("last"), pl.col("ended"), pl.col("members")
    # A few fast clocks must not make a stopped service seem to go on.
    size, is_ahead = members + pl.col("gone"), pl.col("ahead") > 0
    are_few = (2 * size.filter(is_ahead).sum() <= size.sum()).over("group")
    in_transit = SILENT_AFTER_GAPS * pl.col("gap") / 2
    error = (is_ahead & are_few) * (pl.col("ahead") + in_transit)
    rows = rows.with_columns(pl.col("last", "ended", "newest", "oldest") - error)
    # A shard with nothing left to read has not noticed that its members are gone.
    is_stale = (members > 0) & (last < last.max().over("family") - _LAG)
    rows = rows.with_columns(
        pl.col("gone", "unreplaced") + members * is_stale,
        pl.col("births", "endings") / pl.len().over("family", "shard"),
        members=members * ~is_stale,
        ended=pl.when(is_stale).then(last).otherwise(ended),
    )
    groups = rows.group_by("group", "family").agg(
        pl.col("last", "ended", "newest").max(),
        pl.col("members", "renewed", "births", "endings").sum(),
        pl.col("has_grown").any(),
        oldest=pl.col("oldest").filter(members > 0).min().fill_null(_NEVER),
        gone=pl.col("gone").filter(ended > ended.max() - turnover.OVERLAP).sum(),
        unreplaced=pl.col("unreplaced").filter(ended > pl.col("newest").max()).sum(),
    )
    began = pl.col("oldest").max()
    is_youngest = pl.col("oldest") == began
    gone_since = pl.col("gone").filter(ended >= began - turnover.SAME_ROLLOUT)
    families = groups.group_by("family").agg(
        pl.col("last", "newest").max().name.prefix("family_"),
        pl.col("members", "unreplaced", "births", "endings").sum().name.prefix("family_"),
        began=began,
        moved=pl.col("newest").filter(is_youngest & (2 * pl.col("renewed") < members)).max(),
        arrived=members.filter(is_youngest).max(),
        before=members.filter(~is_youngest).sum() + gone_since.sum(),
    )
    return groups.join(families.with_columns(pl.col("moved").fill_null(_NEVER)), "family")


def judge(engine: EngineView, combined: pl.DataFrame, idle: float) -> Verdicts:
    """`idle` is as for `Engine.sweep`."""
    slots, withheld = undecided(engine), engine.withheld()
    if not (len(slots) or len(withheld)):
        return Verdicts([], [])
    series, outcomes = engine.series[slots], np.zeros(len(slots), np.uint8)
    groups = _whole_groups(engine.groups[series["family"]], series, combined)
    series["silent"] &= ~np.isin(slots, withheld)
    _decide(groups, series, engine.stream, idle, outcomes)
    due = np.setdiff1d(withheld, slots[outcomes != _NEWS]).astype(np.int64)
    return Verdicts(engine.names[slots[outcomes == _REPLACED]], engine.names[due])


def _whole_groups(groups: Records, series: Records, combined: pl.DataFrame) -> Records:
    """Fill in each series' own copy of its group."""
    found = pl.DataFrame({"group": groups["key"]}).join(
        combined.unique("group"), "group", "left", maintain_order="left"
    )
    whole, family = {each.name: each.to_numpy() for each in found}, groups["family"]
    # What began with this series is no successor.
    settled = _began(series, groups) + GAPS_TO_JUDGE * series["gap"]
    for record, prefix in ((groups, ""), (family, "family_")):
        newest = whole[f"{prefix}newest"]
        has_grown = (newest > settled) | whole["has_grown"]
        record["seen"], record["born"] = whole[f"{prefix}last"], np.where(has_grown, newest, _NEVER)
        record["members"] = whole[f"{prefix}members"]
        record["unreplaced"] = whole[f"{prefix}unreplaced"]
    groups["renewed"], groups["is_new"] = whole["renewed"], False
    family["births"] = np.maximum(whole["family_births"], groups["born"] > _NEVER)
    family["endings"], family["restarted"] = whole["family_endings"], _NEVER
    is_new = whole["began"] > np.maximum(settled, series["latest"] - turnover.OVERLAP)
    family["moved"] = np.where(is_new, whole["moved"], _NEVER)
    family["arrived"], family["before"] = whole["arrived"], whole["before"]
    return groups


def _began(series: Records, groups: Records) -> Floats:
    """Each missed reading makes a series seem younger, but not so as to pass for a new member."""
    began: Floats = series["latest"] - (series["count"] - 1) * series["gap"]
    return began.clip(groups["first_began"], groups["last_began"])


@kernel
def _decide(
    groups: Records, table: Records, streams: Records, idle: float, outcomes: Records
) -> None:
    stream = streams[0]
    for index in range(len(table)):
        series, group = table[index], groups[index]
        away = max(idle + absence(series, stream, stream.now), group.family.seen - series.latest)
        series.seen = series.latest
        if turnover.is_replaced(group, group.family, series):
            outcomes[index] = _REPLACED
        elif turnover.may_be_replaced(group, group.family, series, away):
            outcomes[index] = _UNCLEAR
