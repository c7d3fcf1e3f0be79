"""A worker's shards and clients, from one failure to the next."""

import logging
from collections import Counter
from collections.abc import Sequence
from time import monotonic
from typing import Any

from monitor.backends.base import Output, Polled
from monitor.backends.kafka import claims
from monitor.backends.kafka.clients import UnavailableError
from monitor.backends.kafka.cluster import Partition
from monitor.backends.kafka.outbox import Routes, TopicOutbox
from monitor.backends.kafka.reader import Reader
from monitor.backends.kafka.records import Record
from monitor.backends.kafka.rekey import Forwarder
from monitor.backends.kafka.restore import Restored, restore
from monitor.backends.kafka.shard import Shard
from monitor.backends.kafka.site import Site, Spec
from monitor.backends.kafka.transactions import Writer, fence_departed
from monitor.backends.kafka.watch import Watch
from monitor.detect.shards import Shards

FORWARD_EVERY = 0.05

log = logging.getLogger(__name__)


class Session:
    """Any `UnavailableError` from it leaves its memory in doubt: close it and make another."""

    def __init__(
        self,
        site: Site,
        routes: Routes,
        worker: str,
        engines: Shards,
        outbox: TopicOutbox,
        losses: Counter[str],
    ) -> None:
        self.site = site
        self.held: dict[str, Shard] = {}
        self._routes, self._worker, self._engines = routes, worker, engines
        self._outbox, self._losses = outbox, losses
        for topic in routes.topics.values():
            site.cluster.ensure(topic)
        self._writer = Writer(site.cluster, site.plan, worker)
        self.reader = Reader(site.cluster, losses)
        self.watch = Watch(site)
        self._forwarder = site.rekeyed and Forwarder(
            site.rekeyed.name, site.layout.rekey_partitions
        )
        self._forwarded: list[Record] = []
        self._forward_after = 0.0
        self._drained = True
        self._credentials: Any = None

    def restore(self, specs: Sequence[Spec]) -> list[Restored]:
        """Slow, and safe to call from another thread."""
        site = self.site
        return restore(site, specs, lambda: fence_departed(site.cluster, site.plan, self._worker))

    def hold(self, restored: Restored, grant: int) -> None:
        shard = self.held[restored.spec.name] = Shard(self.site, restored, grant, self._engines)
        self.reader.add(shard.feed.lanes)
        self.watch.partitions = list(self.reader.lanes)
        self.watch.ends.update(restored.ends)
        self._losses.update(restored.losses)
        for part in (*restored.folded, restored.own):
            self._outbox.add(shard.spec.name, part.outbox, in_doubt=True)
            self._forwarded += self._routes.redirected(part.outbox)

    def drop(self, name: str) -> None:
        shard = self.held.pop(name)
        self.reader.remove(shard.feed.lanes)
        self.watch.partitions = list(self.reader.lanes)
        self._engines.drop(shard.spec.number)
        self._outbox.drop(name)
        if shard.engine is None:
            self._forwarded = []

    def read(self, timeout: float) -> list[Polled]:
        if self._forwarded or any(shard.feed.holding for shard in self.held.values()):
            timeout = min(timeout, 0.02)
        self._drained, polled = self.reader.read(timeout), []
        for shard in self.held.values():
            for batch, replay in shard.feed.take(self._drained):
                if shard.engine is not None:
                    polled.append(Polled(shard.spec.number, batch, replay))
                elif self._forwarder and not replay:
                    self._forwarded += self._forwarder.records(batch)
        return polled

    @property
    def ready(self) -> bool:
        if not self.site.plan.mode:
            return self.site.awaits_input
        return not any(shard.feed.replaying for shard in self.held.values())

    @property
    def caught_up(self) -> bool:
        lanes, ends = self.reader.lanes, self.watch.ends
        behind = any(lane.fetched < ends[partition] for partition, lane in lanes.items())
        return self.watch.reachable and not behind and (self._drained or not lanes)

    def lag(self) -> dict[str, int]:
        return {
            str(partition): max(self.watch.ends[partition], lane.fetched) - lane.position
            for partition, lane in self.reader.lanes.items()
        }

    @property
    def must_forward(self) -> bool:
        return bool(self._forwarded) and monotonic() >= self._forward_after

    def verify(self, credentials: Any) -> None:
        """Bring the plan up to date with all that could stand in the way of a commit."""
        site = self.site
        if credentials != self._credentials:
            if not site.is_current():
                raise UnavailableError("the topics have changed")
            site.plan.refresh()
            self._credentials = credentials
        if site.plan.mode == "keyed":
            own = [shard.claims for shard in self.held.values() if shard.claims]
            if series := claims.publish(site.plan, own, site.partitions):
                site.merge(f"the series {series!r} came on a second partition")

    def commit(self, output: Sequence[Output] | None, checkpoint: bool, credentials: Any) -> None:
        """With None for `output`, only what was forwarded is committed."""
        outputs = {part.shard: part for part in output or ()}
        records, self._forwarded = self._forwarded, []
        marks: dict[Partition, int] = {}
        waiting: dict[str, list[tuple[str, Record]]] = {}
        for name, shard in self.held.items():
            if output is None and shard.engine is not None:
                continue
            _, alerts, rejects = outputs.get(shard.spec.number) or Output(0, [], [])
            direct, waiting[name] = self._routes.records(shard.ledger, alerts, rejects)
            if own := shard.records(checkpoint, has_output=bool(alerts or rejects)):
                records += [*direct, *(record for _, record in waiting[name]), *own]
                marks |= shard.marks
        if records:
            self._writer.commit(records, marks, credentials)
        self._forward_after = monotonic() + FORWARD_EVERY
        for name, messages in waiting.items():
            self._outbox.add(name, messages, in_doubt=False)

    def close(self) -> None:
        self.watch.stop()
        self.reader.close()
        self._writer.close()
        self.site.plan.close()
