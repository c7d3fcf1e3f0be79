"""Opening the sinks that the settings name."""

from collections.abc import Collection
from pathlib import Path

from monitor.clients.kafka.address import is_kafka
from monitor.config import Settings
from monitor.core.errors import ConfigError
from monitor.delivery.base import Route, Sink
from monitor.delivery.sinks.lines import FileSink, StdoutSink


def open_sinks(settings: Settings, skip: Collection[Route] = ()) -> dict[Route, Sink]:
    """Alerts go to standard output by default. `skip` has the routes that a backend serves."""
    targets: dict[Route, str | None] = {
        "alerts": settings.running.alerts or "-",
        "rejects": settings.running.rejects,
    }
    sinks = {
        route: _open(route, target, settings)
        for route, target in targets.items()
        if target and route not in skip
    }
    if settings.paging.webhook and "webhook" not in skip:
        from monitor.delivery.sinks.webhook import WebhookSink

        sinks["webhook"] = WebhookSink(settings.paging, settings.detection.every_exceedance)
    return sinks


def _open(route: Route, target: str, settings: Settings) -> Sink:
    if target == "-":
        return StdoutSink()
    if is_kafka(target):
        from monitor.delivery.sinks.kafka import KafkaSink

        return KafkaSink(target, settings.kafka)
    if "://" in target:
        raise ConfigError(
            f"{route} must be a file, - or kafka://host:port/topic; for HTTP, set webhook"
        )
    return FileSink(Path(target).expanduser())
