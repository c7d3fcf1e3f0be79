"""Asking the cluster once a second whether it is there, and how far the partitions reach.

It also takes in the plan, and so the commands.
"""

import threading
from collections.abc import Sequence
from time import monotonic

from monitor.clients.kafka.cluster import Partition
from monitor.core.errors import MonitorError
from monitor.state.kafka.group.agreement import Agreement
from monitor.state.kafka.group.topology import Topology

EVERY = 1.0
FOLLOW_EVERY = 0.1
STALE_AFTER = 3.0


class Poller(threading.Thread):
    def __init__(self, topology: Topology, worker: str) -> None:
        super().__init__(name="kafka-poller", daemon=True)
        self.partitions: Sequence[Partition] = ()
        self.ends: dict[Partition, int] = {}
        self.topics_changed = False
        self.agreement = Agreement(topology.cluster, topology.plan, worker)
        self._topology = topology
        self._answered = monotonic()
        self._failure = ""
        self._stopping = threading.Event()
        self.start()

    @property
    def reachable(self) -> bool:
        recent = max(self._topology.cluster.last_error.when, monotonic() - STALE_AFTER)
        return self._answered > recent

    @property
    def problem(self) -> str:
        if monotonic() - self._answered < STALE_AFTER:
            return ""
        return self._failure or str(self._topology.cluster.silence("find the input's end"))

    def run(self) -> None:
        asked = monotonic()
        while not self._stopping.wait(FOLLOW_EVERY):
            try:
                self._topology.plan.follow()
                if monotonic() - asked < EVERY:
                    continue
                asked = monotonic()
                self.topics_changed |= not self._topology.is_current()
                self.ends.update(self._topology.cluster.offsets(self.partitions, stable=True))
                self._answered, self._failure = monotonic(), ""
                self.agreement.check()
            except MonitorError as error:
                self._failure = str(error)

    def stop(self) -> None:
        self._stopping.set()
