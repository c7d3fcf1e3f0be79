"""An input with no scheme: files, a named pipe or standard input."""

import os
from collections.abc import Iterator, Sequence

from monitor.config import Settings
from monitor.config.reading import ReadSettings
from monitor.core.batch import Batch
from monitor.core.errors import ConfigError
from monitor.core.files import absolute
from monitor.formats import expand, read_batches
from monitor.sources.base import Advance, Progress, Source
from monitor.sources.pipe import Pipe, is_pipe


class Local(Source):
    """Reads files once, with no position to keep. `open` gives a `Pipe` or a `Tail` otherwise."""

    def __init__(self, address: str, settings: Settings, progress: Progress, follow: bool) -> None:
        super().__init__(address, settings, progress, follow)
        self._batches = read_batches(settings.reading, input_files(address, settings))

    @classmethod
    def open(cls, address: str, settings: Settings, progress: Progress, follow: bool) -> Source:
        from monitor.sources.files.tail import Tail  # `score` and `fit` do without.

        kind = Pipe if is_pipe(address) else Tail if progress.state_files else cls
        return kind(address, settings, progress, follow)

    @classmethod
    def check(cls, address: str, settings: Settings, follow: bool) -> None:
        if absolute(address) in settings.running.written:
            raise ConfigError(f"{address} is both the input and a target; name another file")
        if not follow:
            expand([address])

    def read(self, timeout: float) -> Batch | None:
        batch = next(self._batches, None)
        self.caught_up = self.finished = batch is None
        return batch

    @classmethod
    def replay(
        cls, reading: ReadSettings, journal: list[bytes], progress: Progress
    ) -> Iterator[Batch]:
        from monitor.sources.files.replay import replay

        return replay(reading, journal, progress)

    @classmethod
    def read_all(
        cls, addresses: Sequence[str], settings: Settings, advance: Advance
    ) -> Iterator[Batch]:
        sizes = [path.stat().st_size if path.is_file() else None for path in expand(addresses)]
        total = None if None in sizes else sum(filter(None, sizes))
        return read_batches(settings.reading, addresses, lambda done: advance(done, total))


def input_files(address: str, settings: Settings) -> list[str]:
    ours = settings.running.written | {os.path.realpath("/dev/stdout")}
    return [str(path) for path in expand([address]) if absolute(str(path)) not in ours]
