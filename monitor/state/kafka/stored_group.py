"""The state of a Kafka consumer group."""

from contextlib import closing
from dataclasses import replace

import msgspec

from monitor.config import Settings
from monitor.core.alert import Alert
from monitor.detect.engine import Engine
from monitor.state.kafka.stored import StoredGroup
from monitor.state.stored import holders, restore


class GroupPlace:
    def __init__(self, address: str, settings: Settings) -> None:
        running = msgspec.structs.replace(settings.running, input=address)
        self._settings = replace(settings, running=running)

    def read(self) -> list[Engine]:
        with closing(StoredGroup(self._settings)) as group:
            return list(self._engines(group).values())

    def reset(self, series: str) -> list[Alert]:
        resolved = []
        with closing(StoredGroup(self._settings)) as group:
            engines = self._engines(group)
            holding = holders(list(engines.values()), series)
            for shard, engine in engines.items():
                if engine in holding:
                    alerts = engine.forget(series)
                    group.rewrite(shard, engine.take_pages(), alerts)
                    resolved += alerts
        return resolved

    def _engines(self, group: StoredGroup) -> dict[int, Engine]:
        return {shard: restore(self._settings, pages) for shard, pages in group.pages().items()}
