"""Picking up a changed config or model file while running."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import replace
from pathlib import Path
from time import monotonic

from msgspec import structs

from monitor.clients.background import in_background
from monitor.config import Settings
from monitor.config.policy import Policy
from monitor.core.errors import ConfigError
from monitor.state.model_file import load_policy

log = logging.getLogger(__name__)

CHECK_EVERY = 0.5
PATIENCE = 0.3
"""Seconds that readings wait for a reload. A large model goes on loading beside them."""

_Stamp = tuple[int, int, int] | None


class Reloader:
    def __init__(self, read: Callable[[], Settings], config: Path | None, policy: Policy) -> None:
        self.failure: str | None = None
        """Why the last reload failed, if it did."""
        self._read = read
        self._config = config
        self.policy = policy
        self._task: Future[Policy] | None = None
        self._model = policy.detection.model
        self._loaded = self._seen = self._stamps()
        self._checked = monotonic()
        self._requested = False

    def request(self) -> None:
        self._requested = True

    def poll(self) -> bool:
        """Return whether a reload has just ended, in a new `policy` or a `failure`."""
        if not self._task and self._is_due():
            self._requested, self._loaded = False, self._stamps()
            self._task = in_background(self._load)
            wait([self._task], PATIENCE)
        if not (self._task and self._task.done()):
            return False
        task, self._task = self._task, None
        try:
            self.policy, self.failure = task.result(), None
            log.info("Reloaded the detection settings and the model file")
        except ConfigError as error:
            log.error("Reload failed, so the old settings stay in force: %s", error)
            self.failure = str(error)
        return True

    def _is_due(self) -> bool:
        if self._requested or monotonic() - self._checked < CHECK_EVERY:
            return self._requested
        before, self._seen, self._checked = self._seen, self._stamps(), monotonic()
        # A file that is still changing may be half written.
        return self._seen == before != self._loaded

    def _load(self) -> Policy:
        running, wanted = self.policy.settings, self._read()
        self._model = wanted.detection.model
        asked = structs.replace(running.prometheus, queries=wanted.prometheus.queries)
        settings = replace(running, detection=wanted.detection, prometheus=asked)
        policy = load_policy(settings)
        if policy.detector != self.policy.detector:
            raise ConfigError(
                f"the state was learned by the detector {self.policy.detector}, "
                f"not {policy.detector}; a rule can change the detector of its series"
            )
        if settings != wanted:
            log.warning("Changes to inputs, targets and the timezone need a restart")
        return policy

    def _stamps(self) -> list[_Stamp]:
        return [_stamp(Path(path)) for path in (self._config, self._model) if path]


def _stamp(path: Path) -> _Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
