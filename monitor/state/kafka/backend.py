"""The backend: keeps this worker's shards in step with its group, whatever fails."""

import logging
import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from monitor.clients.background import in_background
from monitor.clients.kafka.address import parse_address
from monitor.clients.kafka.clients import UnavailableError
from monitor.clients.kafka.cluster import Cluster
from monitor.config import Settings
from monitor.delivery.dispatcher import Dispatcher
from monitor.delivery.sinks import open_sinks
from monitor.history import History
from monitor.state.backend import CLOSING_TIME, Output, Polled, Shards, Status
from monitor.state.kafka.archive import GroupArchive
from monitor.state.kafka.commands import GroupCommands
from monitor.state.kafka.directory import DirectoryReader
from monitor.state.kafka.group.membership import Membership
from monitor.state.kafka.group.plan import Mode
from monitor.state.kafka.group.topology import ShardSpec, Topology, state_topic, with_remedy
from monitor.state.kafka.repair import repair
from monitor.state.kafka.restore import Restored, restore
from monitor.state.kafka.session import Session
from monitor.state.kafka.topic.outbox import Routes, TopicOutbox
from monitor.state.kafka.transactions import Transactions
from monitor.state.kafka.watchdog import Watchdog
from monitor.state.kafka.written import Written

MAX_OUTBOX = 100_000
"""With so many messages waiting for a target, the input waits in Kafka."""
RETRY_AFTER = 0.3
BRIEFLY = 0.01
HISTORY_PATIENCE = 2.0

log = logging.getLogger(__name__)


class _Failure(NamedTuple):
    """The last of those in a row. They end with a commit, or a checkpoint if one was cut short."""

    cause: str = ""
    times: int = 0
    was_saving: bool = False


class KafkaBackend:
    endless = True

    def __init__(self, settings: Settings, shards: Shards) -> None:
        self.shards = shards
        self._settings = settings
        self._address = parse_address(str(settings.running.input))
        self._state_topic = state_topic(self._address, settings.kafka)
        self._worker = secrets.token_hex(6)
        self._cluster = cluster = Cluster.at(self._address, settings)
        self._losses: Counter[str] = Counter()
        cluster.require(self._address.topics)
        patiently = cluster.through_failover
        self._routes = patiently(partial(Routes, cluster, self._address.topics, settings))
        sinks = open_sinks(self._routes.others, settings)
        self._outbox = TopicOutbox(sinks, cluster)
        self._group = Membership(cluster, self._worker)
        self._written = Written(cluster, self._state_topic, self._routes.topics.values())
        with with_remedy(self._state_topic):
            self._session: Session | None = patiently(self._connect)
        self._commands = GroupCommands(self._session.topology)
        self._archive = GroupArchive(self._session.topology, HISTORY_PATIENCE)
        self.history = History(self._archive, self._commands)
        self._directory = DirectoryReader(self._session.topology, self._held_names)
        shards.others = self._directory.read
        patiently(partial(shards.model.start, self._commands))
        self._watchdog = Watchdog(self._written, self._worker)
        clock, stale_after = self._routes.clock, settings.paging.stale_after
        self.dispatcher = Dispatcher(self._outbox, sinks, clock, stale_after)
        self._mode: Mode | None = None
        self._specs: set[ShardSpec] = set()
        self._task: tuple[Future[Any], Callable[[Any], None]] | None = None
        self._next_task = 0.0
        self._failure = _Failure()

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
                timeout = min(timeout, BRIEFLY if session else 0.2)
            if session:
                session.list_series()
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
            was_saving = self.is_saving
            stored = self._commit(self._session, output, checkpoint)
            self.dispatcher.wake()
            saved = (checkpoint or was_saving) and not self.is_saving
            if stored and (saved or not self._failure.was_saving):
                self._failure = _Failure()
            if stored and 0 in self.shards.engines:
                self._archive.prune_if_due([note for part in output for note in part.notes])
            return stored
        return False

    def status(self) -> Status:
        session = self._session
        problems = list(dict.fromkeys(filter(None, self._problems())))
        targets, losses = self.dispatcher.status(), dict(self._losses)
        status = Status(ready=False, targets=targets, problems=problems, losses=losses)
        status.blocked = bool(self._watchdog.problems)
        if session:
            status.ready = self._group.joined and session.ready and not self._missing(session)
            status.caught_up = status.ready and session.caught_up
            if status.ready:
                session.poller.agreement.own = self.shards.policy.detector, self.shards.model.digest
            status.lag, status.saving = session.lag(), session.is_saving
            if self._failure.times and status.caught_up and session.is_committed:
                self._failure = _Failure()
        return status

    def close(self) -> None:
        try:
            if left := self.dispatcher.close(CLOSING_TIME):
                log.warning("messages wait in %s for the next run %s", self._state_topic, left)
        finally:
            self._watchdog.stop()
            self._disconnect()
            self._group.close()
            self._archive.close()

    def _held_names(self) -> set[str]:
        return set(session.held) if (session := self._session) else set()

    def _problems(self) -> list[str]:
        session, failure, blocked = self._session, self._failure, self._watchdog.problems
        if not session:
            return [failure.cause, *blocked]
        # One failure is routine, as in a rebalance.
        lasting = failure.cause if failure.times > 1 else ""
        poller = session.poller
        return [
            poller.problem,
            lasting,
            *blocked,
            session.topology.problem,
            poller.agreement.problem,
        ]

    def _reconnect(self) -> Session:
        """First end whatever this worker's last session left hanging."""
        if self._cluster.describe([self._state_topic]):
            repair(self._written, self._worker, self._watchdog.is_overdue)
            Transactions(self._cluster, self._state_topic, self._worker).abort_in()
        return self._connect()

    def _connect(self) -> Session:
        topology = Topology(self._cluster, self._address, self._settings)
        try:
            topology.settle()
            if topology.rekeyed:
                self._written.add(topology.rekeyed.name)
            shared = (self._written, self._routes, self._worker, self.shards)
            return Session(topology, *shared, self._outbox, self._losses)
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
            if str(error) != self._failure.cause:
                log.warning("Going back to the last commit: %s", error)
            was_saving = self._failure.was_saving or self.is_saving
            self._failure = _Failure(str(error), self._failure.times + 1, was_saving)
            self._disconnect()
            self._next_task = time.monotonic() + RETRY_AFTER

    def _commit(self, session: Session, output: Sequence[Output] | None, checkpoint: bool) -> bool:
        credentials = self._group.credentials()
        session.verify(credentials, output or ())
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
            if self._watchdog.suspects_own:
                self._watchdog.suspects_own = False
                session.writer.check()
            self._let_go(session)
        if self._task or time.monotonic() < self._next_task:
            return
        if not session:
            self._start(self._reconnect, self._connected)
        elif not self._mode:
            self._next_task = time.monotonic() + RETRY_AFTER
            self._start(session.topology.settle, lambda _: None)
        elif missing := self._missing(session):
            policy = self.shards.policy
            specs, worker = sorted(missing), self._worker
            task = partial(restore, session.topology, self._written, specs, worker, policy)
            self._start(task, partial(self._hold, missing))

    def _let_go(self, session: Session) -> bool:
        """Drop the shards that are no longer this worker's. Return whether there were any."""
        topology, mode = session.topology, session.topology.plan.mode
        if mode != self._mode or not self._specs:
            self._mode, self._specs = mode, set(topology.shards())
            self._group.subscribe(topology.subscription())
            if topology.problem:
                log.warning("From now on %s", topology.problem)
            elif mode == "merged" and len(topology.partitions) > 1:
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
        self._session = session
        self._commands.topology = self._archive.topology = session.topology
        self._directory.topology = session.topology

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
