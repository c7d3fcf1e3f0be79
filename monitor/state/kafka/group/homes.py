"""Finding the partition that each series now comes on, from the input itself."""

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from itertools import islice

import numpy as np
import polars as pl

from monitor.clients.kafka.cluster import Cluster, Partition
from monitor.clients.kafka.scan import Scan
from monitor.config.policy import Policy
from monitor.core.batch import Batch
from monitor.core.errors import MonitorError
from monitor.formats import MessageDecoder
from monitor.stages import claims_of

FIRST_WINDOW = 60.0
BATCH = 20_000

_SPAN = pl.col("first").min(), pl.col("last").max(), pl.col("time").max()


def find_homes(
    cluster: Cluster, ends: Mapping[Partition, int], policy: Policy, names: Collection[str]
) -> dict[str, Partition]:
    """Where each series last came. Reads back from `ends`, in ever longer windows of time."""
    partitions, firsts = list(ends), cluster.offsets(ends, first=True)
    homes: dict[str, Partition] = {}
    missing, now, window = set(names), time.time(), FIRST_WINDOW
    while missing and any(firsts[at] < ends[at] for at in partitions):
        starts = cluster.offsets_at(ends, now - window) if window < now else firsts
        spans = [
            span.with_columns(partition=number)
            for number, at in enumerate(partitions)
            for span in _spans(cluster, at, range(starts[at], ends[at]), policy)
        ]
        for name, number in _latest(pl.concat(spans), partitions) if spans else ():
            homes.setdefault(name, partitions[number])
        missing.difference_update(homes)
        ends, window = starts, 2 * window
    return homes


def _spans(
    cluster: Cluster, partition: Partition, offsets: range, policy: Policy
) -> Iterator[pl.DataFrame]:
    """When each series' first and last messages were sent."""
    if not offsets:
        return
    decoder, spans = MessageDecoder(policy.settings.reading, *partition), list[pl.DataFrame]()
    with closing(Scan(cluster, {partition: offsets.start})) as scan:
        stream = (
            each for each in scan.until({partition: offsets.stop}) if each.offset() in offsets
        )
        while messages := list(islice(stream, BATCH)):
            batch = decoder.decode(messages)
            sent = np.array([message.timestamp()[1] for message in messages])[batch.record]
            columns = {"name": batch.series, "first": sent, "last": sent, "time": batch.time}
            found = _with_claims(pl.DataFrame(columns), batch, policy)
            spans = [pl.concat([*spans, found]).group_by("name").agg(_SPAN)]
    yield from spans


def _with_claims(spans: pl.DataFrame, batch: Batch, policy: Policy) -> pl.DataFrame:
    """Add each reading again under the names that the stages keep it by."""
    firsts = ((batch.series[at], batch.identify(at)) for at in batch.series.arg_unique())
    pairs = [(name, claim) for name, known in firsts for claim in claims_of(policy, name, known)]
    claims = pl.DataFrame(pairs, {"name": pl.String, "claim": pl.String}, orient="row")
    claimed = spans.join(claims, on="name").with_columns(name="claim").drop("claim")
    return pl.concat([spans, claimed])


def _latest(spans: pl.DataFrame, partitions: list[Partition]) -> Iterator[tuple[str, int]]:
    ordered = spans.sort("last", "time")
    overlaps = ordered.filter(pl.col("first") < pl.col("last").shift().over("name"))
    for name, number in overlaps.select("name", "partition").iter_rows():
        raise MonitorError(
            f"the feed is not keyed by series: {name!r} comes on {partitions[number]} "
            "and on another partition in turn. Nothing was changed"
        )
    return ordered.unique("name", keep="last").select("name", "partition").iter_rows()
