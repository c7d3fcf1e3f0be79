"""One reader for each input topic, so that all its partitions are read alike."""

from collections.abc import Sequence
from functools import partial

from confluent_kafka import Message

from monitor.clients.kafka.cluster import Cluster
from monitor.formats import MessageDecoder, TopicReader
from monitor.sources.kafka.feed import PartitionBuffer
from monitor.sources.kafka.sample import by_number, first_messages

SAMPLE = 2000
FEWEST_PER_PARTITION = 20


class Readers:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._readers: dict[str, TopicReader] = {}

    def share(self, buffers: Sequence[PartitionBuffer]) -> None:
        """For one shard. Its first place in each topic stores what the reader has judged."""
        storing = set[str]()
        for buffer in buffers:
            decoder = getattr(buffer.decode, "__self__", None)
            if not isinstance(decoder, MessageDecoder):
                continue  # The readings were decoded before they were forwarded.
            name = decoder.topic
            if name not in self._readers:
                stored = (each.place.judged for each in buffers if each.place.partition[0] == name)
                snapshot = bytes(next(filter(None, stored), b""))
                sample = partial(self._sample, name)
                self._readers[name] = TopicReader(decoder.reader.settings, name, sample, snapshot)
            decoder.reader = self._readers[name]
            buffer.judged = bytes if name in storing else decoder.reader.snapshot
            storing.add(name)

    def _sample(self, name: str) -> dict[int, list[Message]]:
        (topic,) = self._cluster.require([name])
        count = max(SAMPLE // topic.size, FEWEST_PER_PARTITION)
        return by_number(first_messages(self._cluster, topic.partitions, count), name)
