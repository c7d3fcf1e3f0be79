"""Trying each query on a Prometheus server."""

from dataclasses import replace

from monitor.cli.check.findings import CheckWarning
from monitor.cli.check.sample import Sample
from monitor.config import Settings
from monitor.config.period import PeriodSettings
from monitor.core.text import counted
from monitor.sources.base import Progress
from monitor.sources.prometheus.source import Prometheus

RECENT_STEPS = 60


def check_input(settings: Settings, sample: Sample) -> str:
    """The sample is of the latest steps, whose series a run would watch, or else of the history."""
    Prometheus.check(str(settings.running.input), settings, follow=True)
    recent = settings.prometheus.delay + RECENT_STEPS * settings.prometheus.step
    source = _read(replace(settings, period=PeriodSettings(since=f"{recent:.0f}s")), sample)
    if not any(cursor.place.metrics for cursor in source.reader.cursors):
        source = _read(settings, sample)
    counts = (f"{c.query.name} {counted(c.series, 'series')}" for c in source.reader.cursors)
    found = f"{source.server.name}: {', '.join(counts)}"
    if source.reader.warnings:
        raise CheckWarning("; ".join([found, *source.reader.warnings]))
    return found


def _read(settings: Settings, sample: Sample) -> Prometheus:
    source = Prometheus(str(settings.running.input), settings, Progress(), follow=False)
    source.reader.is_logging = False
    sample.take(source.batches())
    return source
