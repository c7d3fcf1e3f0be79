"""The backend: keeps this worker's shards in step with its group, whatever fails."""

import logging
import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any

from monitor.clients.background import in_background
from monitor.clients.kafka.address import parse_address
from monitor.clients.kafka.clients import UnavailableError
from monitor.clients.kafka.cluster import Cluster
from monitor.config import Settings
from monitor.delivery.dispatcher import Dispatcher
from monitor.delivery.sinks import open_sinks
from monitor.state.backend import CLOSING_TIME, Output, Polled, Shards, Status
from monitor.state.kafka.group.membership import Membership
from monitor.state.kafka.group.plan import Mode
from monitor.state.kafka.group.topology import ShardSpec, Topology, state_topic, with_remedy
from monitor.state.kafka.restore import Restored, restore
from monitor.state.kafka.session import Session
from monitor.state.kafka.topic.outbox import Routes, TopicOutbox

MAX_OUTBOX = 100_000
"""With so many messages waiting for a target, the input waits in Kafka."""
RETRY_AFTER = 0.3
BRIEFLY = 0.01

log = logging.getLogger(__name__)


class KafkaBackend:
    endless = True

    def __init__(self, settings: Settings, shards: Shards) -> None:
        self.shards = shards
        self._settings = settings
        self._address = parse_address(str(settings.running.input))
        self._state_topic = state_topic(self._address, settings.kafka)
        self._worker = secrets.token_hex(6)
        self._cluster = cluster = Cluster(self._address.servers, settings.kafka)
        self._losses: Counter[str] = Counter()
        cluster.require(self._address.topics)
        self._routes = Routes(cluster, self._address.topics, settings)
        sinks = open_sinks(self._routes.others, settings)
        self._outbox = TopicOutbox(sinks, cluster)
        self._group = Membership(cluster, self._worker)
        with with_remedy(self._state_topic):
            self._session: Session | None = self._connect()
        clock, stale_after = self._routes.clock, settings.paging.stale_after
        self.dispatcher = Dispatcher(self._outbox, sinks, clock, stale_after)
        self._mode: Mode | None = None
        self._specs: set[ShardSpec] = set()
        self._task: tuple[Future[Any], Callable[[Any], None]] | None = None
        self._next_task = 0.0
        self._failure = ""

    @property
    def is_saving(self) -> bool:
        return bool(self._session and self._session.is_saving)

    @property
    def is_throttled(self) -> bool:
        return bool(self._session and not self._session.quota.room)

    def poll(self, timeout: float) -> Sequence[Polled]:
        self.dispatcher.check()
        with self._recovering():
            self._group.poll()
            self._follow_group()
            session = self._session
            if self._task or not self._group.joined:
                timeout = min(timeout, 0.2 if self._failure else BRIEFLY)
            if session and session.must_forward:
                self._commit(session, None, checkpoint=False)
            if session and session.held and len(self._outbox) < MAX_OUTBOX:
                return session.read(timeout)
            time.sleep(timeout)
        return []

    def commit(self, output: Sequence[Output], checkpoint: bool) -> bool:
        if not self._session or not self._session.held:
            return True
        with self._recovering():
            stored = self._commit(self._session, output, checkpoint)
            self.dispatcher.wake()
            return stored
        return False

    def status(self) -> Status:
        session = self._session
        problems = [*filter(None, [session.poller.problem if session else self._failure])]
        targets, losses = self.dispatcher.status(), dict(self._losses)
        status = Status(ready=False, targets=targets, problems=problems, losses=losses)
        if session:
            status.ready = self._group.joined and session.ready and not self._missing(session)
            status.caught_up = status.ready and session.caught_up
            status.lag, status.saving = session.lag(), session.is_saving
        return status

    def close(self) -> None:
        try:
            if left := self.dispatcher.close(CLOSING_TIME):
                log.warning("messages wait in %s for the next run %s", self._state_topic, left)
        finally:
            self._disconnect()
            self._group.close()

    def _connect(self) -> Session:
        topology = Topology(self._cluster, self._address, self._settings)
        try:
            topology.settle()
            return Session(
                topology, self._routes, self._worker, self.shards, self._outbox, self._losses
            )
        except BaseException:
            topology.plan.close()
            raise

    def _disconnect(self) -> None:
        session, self._session, self._task, self._mode = self._session, None, None, None
        self._specs = set()
        if session:
            session.drop(session.held)
            session.close()

    @contextmanager
    def _recovering(self) -> Iterator[None]:
        """Never undo an update: forget everything, and read it back."""
        try:
            with with_remedy(self._state_topic):
                yield
        except UnavailableError as error:
            if str(error) != self._failure:
                log.warning("Going back to the last commit: %s", error)
            self._failure = str(error)
            self._disconnect()
            self._next_task = time.monotonic() + RETRY_AFTER

    def _commit(self, session: Session, output: Sequence[Output] | None, checkpoint: bool) -> bool:
        credentials = self._group.credentials()
        session.verify(credentials)
        if self._let_go(session):
            session.drop(session.held)
            return False
        session.commit(output, checkpoint, credentials)
        return True

    def _follow_group(self) -> None:
        if self._task and self._task[0].done():
            (outcome, then), self._task = self._task, None
            then(outcome.result())
        if session := self._session:
            if session.poller.topics_changed:
                raise UnavailableError("a topic has new partitions, or was deleted")
            self._let_go(session)
        if self._task or time.monotonic() < self._next_task:
            return
        if not session:
            self._start(self._connect, self._connected)
        elif not self._mode:
            self._next_task = time.monotonic() + RETRY_AFTER
            self._start(session.topology.settle, lambda _: None)
        elif missing := self._missing(session):
            policy = self.shards.policy
            task = partial(restore, session.topology, sorted(missing), self._worker, policy)
            self._start(task, partial(self._hold, missing))

    def _let_go(self, session: Session) -> bool:
        """Drop the shards that are no longer this worker's. Return whether there were any."""
        topology, mode = session.topology, session.topology.plan.mode
        if mode != self._mode or not self._specs:
            self._mode, self._specs = mode, set(topology.shards())
            self._group.subscribe(topology.subscription())
            if mode == "merged" and len(topology.partitions) > 1:
                log.info(
                    "One worker reads all partitions in time order, since %s. To use more, key the "
                    "feed by series or set --partitioning rekey, with a new --group",
                    topology.plan.why_merged,
                )
        gone = [
            name
            for name, shard in session.held.items()
            if not self._is_ours(shard.spec, shard.grant)
        ]
        session.drop(gone)
        if gone:
            log.info("Let go of %s", ", ".join(gone))
        return bool(gone)

    def _is_ours(self, spec: ShardSpec, grant: int) -> bool:
        return spec in self._specs and self._group.leases.get(spec.lease) == grant

    def _missing(self, session: Session) -> dict[ShardSpec, int]:
        leases = self._group.leases
        return {
            spec: leases[spec.lease]
            for spec in self._specs
            if spec.name not in session.held and spec.lease in leases
        }

    def _connected(self, session: Session) -> None:
        self._session, self._failure = session, ""

    def _hold(self, grants: dict[ShardSpec, int], shards: list[Restored]) -> None:
        assert self._session
        self._let_go(self._session)
        ours = [shard for shard in shards if self._is_ours(shard.spec, grants[shard.spec])]
        for shard in ours:
            self._session.hold(shard, grants[shard.spec])
        self.dispatcher.wake()
        for shard in ours:
            places = ", ".join(f"{at.partition} from offset {at.mark}" for at in shard.places)
            log.info("Reading %s", places)

    def _start(self, task: Callable[[], Any], then: Callable[[Any], None]) -> None:
        """Wait for the cluster on another thread, so that the shards held meanwhile are served."""
        self._task = in_background(task), then
