"""The kinds of target, and opening those that the settings name."""

from collections.abc import Mapping
from pkgutil import resolve_name

from monitor.config import Settings
from monitor.core.errors import ConfigError
from monitor.core.files import url_scheme
from monitor.delivery.outbox import PAGERS, setting_of
from monitor.delivery.sinks.base import Sink

SINKS = {
    "-": "monitor.delivery.sinks.lines:StdoutSink",
    "file": "monitor.delivery.sinks.lines:FileSink",
    "kafka://": "monitor.delivery.sinks.kafka:KafkaSink",
    "webhook": "monitor.delivery.sinks.webhook:WebhookSink",
    "alertmanager": "monitor.delivery.sinks.alertmanager:AlertmanagerSink",
}
"""By a pager's setting, or else by the address. Each is given the address and the settings."""


def sink_kind(address: str, setting: str = "alerts") -> str:
    kind = setting if setting in PAGERS else url_scheme(address) or ("file", "-")[address == "-"]
    if kind not in SINKS:
        known = " or ".join(each for each in SINKS if "://" in each)
        raise ConfigError(f"a target is a file, - or begins with {known}; for HTTP, set webhook")
    return kind


def open_sink(address: str, settings: Settings, setting: str = "alerts") -> Sink:
    sink: Sink = resolve_name(SINKS[sink_kind(address, setting)])(address, settings)
    return sink


def open_sinks(targets: Mapping[str, str], settings: Settings) -> dict[str, Sink]:
    return {queue: open_sink(to, settings, setting_of(queue)) for queue, to in targets.items()}
