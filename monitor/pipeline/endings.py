"""Settling, now and then, which ended series were replaced in another shard."""

from collections.abc import Mapping
from time import monotonic, time

from monitor.core.alert import Alert
from monitor.core.jit import Records
from monitor.detect import presence
from monitor.pipeline.timers import Timers
from monitor.state.backend import Shards, Status

TELL_EVERY = 5.0
JUDGE_EVERY, WHILE_WITHHELD = 60.0, 0.5
LONGEST_WAIT = 30.0
"""How long an alert waits for shards that are behind or out of reach."""


class Endings:
    def __init__(self, shards: Shards) -> None:
        self.settled_at = self._judged_at = monotonic()
        """When it was last so that no alert waited only for want of news."""
        self._shards, self._tell_at = shards, 0.0

    def turn(self, held: Mapping[int, Timers], status: Status) -> dict[int, list[Alert]]:
        """Return each shard's alerts."""
        now, peers = monotonic(), self._shards.peers
        engines = [each.engine for each in held.values()]
        is_waiting = status.ready and any(each.withholds for each in engines)
        if not is_waiting:
            self.settled_at = now
        if not (peers and status.ready):
            return {}
        if status.caught_up and now >= self._tell_at:
            peers.tell(lambda shard: _presence(held[shard]))
            self._tell_at = now + TELL_EVERY
        if now - self._judged_at < (WHILE_WITHHELD if is_waiting else JUDGE_EVERY):
            return {}
        self._judged_at = now
        if not (is_waiting or any(len(presence.undecided(each)) for each in engines)):
            return {}
        others, is_current = peers.ask()
        if may_page := (status.caught_up and is_current) or now - self.settled_at >= LONGEST_WAIT:
            self.settled_at = now
        combined, alerts = presence.combine([*map(_presence, held.values()), *others]), {}
        for shard, timers in held.items():
            replaced, due = presence.judge(timers.engine, combined, timers.unusual_idle)
            alerts[shard] = timers.engine.settle(replaced, due if may_page else [])
        return alerts


def _presence(timers: Timers) -> Records:
    return presence.presence(timers.engine, time() - timers.idle)
