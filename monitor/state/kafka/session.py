"""A worker's shards and clients, from one failure to the next."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from time import monotonic
from typing import Any

from monitor.clients.kafka.clients import UnavailableError
from monitor.clients.kafka.cluster import Partition
from monitor.config.policy import Policy
from monitor.sources.kafka.fetcher import Fetcher
from monitor.state.backend import Output, Polled, Shards
from monitor.state.checkpoints import StepSize
from monitor.state.kafka.archive import history_records
from monitor.state.kafka.directory import DirectoryWriter
from monitor.state.kafka.group import claims
from monitor.state.kafka.group.moved import find_moved
from monitor.state.kafka.group.poller import Poller
from monitor.state.kafka.group.topology import MOVED, Topology
from monitor.state.kafka.peers import KafkaPeers
from monitor.state.kafka.quota import Quota
from monitor.state.kafka.rekey import Forwarder
from monitor.state.kafka.restore import Restored
from monitor.state.kafka.shard import Shard
from monitor.state.kafka.topic.outbox import Routes, TopicOutbox
from monitor.state.kafka.topic.records import FORWARDER, Record
from monitor.state.kafka.transactions import Writer
from monitor.state.kafka.written import Written

FORWARD_EVERY = 0.05

log = logging.getLogger(__name__)


class Session:
    """Any `UnavailableError` from it leaves its memory in doubt: close it and make another."""

    def __init__(
        self,
        topology: Topology,
        written: Written,
        routes: Routes,
        worker: str,
        engines: Shards,
        outbox: TopicOutbox,
        losses: Counter[str],
    ) -> None:
        self.topology = topology
        self.held: dict[str, Shard] = {}
        self._routes, self._worker, self._engines = routes, worker, engines
        self._outbox, self._losses = outbox, losses
        for topic in routes.topics.values():
            topology.cluster.ensure(topic)
        self.writer = Writer(written, topology.plan, worker)
        self.fetcher = Fetcher(topology.cluster, losses)
        self.poller = Poller(topology, worker)
        self._directory, self._peers = DirectoryWriter(topology), KafkaPeers(topology, self.held)
        self._forwarder = topology.rekeyed and Forwarder(
            topology.rekeyed.name, topology.layout.rekey_partitions
        )
        self._forwarded: list[Record] = []
        self._forward_after = 0.0
        self._drained = True
        self._credentials: Any = None
        self._step_size, self.quota = StepSize(), Quota()

    def hold(self, restored: Restored, grant: int) -> None:
        shard = self.held[restored.spec.name] = Shard(self.topology, restored, grant)
        if shard.engine is not None:
            self._engines.engines[shard.spec.number] = shard.engine
            scoring = [spec for spec in self.topology.shards() if spec.name != FORWARDER]
            self._engines.peers = self._peers if len(scoring) > 1 else None
        self.fetcher.add(shard.feed.buffers)
        self.poller.partitions = list(self.fetcher.buffers)
        self.poller.ends.update(restored.ends)
        self._losses.update(restored.losses)
        for part in (*restored.folded, restored.own):
            waiting = self._routes.readdressed(part.outbox)
            self._outbox.add(shard.spec.name, waiting, in_doubt=True)
            self._forwarded += self._routes.redirected(waiting)

    def drop(self, names: Iterable[str]) -> None:
        for name in list(names):
            shard = self.held.pop(name)
            self.fetcher.remove(shard.feed.buffers)
            self.poller.partitions = list(self.fetcher.buffers)
            self._engines.drop(shard.spec.number)
            self._outbox.drop(name)
            if shard.engine is None:
                self._forwarded = []

    def read(self, timeout: float) -> list[Polled]:
        if self._forwarded or any(shard.feed.holding for shard in self.held.values()):
            timeout = min(timeout, 0.02)
        self._drained, polled = self.fetcher.read(timeout), []
        for shard in self.held.values():
            for batch, replay in shard.feed.take(self._drained):
                if shard.engine is not None:
                    polled.append(Polled(shard.spec.number, batch, replay))
                elif self._forwarder and not replay:
                    self._forwarded += self._forwarder.records(batch, self._engines.policy)
        return polled

    def list_series(self) -> None:
        """A shard that is replaying has yet to meet some of its series."""
        held = {name: shard for name, shard in self.held.items() if not shard.feed.replaying}
        engines = {name: shard.engine for name, shard in held.items() if shard.engine is not None}
        self._directory.update(engines, {name: shard.grant for name, shard in held.items()})

    @property
    def ready(self) -> bool:
        if not self.topology.plan.mode:
            return self.topology.awaits_input
        return not any(shard.feed.replaying for shard in self.held.values())

    @property
    def caught_up(self) -> bool:
        buffers, ends = self.fetcher.buffers, self.poller.ends
        behind = any(buffer.fetched < ends[partition] for partition, buffer in buffers.items())
        return self.poller.reachable and not behind and (self._drained or not buffers)

    def lag(self) -> dict[str, int]:
        return {
            str(partition): max(self.poller.ends[partition], buffer.fetched) - buffer.position
            for partition, buffer in self.fetcher.buffers.items()
        }

    @property
    def is_saving(self) -> bool:
        return any(shard.checkpoints.is_busy for shard in self.held.values())

    @property
    def is_committed(self) -> bool:
        """Whether all that was read has been stored."""
        buffers = self.fetcher.buffers.values()
        return not self.is_saving and all(each.position <= each.place.mark for each in buffers)

    @property
    def must_forward(self) -> bool:
        return bool(self._forwarded) and monotonic() >= self._forward_after

    def verify(self, credentials: Any, output: Sequence[Output]) -> None:
        """Bring the plan up to date with all that could stand in the way of a commit."""
        topology, policy = self.topology, self._engines.policy
        may_have_moved = topology.plan.mode == "keyed" and _may_tell_of_absence(output, policy)
        if credentials != self._credentials or may_have_moved:
            if not topology.is_current():
                raise UnavailableError("the topics have changed")
            topology.plan.refresh()
            self._credentials = credentials
        if topology.plan.mode == "keyed":
            own = {name: shard.claims for name, shard in self.held.items() if shard.claims}
            shared = claims.publish(topology.plan, own.values(), topology.partitions)
            if may_have_moved and not shared:
                shared = find_moved(topology, own, policy)
            if shared:
                topology.merge(f"{shared} {MOVED}")

    def commit(self, output: Sequence[Output] | None, checkpoint: bool, credentials: Any) -> None:
        """With None for `output`, only what was forwarded is committed."""
        outputs = {part.shard: part for part in output or ()}
        records, self._forwarded = self._forwarded, []
        marks: dict[Partition, int] = {}
        waiting: dict[str, list[tuple[str, Record]]] = {}
        budget, carried = min(self._step_size.bytes, self.quota.room), 0
        for name, shard in self.held.items():
            if output is None and shard.engine is not None:
                continue
            _, alerts, rejects, notes = outputs.get(shard.spec.number) or Output(0, [], [])
            direct, waiting[name] = self._routes.records(shard.maker, alerts, rejects)
            own, size = shard.records(checkpoint, bool(alerts or rejects or notes), budget)
            # One shard's checkpoint at a time, so that few models are copied at once.
            carried, budget = carried + size, 0 if shard.checkpoints.is_busy else budget - size
            if own:
                records += [*direct, *(record for _, record in waiting[name]), *own]
                records += history_records(self.topology.state.name, self.topology.layout, notes)
                marks |= shard.marks
        if records:
            started = monotonic()
            self.writer.commit(records, marks, credentials)
            self._step_size.note(carried, monotonic() - started)
            self.quota.note(carried, self.writer.transactions.was_throttled)
        self._forward_after = monotonic() + FORWARD_EVERY
        for name, messages in waiting.items():
            self._outbox.add(name, messages, in_doubt=False)

    def close(self) -> None:
        self.poller.stop()
        self.fetcher.close()
        self.writer.close()
        self.topology.plan.close()


def _may_tell_of_absence(output: Sequence[Output], policy: Policy) -> bool:
    """A window pages for readings that did not come, as a silence does."""
    kinds = {alert.kind for part in output for alert in part.alerts if alert.status == "firing"}
    return bool(kinds if policy.detection.windows else "silent" in kinds)
