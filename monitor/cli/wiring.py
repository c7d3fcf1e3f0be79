"""Putting a pipeline together from settings, and running it until a signal stops it."""

import signal
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace

from msgspec import structs

from monitor.config.policy import Policy
from monitor.core.signals import Handler, handling
from monitor.pipeline.listener import Listener
from monitor.pipeline.loop import Pipeline
from monitor.pipeline.reload import Reloader
from monitor.state.backend import Shards, open_backend


def assemble(
    policy: Policy, listeners: Sequence[Listener] = (), reloader: Reloader | None = None
) -> Pipeline:
    """Open the input, the targets and the metrics server that the policy's settings name."""
    settings, everyone = policy.settings, list(listeners)
    running = settings.running
    with ExitStack() as undo:
        if (settings.observing.listen or running.is_followed) and settings.observing.address():
            from monitor.observe.observer import Observer
            from monitor.observe.server import reachable

            everyone.append(observer := Observer(settings))
            undo.callback(observer.close)
            link = settings.paging.page_url or reachable(str(observer.url))
            settings = replace(settings, paging=structs.replace(settings.paging, page_url=link))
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
