"""The engines that one process holds: one for a file run, one for each Kafka partition."""

from collections.abc import Mapping

from monitor.config.policy import Policy
from monitor.detect.engine import Engine
from monitor.state.pages import restore_engine


class Shards:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.engines: dict[int, Engine] = {}

    def open(self, shard: int, pages: Mapping[int, bytes]) -> Engine:
        """Start a shard from its stored pages, if any. Raises `StateError` if they are unfit."""
        self.engines[shard] = restore_engine(self.policy, pages)
        return self.engines[shard]

    def drop(self, shard: int) -> None:
        self.engines.pop(shard, None)
