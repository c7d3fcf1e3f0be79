"""`/metrics`. docs/metrics.md lists them."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from heapq import nlargest
from time import time

from prometheus_client import (
    CollectorRegistry,
    Histogram,
    Metric,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    InfoMetricFamily,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from monitor import __version__
from monitor.core.labels import with_safe_labels
from monitor.delivery.dispatcher import TargetStatus
from monitor.detect.records import KINDS
from monitor.observe import scan
from monitor.observe.snapshot import Published, Snapshot, Totals
from monitor.observe.watchlist import CAPACITY, Exported

_USUAL_REASONS = (
    *("columns", "encoding", "fields", "name", "nesting", "query", "schema", "series"),
    *("series_limit", "size", "syntax", "time", "tombstone", "unfinished", "value"),
)
"""Exported from zero, since `increase` misses the first count of a series that starts at it."""
_SECONDS = (0.0001, 0.00025, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10, 60)
_SERIES_GAUGES = {
    "value": "The last value.",
    "expected": "What the model expected the last value to be.",
    "low": "The lower edge of the normal band.",
    "high": "The upper edge of the normal band.",
    "score": "The last score.",
    "peak_score": "The highest score of the last one to two minutes.",
    "threshold": "The threshold in force.",
}
_RESERVED = re.compile(r"^(?=[\W_]{2})", re.ASCII)
"""Prometheus keeps for itself the label names that begin with two underscores."""
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


class Metrics(Collector):
    def __init__(self, published: Published) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._published = published
        self._started = time()
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        self.batch_seconds = self._timer("batch", "Time to score a batch.")
        self.commit_seconds = self._timer("commit", "Time to commit.")

    def render(self) -> bytes:
        series = "".join(_series_lines(self._published.snapshot.exported))
        return generate_latest(self._registry) + series.encode()

    def collect(self) -> Iterator[Metric]:
        totals, snapshot = self._published.totals, self._published.snapshot
        yield from _committed(totals)
        yield from _standing(snapshot)
        yield from self._health(totals, snapshot)
        if peers := [each for each in snapshot.status.targets if each.setting == "alertmanager"]:
            yield from _paging(peers)

    def _timer(self, step: str, text: str) -> Histogram:
        name = f"monitor_{step}_duration_seconds"
        return Histogram(name, text, buckets=_SECONDS, registry=self._registry)

    def _health(self, totals: Totals, snapshot: Snapshot) -> Iterator[Metric]:
        verdict = self._published.verdict()
        build = {"version": __version__, "detector": snapshot.detector}
        yield InfoMetricFamily("monitor_build", "The version and the detector.", value=build)
        model = dict(zip(("digest", "source"), snapshot.status.model, strict=True))
        yield InfoMetricFamily("monitor_model", "The model in force.", value=model)
        yield _gauge("healthy", "1 while /healthz answers 200.", verdict.healthy)
        yield _gauge("ready", "1 while /readyz answers 200.", verdict.ready)
        yield _gauge("problems", "How many problems /healthz lists.", len(verdict.problems))
        for name, event, moment in (
            ("start", "the monitor started", self._started),
            ("last_loop", "the loop last went round", self._published.liveness.last_beat()),
            ("last_reading", "a reading last arrived", snapshot.heard_at),
            ("last_commit", "a commit last succeeded", totals.committed_at),
        ):
            yield _gauge(f"{name}_timestamp_seconds", f"When {event}.", moment)
        unit, label = snapshot.status.lag_unit
        worst = dict(nlargest(CAPACITY, snapshot.status.lag.items(), key=lambda item: item[1]))
        yield _by(GaugeMetricFamily, f"lag_{unit}", f"Unread {unit}.", label, worst)


def _committed(totals: Totals) -> Iterator[Metric]:
    counts = totals.counts.tolist()
    for name, text, place in (
        ("readings", "Readings.", scan.READINGS),
        ("ignored", "Readings that the rule key `ignore` dropped.", scan.IGNORED),
        ("anomalies", "Readings that scored above their threshold.", scan.ANOMALIES),
        ("expected_anomalies", "How many would by chance.", scan.EXPECTED),
    ):
        yield CounterMetricFamily(f"monitor_{name}", text, counts[place])
    yield _by(CounterMetricFamily, "alerts", "Firing alerts.", "kind", totals.firing, KINDS)
    yield _by(CounterMetricFamily, "resolved", "Resolved alerts.", "kind", totals.resolved, KINDS)
    text = "Records that could not be used."
    yield _by(CounterMetricFamily, "rejected", text, "reason", totals.rejected, _USUAL_REASONS)
    edges = map(floatToGoString, (*scan.SCORE_EDGES, math.inf))
    buckets = list(zip(edges, totals.counts[scan.FIRST_BUCKET :].cumsum().tolist(), strict=True))
    yield HistogramMetricFamily("monitor_score", "Scores.", buckets, counts[scan.SCORE_SUM])


def _standing(snapshot: Snapshot) -> Iterator[Metric]:
    status, opened = snapshot.status, snapshot.open_counts
    yield _by(GaugeMetricFamily, "open_incidents", "Open incidents.", "kind", opened, KINDS)
    yield _gauge("series", "Series that this process watches.", snapshot.series)
    yield _gauge("exported_series", "Series that have gauges.", len(snapshot.exported.names))
    yield _gauge("shards", "Partitions held; 1 on files.", snapshot.shards)
    yield _gauge("caught_up", "1 while the input is known to be fully read.", status.caught_up)
    yield _gauge("saving", "1 while a checkpoint is under way.", status.saving)
    yield _gauge("outbox_messages", "Messages that await delivery.", status.outbox_depth)
    yield _by(CounterMetricFamily, "losses", "Losses of input or state.", "cause", status.losses)
    yield CounterMetricFamily("monitor_refused", "Messages that a target refused.", status.refused)
    reloads = {"success": snapshot.reloads[True], "failure": snapshot.reloads[False]}
    yield _by(CounterMetricFamily, "reloads", "Reloads of the settings.", "result", reloads)
    yield _gauge("last_reload_successful", "0 if it failed.", snapshot.reload_succeeded)


def _paging(peers: list[TargetStatus]) -> Iterator[Metric]:
    urls = [peer.name.split()[-1] for peer in peers]
    names = [f"{url} ({at + 1})" if url in urls[:at] else url for at, url in enumerate(urls)]
    for kind, name, text, values in (
        (GaugeMetricFamily, "up", "0 while sends fail.", [not peer.problem for peer in peers]),
        (GaugeMetricFamily, "waiting", "Alerts in the outbox.", [peer.waiting for peer in peers]),
        (CounterMetricFamily, "sent", "Pages sent.", [peer.counts["sent"] for peer in peers]),
        (CounterMetricFamily, "failures", "Failed requests.", [peer.failures for peer in peers]),
    ):
        by_peer = dict(zip(names, map(int, values), strict=True))
        yield _by(kind, f"alertmanager_{name}", text, "peer", by_peer)
    dropped = max(peer.counts["dropped"] for peer in peers)
    yield CounterMetricFamily("monitor_alertmanager_dropped", "Pages given up on.", dropped)


def _gauge(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(f"monitor_{name}", text, float(value))


def _by(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    text: str,
    label: str,
    values: Mapping[str, int],
    from_zero: Iterable[str] = (),
) -> Metric:
    family = kind(f"monitor_{name}", text, labels=[label])
    for key, value in {**dict.fromkeys(from_zero, 0), **values}.items():
        # A file's name need not be valid UTF-8.
        family.add_metric([key.encode(errors="backslashreplace").decode()], value)
    return family


def _series_lines(exported: Exported) -> Iterator[str]:
    """Written directly: the client's encoder would hold the loop up several times as long."""
    labels = {name: f'series="{name.translate(_ESCAPES)}"' for name in exported.names}
    for field, text in _SERIES_GAUGES.items():
        yield _heading(field, text)
        for label, value in zip(labels.values(), exported.latest[field].tolist(), strict=True):
            if math.isfinite(value):
                yield f"monitor_series_{field}{{{label}}} {value!r}\n"
    yield _heading("info", "Always 1, with the labels that the series came with.")
    for name, own in zip(exported.names, exported.labels, strict=True):
        yield _info_line(name, tuple(own.items()))
    yield _heading("incident", "1 while an incident is open.")
    for name, kinds in exported.incidents.items():
        for kind in kinds:
            yield f'monitor_series_incident{{kind="{kind}",{labels[name]}}} 1\n'


@lru_cache(2 * CAPACITY)
def _info_line(name: str, own: tuple[tuple[str, str], ...]) -> str:
    renamed = {_RESERVED.sub("exported", label): text for label, text in own}
    labels = with_safe_labels({"series": name}, renamed)
    pairs = (f'{label}="{text.translate(_ESCAPES)}"' for label, text in labels.items())
    return f"monitor_series_info{{{','.join(pairs)}}} 1\n"


def _heading(field: str, text: str) -> str:
    return f"# HELP monitor_series_{field} {text}\n# TYPE monitor_series_{field} gauge\n"
