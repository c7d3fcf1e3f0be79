"""Asking the cluster once a second whether it is there, and how far the partitions reach."""

import threading
from collections.abc import Sequence
from time import monotonic

from monitor.backends.kafka.cluster import Partition
from monitor.backends.kafka.site import Site
from monitor.errors import MonitorError

EVERY = 1.0
STALE_AFTER = 3.0


class Watch(threading.Thread):
    def __init__(self, site: Site) -> None:
        super().__init__(name="kafka-watch", daemon=True)
        self.partitions: Sequence[Partition] = ()
        self.ends: dict[Partition, int] = {}
        self.topics_changed = False
        self._site = site
        self._answered = monotonic()
        self._failure = ""
        self._stopping = threading.Event()
        self.start()

    @property
    def reachable(self) -> bool:
        recent = max(self._site.cluster.trouble.when, monotonic() - STALE_AFTER)
        return self._answered > recent

    @property
    def problem(self) -> str:
        if monotonic() - self._answered < STALE_AFTER:
            return ""
        return self._failure or f"Kafka at {self._site.cluster.servers} does not answer"

    def run(self) -> None:
        while not self._stopping.wait(EVERY):
            try:
                self.topics_changed |= not self._site.is_current()
                self._site.plan.follow()
                self.ends.update(self._site.cluster.offsets(self.partitions, stable=True))
                self._answered, self._failure = monotonic(), ""
            except MonitorError as error:
                self._failure = str(error)

    def stop(self) -> None:
        self._stopping.set()
