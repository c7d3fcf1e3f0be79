"""Topics. `monitor run` reads them through its own backend, which stores offsets with the state."""

from collections.abc import Iterator

from monitor.core.batch import Batch
from monitor.core.errors import ConfigError
from monitor.sources.base import Source


class KafkaSource(Source):
    backend = "kafka"

    @classmethod
    def read_all(cls, *_: object, **__: object) -> Iterator[Batch]:
        raise ConfigError("only `monitor run` and `monitor check` read a topic; name a file")
