"""Feeding a topic or a file, for a monitor that runs elsewhere."""

import logging
import signal
import time
from contextlib import closing, suppress

from monitor.cli.demo import plant
from monitor.cli.demo.feed import Feed
from monitor.clients.backoff import backoff
from monitor.config import Settings
from monitor.core.errors import ConfigError, DeliveryError, MonitorError, RetryableError
from monitor.core.signals import handling
from monitor.delivery.outbox import Message
from monitor.delivery.sinks import open_sink, sink_kind
from monitor.delivery.sinks.base import Sink

log = logging.getLogger(__name__)

_OTHER_FORMATS = (".csv", ".tsv", ".parquet", ".gz")


def send(settings: Settings, target: str, duration: float) -> None:
    feed, sent = Feed(duration), 0
    with (
        handling({signal.SIGTERM: signal.default_int_handler}),
        suppress(KeyboardInterrupt),
        closing(_open(target, settings)) as sink,
    ):
        for messages in feed:
            deliver(sink, messages, has_worked=sent > 0)
            if not sent:
                log.info("Feeding %d simulated sensors to %s", len(plant.SENSORS), sink.name)
            sent += len(messages)
    log.info("Done: %s readings sent", f"{sent:,}")


def deliver(sink: Sink, messages: list[Message], has_worked: bool) -> None:
    """Wait out an outage, but not a target that has never answered."""
    for pause in backoff():
        try:
            sink.send(messages)
        except DeliveryError as error:
            if not (has_worked and isinstance(error, RetryableError)):
                raise MonitorError(f"cannot feed {sink.name}: {error}") from None
            log.warning("Cannot feed %s, and will try again: %s", sink.name, error)
            messages = messages[error.handled :]
            time.sleep(pause)
        else:
            return


def _open(target: str, settings: Settings) -> Sink:
    if sink_kind(target) == "file" and target.lower().endswith(_OTHER_FORMATS):
        raise ConfigError("--feed must be a file for JSON Lines, - or kafka://host:port/topic")
    return open_sink(target, settings)
