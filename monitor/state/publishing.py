"""One model for all workers: storing it beside the commands, and putting it in force."""

import logging
from collections.abc import Sequence
from concurrent.futures import Future, wait
from hashlib import sha256
from time import monotonic
from typing import NamedTuple

import msgspec
import zstandard

from monitor.clients.background import in_background
from monitor.config import Settings
from monitor.config.policy import Policy
from monitor.core.commands import Command, Publish, Undo
from monitor.core.errors import ConfigError, MonitorError, StateError
from monitor.core.model import Model
from monitor.detect.model_check import check_model
from monitor.history.stores import CommandLog, standing
from monitor.state.migrations import MODEL_FILE
from monitor.state.parts import MOST_PART_BYTES

KEPT = 4
"""The model in force, and those that it can be rolled back to."""
RETRY_AFTER = 5.0
BRIEFLY = 0.3
"""A small model is waited for, so that it judges the very next reading."""

log = logging.getLogger(__name__)


def digest_of(model: Model) -> str:
    return _digest(_encoded(model))


def publications(commands: Sequence[Command]) -> list[Publish]:
    """Those that were not rolled back. The last is in force."""
    return [each for each in standing(commands).values() if isinstance(each, Publish)]


def kept(commands: Sequence[Command]) -> list[Publish]:
    """Kafka still shows the parts of a dropped model until it has compacted them away."""
    dropped = {each.drops for each in commands if isinstance(each, Publish)}
    return [each for each in publications(commands) if each.id not in dropped]


def publish(commands: CommandLog, model: Model | None, detector: str | None) -> str:
    """Return its digest. With None, each worker goes back to its own model file."""
    encoded = _encoded(model) if model else b""
    command = Publish(digest=_digest(encoded) if model else "")
    earlier = publications(commands.read())
    if command.digest == (earlier[-1].digest if earlier else ""):
        return command.digest
    if model:
        _check(_decoded(encoded), detector)
        packed = zstandard.compress(encoded)
        parts = [packed[at : at + MOST_PART_BYTES] for at in range(0, len(packed), MOST_PART_BYTES)]
        place = commands.put_model(command.id, parts)
        command = msgspec.structs.replace(command, parts=len(parts), place=place)
    dropped = earlier[-KEPT] if len(earlier) >= KEPT else None
    commands.append(msgspec.structs.replace(command, drops=dropped.id if dropped else ""))
    if dropped:
        commands.drop_model(dropped)
    return command.digest


def roll_back(commands: CommandLog) -> str:
    """Return the digest of the model that is then in force, or "" for each worker's own."""
    if not (found := publications(commands.read())):
        raise MonitorError("nothing is published, so there is nothing to roll back")
    *earlier, last = found
    if earlier and earlier[-1] not in kept(commands.read()):
        raise MonitorError("the model before this one is no longer kept; publish its file again")
    if earlier:
        fetch(commands, earlier[-1])
    commands.append(Undo(id=last.id))
    commands.drop_model(last)
    return earlier[-1].digest if earlier else ""


def fetch(commands: CommandLog, command: Publish) -> Model | None:
    if not command.digest:
        return None
    if len(parts := commands.get_model(command)) != command.parts:
        raise StateError(f"the model {command.digest} is no longer kept; publish its file again")
    try:
        encoded = zstandard.decompress(b"".join(parts))
    except zstandard.ZstdError:
        encoded = b""
    if _digest(encoded) != command.digest:
        raise StateError(f"the stored model {command.digest} is corrupt; publish its file again")
    return _decoded(encoded)


def _check(model: Model, detector: str | None) -> None:
    if detector and model.detector != detector:
        raise ConfigError(
            f"the state was learned by the detector {detector}, but the model is for "
            f"{model.detector}; make it again with --detector {detector}"
        )
    try:
        check_model(Policy(Settings(), model))
    except ConfigError as error:
        raise ConfigError(f"the model was not published: {error}") from None


def _encoded(model: Model) -> bytes:
    return msgspec.json.encode(model, order="sorted")


def _decoded(encoded: bytes) -> Model:
    return MODEL_FILE.decode(encoded, Model, codec=msgspec.json)


def _digest(encoded: bytes) -> str:
    return sha256(encoded).hexdigest()[:12]


class _Wanted(NamedTuple):
    own: Policy
    published: Publish | None


class _Built(NamedTuple):
    policy: Policy
    digest: str


class ModelInForce:
    """A published model takes the place of the worker's own model file, and of nothing else."""

    def __init__(self, own: Policy) -> None:
        self.policy = self.own = own
        """`own` is what the worker's settings and its model file give. A reload replaces it."""
        self.is_published = False
        self.problem = ""
        self._digest: str | None = None
        self._commands: Sequence[Command] = ()
        self._latest: Publish | None = None
        self._tried, self._retry_at = _Wanted(own, None), float("inf")
        self._task: Future[_Built] | None = None

    @property
    def digest(self) -> str:
        if self._digest is None:
            self._digest = digest_of(self.policy.model) if self.policy.model else ""
        return self._digest

    @property
    def described(self) -> tuple[str, str]:
        return self.digest, "published" if self.is_published else "file" if self.digest else "none"

    def start(self, commands: CommandLog) -> None:
        """Call it before any state is restored, since a replay needs the model too."""
        self._tried = self._wanted(commands)
        try:
            self._use(self._build(commands, self._tried, None))
        except (ConfigError, StateError) as error:
            self._refuse(error)

    def follow(self, commands: CommandLog | None) -> None:
        """Take up a publication or a reload. A model is loaded and checked on another thread."""
        wanted = self._wanted(commands)
        if not self._task and (wanted != self._tried or monotonic() > self._retry_at):
            self._tried, self._retry_at, detector = wanted, float("inf"), self.policy.detector
            self._task = in_background(lambda: self._build(commands, wanted, detector))
            wait([self._task], BRIEFLY)
        if self._task and self._task.done():
            task, self._task = self._task, None
            try:
                self._use(task.result())
            except MonitorError as error:
                self._refuse(error)

    def _wanted(self, commands: CommandLog | None) -> _Wanted:
        if commands and (read := commands.read()) is not self._commands:
            found = publications(read)[-1:]
            self._commands, self._latest = read, found[0] if found and found[0].digest else None
        return _Wanted(self.own, self._latest)

    def _build(self, commands: CommandLog | None, wanted: _Wanted, detector: str | None) -> _Built:
        policy = wanted.own
        if commands and wanted.published:
            is_known = self.is_published and wanted.published.digest == self._digest
            model = self.policy.model if is_known else fetch(commands, wanted.published)
            check_model(policy := Policy(policy.settings, model))
            policy.check_thresholds()
        if detector not in (None, policy.detector):
            raise ConfigError(f"it is for the detector {policy.detector}, not {detector}")
        assert policy.fingerprint  # Here, rather than on the loop's thread.
        if wanted.published:
            return _Built(policy, wanted.published.digest)
        return _Built(policy, digest_of(policy.model) if policy.model else "")

    def _use(self, built: _Built) -> None:
        published, before = self._tried.published, (self.is_published, self._digest)
        self.policy, self._digest = built
        self.is_published, self.problem = bool(published), ""
        if published and before != (True, published.digest):
            ignored = self.own.detection.model
            instead = f", in place of {ignored}" if ignored else ""
            log.info("The published model %s is in force%s", published.digest, instead)
        elif before[0] and not published:
            log.info("No model is published now, so this worker's own settings are in force")

    def _refuse(self, error: MonitorError) -> None:
        published = self._tried.published
        which = f"the published model {published.digest}" if published else "its own model"
        problem = f"this worker cannot use {which}, and keeps the one that it has: {error}"
        if problem != self.problem:
            log.error("%s", problem[0].upper() + problem[1:])
        self.problem = problem
        if not isinstance(error, ConfigError | StateError):
            self._retry_at = monotonic() + RETRY_AFTER
