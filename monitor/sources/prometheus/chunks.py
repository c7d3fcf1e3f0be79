"""The readings of some queries over some steps. The journal stores them as they were answered."""

from collections.abc import Container, Mapping
from functools import lru_cache

import msgspec
import numpy as np
import polars as pl

from monitor.core.batch import Batch, Identity, Poll, Position, Reject
from monitor.core.wording import rfc3339
from monitor.sources.prometheus.api import Answer
from monitor.sources.prometheus.queries import Query
from monitor.sources.prometheus.samples import read_samples

_BYTES_PER_SERIES = 200


class Series(msgspec.Struct, array_like=True, gc=False):
    name: str
    metric: str
    labels: dict[str, str]
    query: str


class Chunk(msgspec.Struct):
    """Step by step, and within a step by query and then by name."""

    series: list[Series] = []
    times: list[float] = []
    counts: list[int] = []
    """The readings at each of the times."""
    codes: bytes = b""
    """Each reading's index into `series`, as little-endian 32-bit numbers.

    Empty if every series has every step.
    """
    values: bytes = b""
    rejects: list[Reject] = []
    poll: Poll | None = None
    spared: list[str] = []
    """Series without readings that are not paused or dropped with the rest of their metric."""

    @property
    def size(self) -> int:
        count = len(self.series) + len(self.spared)
        return len(self.codes) + len(self.values) + _BYTES_PER_SERIES * count

    def batch(self) -> Batch:
        series, code = self.series, np.frombuffer(self.codes, "<u4")
        if self.values and not self.codes:
            code = np.tile(np.arange(len(series), dtype=np.uint32), len(self.times))

        def identify(reading: int) -> Identity:
            own = series[code[reading]]
            return Identity(own.labels, own.name, "value")

        return Batch(
            names=pl.Series([each.name for each in series] + self.spared, dtype=pl.String),
            time=np.repeat(np.array(self.times, np.float64), self.counts),
            value=np.frombuffer(self.values, "<f8").copy(),
            record=np.arange(len(code)),
            locate=lambda record: {"query": series[code[record]].query},
            identify=identify,
            rejects=self.rejects,
            code=code,
            poll=self.poll,
        )


def chunk_of(answers: Mapping[Query, Answer], steps: range, but: Container[str] = ()) -> Chunk:
    """Raises `ValueError` if the answers do not hold samples."""
    series, lists = [], []
    for query, answer in answers.items():
        named = zip(series_of(query, answer), (each.values for each in answer.results), strict=True)
        for own, samples in sorted(named, key=lambda pair: pair[0].name):
            if len(samples) and own.name not in but:
                series.append(own)
                lists.append(samples)
    counts, times, values = read_samples(lists)
    firsts: dict[str, int] = {}
    codes = [firsts.setdefault(each.name, at) for at, each in enumerate(series)]
    grid = [each / 1000 for each in steps]
    is_full = len(firsts) == len(series) and (counts == len(steps)).all()
    if is_full and (times.reshape(-1, len(steps)) == grid).all() and not np.isinf(values).any():
        by_step = values.astype("<f8", copy=False).reshape(-1, len(steps)).T
        return Chunk(series, grid, [len(series)] * len(steps), values=by_step.tobytes())
    code = np.repeat(np.array(codes, np.uint32), counts)
    place = np.rint((times * 1000 - steps[0]) / steps.step)
    # A cache may widen the range, into steps that are another chunk's.
    is_kept = (place >= 0) & (place < len(steps))
    faults = [("value", "the value is infinite", np.isinf(values))]
    if len(firsts) < len(series):
        is_repeat = np.ones(len(code), bool)
        is_repeat[np.unique(place * len(series) + code, return_index=True)[1]] = False
        faults.append(("series", "two results have this name; name each query", is_repeat))
    rejects = []
    for reason, detail, is_faulty in faults:
        for at in np.flatnonzero(is_faulty & is_kept).tolist():
            own = series[code[at]]
            where = position(own.query, times[at])
            rejects.append(
                Reject(reason, f"{own.name}: {detail}", where, f"{own.name} {values[at]}")
            )
        is_kept &= ~is_faulty
    if not is_kept.all():
        place, code, values = place[is_kept], code[is_kept], values[is_kept]
    step = place.astype(np.uint16)
    order = np.argsort(step, kind="stable")
    return Chunk(
        series=series,
        times=grid,
        counts=np.bincount(step, minlength=len(steps)).tolist(),
        codes=code[order].astype("<u4", copy=False).tobytes(),
        values=values[order].astype("<f8", copy=False).tobytes(),
        rejects=rejects,
    )


def series_of(query: Query, answer: Answer) -> list[Series]:
    return [_series(query, bytes(each.metric)) for each in answer.results]


@lru_cache(10_000)
def _series(query: Query, labels: bytes) -> Series:
    metric, name, own = query.identify(msgspec.json.decode(labels, type=dict[str, str]))
    return Series(name, metric, own, query.name)


def position(query: str, time: float) -> Position:
    return {"query": query, "time": str(rfc3339(float(time)))}
