"""Topics. `monitor run` reads them through its own backend, which stores offsets with the state."""

from collections.abc import Iterator, Sequence

from monitor.config import Settings
from monitor.core.batch import Batch
from monitor.sources.base import Advance, Source


class KafkaSource(Source):
    backend = "kafka"

    @classmethod
    def read_all(
        cls, addresses: Sequence[str], settings: Settings, advance: Advance
    ) -> Iterator[Batch]:
        from monitor.sources.kafka.recorded import read_topics  # It loads librdkafka.

        for address in addresses:
            yield from read_topics(address, settings, advance)
