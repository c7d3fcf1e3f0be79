"""Putting a pipeline together from settings, and running it until a signal stops it."""

import signal
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from monitor.clients.kafka.address import is_kafka
from monitor.config import Settings
from monitor.config.policy import Policy
from monitor.core.signals import Handler, handling
from monitor.pipeline.listener import Listener
from monitor.pipeline.loop import Pipeline
from monitor.pipeline.reload import Reloader
from monitor.state.backend import Backend
from monitor.state.shards import Shards


def open_backend(settings: Settings, shards: Shards) -> Backend:
    if is_kafka(settings.running.input):
        from monitor.state.kafka.backend import KafkaBackend

        return KafkaBackend(settings, shards)
    from monitor.state.sqlite.backend import SqliteBackend

    return SqliteBackend(settings, shards)


def assemble(
    policy: Policy, listeners: Sequence[Listener] = (), reloader: Reloader | None = None
) -> Pipeline:
    """Open the input, the metrics server and the pagers that the policy's settings name."""
    settings, everyone = policy.settings, list(listeners)
    running = settings.running
    with ExitStack() as undo:
        pager = None
        if settings.paging.alertmanager:
            from monitor.delivery.sinks.alertmanager import AlertmanagerPager

            pager = AlertmanagerPager(settings)
            everyone.append(pager)
            undo.callback(pager.close)
        wanted = settings.observing.listen or running.follow or is_kafka(running.input)
        if wanted and settings.observing.address():
            from monitor.observe.observer import Observer

            everyone.append(Observer(settings, pager))
            undo.callback(everyone[-1].close)
        backend = open_backend(settings, Shards(policy))
        undo.pop_all()
    return Pipeline(backend, everyone, reloader, running.until_idle)


def run_with_signals(pipeline: Pipeline, on_hangup: Callable[[], None] | None = None) -> None:
    """SIGTERM and Ctrl-C stop cleanly. A second Ctrl-C stops at once."""

    def stop(*_: object) -> None:
        pipeline.stop()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    handlers: dict[int, Handler] = {signal.SIGTERM: stop, signal.SIGINT: stop}
    if on_hangup:
        handlers[signal.SIGHUP] = lambda *_: on_hangup()
    with handling(handlers):
        pipeline.run()
