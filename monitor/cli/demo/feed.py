"""The plant's readings as JSON, at the pace of the clock, and sending them to a target."""

import logging
import signal
from collections.abc import Iterator
from contextlib import closing, suppress
from threading import Event
from time import monotonic, sleep, time

import msgspec

from monitor.cli.demo import plant
from monitor.clients.backoff import backoff
from monitor.config import Settings
from monitor.core.errors import ConfigError, DeliveryError, MonitorError, RetryableError
from monitor.core.signals import exit_at_once, handling
from monitor.core.wording import rfc3339
from monitor.delivery.outbox import Message
from monitor.delivery.sinks import open_sink, sink_kind
from monitor.delivery.sinks.base import Sink

log = logging.getLogger(__name__)
_OTHER_FORMATS = (".csv", ".tsv", ".parquet", ".gz")


class Feed:
    def __init__(self, duration: float, blips: tuple[plant.Fault, ...] = ()) -> None:
        self.origin = float(round(time()))
        """The start, in seconds since the epoch."""
        self.stopping = Event()
        self._duration, self._faults = duration, plant.FAULTS + blips

    def __iter__(self) -> Iterator[list[Message]]:
        """Yield the plant's history at once, and then each moment as it comes."""
        started, messages = monotonic(), []
        for moment, values in plant.simulate(plant.SENSORS, self._faults):
            if moment > self._duration:
                return
            stamp = rfc3339(self.origin + moment)
            for name, value in values.items():
                record = {"time": stamp, "series": name, "value": value}
                messages.append(Message(name, msgspec.json.encode(record)))
            if moment >= 0:
                if self.stopping.wait(started + moment - monotonic()):
                    return
                yield messages
                messages = []


def send(settings: Settings, target: str, duration: float) -> None:
    feed, sent = Feed(duration), 0
    with (
        handling({signal.SIGTERM: exit_at_once}),
        suppress(KeyboardInterrupt),
        closing(_open(target, settings)) as sink,
        handling({signal.SIGTERM: signal.default_int_handler}),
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
            sleep(pause)
        else:
            return


def _open(target: str, settings: Settings) -> Sink:
    if sink_kind(target) == "file" and target.lower().endswith(_OTHER_FORMATS):
        raise ConfigError("--feed must be a file for JSON Lines, - or kafka://host:port/topic")
    return open_sink(target, settings)
