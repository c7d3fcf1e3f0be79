"""Whether the loop is alive, judged from outside its thread."""

import logging
from time import monotonic, time
from typing import Literal, NamedTuple

from numba.core import event

log = logging.getLogger(__name__)

START_ALLOWANCE = 300.0
"""Reaching a broker and restoring a large state both come before the first turn."""

State = Literal["ok", "degraded", "starting", "restoring", "blocked", "stalled"]


class Verdict(NamedTuple):
    status: State
    problems: list[str]

    @property
    def healthy(self) -> bool:
        """False while alerts have stopped, which a target that is down does not count as."""
        return self.status not in ("blocked", "stalled")

    @property
    def ready(self) -> bool:
        return self.status in ("ok", "degraded")


class Liveness(event.Listener):  # type: ignore[misc]
    """Listens to numba's compiles: a first batch waits for them, and a restart would start over."""

    def __init__(self, stall_after: float) -> None:
        self.has_turned = False
        self._stall_after = stall_after
        self._beaten = monotonic()
        self._compiling = 0
        self._has_compiled = False

    def turn(self) -> None:
        self._beaten, self.has_turned = monotonic(), True

    def last_beat(self) -> float:
        return time() - (monotonic() - self._beaten)

    def judge(self, restored: bool, problems: list[str], blocked: bool = False) -> Verdict:
        quiet = monotonic() - self._beaten
        slow_by_nature = self._compiling or not self.has_turned
        if quiet > max(self._stall_after, START_ALLOWANCE if slow_by_nature else 0):
            return Verdict("stalled", [f"the loop has not turned for {quiet:.0f} s", *problems])
        if not self.has_turned:
            return Verdict("starting", problems)
        if blocked:
            return Verdict("blocked", problems)
        if not restored:
            return Verdict("restoring", problems)
        return Verdict("degraded" if problems else "ok", problems)

    def on_start(self, _: object) -> None:
        self._compiling, self._beaten = self._compiling + 1, monotonic()
        if not self._has_compiled:
            self._has_compiled = True
            log.info("Compiling kernels, which takes a while the first time only")

    def on_end(self, _: object) -> None:
        self._compiling, self._beaten = self._compiling - 1, monotonic()
