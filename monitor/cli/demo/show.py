"""The demo: the feed goes through a pipe into the pipeline that `monitor run` uses."""

import logging
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

from msgspec import structs

from monitor.cli.demo import plant
from monitor.cli.demo.feed import Feed
from monitor.cli.demo.findings import Findings
from monitor.cli.demo.on_call import OnCall
from monitor.cli.wiring import assemble, run_with_signals
from monitor.config import Settings
from monitor.config.policy import Policy
from monitor.config.reading import ReadSettings
from monitor.config.running import RunSettings
from monitor.delivery.sinks.lines import as_lines
from monitor.detect.engine import Engine
from monitor.formats import StreamDecoder
from monitor.observe.observer import Observer
from monitor.pipeline.tally import Tally
from monitor.state.model_file import load_policy

log = logging.getLogger(__name__)


def show(settings: Settings, duration: float) -> None:
    # Simulated faults must never reach the pagers, targets or state that a config names.
    isolated = Settings(
        reading=ReadSettings(format="json", timezone=settings.reading.timezone),
        detection=settings.detection,
        observing=structs.replace(settings.observing, listen="off"),
        overrides=settings.overrides,
    )
    policy = load_policy(isolated)
    observer = Observer(replace(isolated, observing=settings.observing))
    with closing(observer), _unexplained_columns():
        _load_kernels(policy)
        feed = Feed(duration, plant.BLIPS)
        tally, findings = Tally(), Findings(feed.origin)
        on_call = OnCall(feed.origin, observer.url)
        log.info(
            "Watching %d simulated sensors with %d planted faults; Ctrl-C stops",
            len(plant.SENSORS),
            len(plant.FAULTS),
        )
        with _piped(feed) as path:
            piped = Policy(replace(isolated, running=RunSettings(input=path)), policy.model)
            run_with_signals(assemble(piped, [tally, observer, findings, on_call]))
    for line in (f"Done: {tally.summary()}", *findings.summary(), *on_call.summary()):
        log.info("%s", line)


def _load_kernels(policy: Policy) -> None:
    """A first run compiles them, which should not eat into the demo's time."""
    engine, decoder = Engine(policy), StreamDecoder(policy.settings.reading, "the sensors")
    batch = decoder.feed(as_lines(next(iter(Feed(0.0)))))
    with closing(Observer(policy.settings)) as unserved:
        unserved.scored(engine, engine.process(batch), 0.0)
    engine.sweep(0.0)


@contextmanager
def _unexplained_columns() -> Iterator[None]:
    """How the demo reads its own records is of no interest."""
    formats = logging.getLogger("monitor.formats")
    formats.setLevel(logging.WARNING)
    try:
        yield
    finally:
        formats.setLevel(logging.NOTSET)


@contextmanager
def _piped(feed: Feed) -> Iterator[str]:
    """Give the path of a pipe that carries the feed, and ends when it does."""
    reader, writer = os.pipe()

    def write() -> None:
        with suppress(BrokenPipeError), os.fdopen(writer, "wb") as pipe:
            for messages in feed:
                pipe.write(as_lines(messages))
                pipe.flush()

    with ThreadPoolExecutor(1, "feed") as pool:
        writing = pool.submit(write)
        try:
            yield f"/dev/fd/{reader}"
        finally:
            feed.stopping.set()
            os.close(reader)
    writing.result()
