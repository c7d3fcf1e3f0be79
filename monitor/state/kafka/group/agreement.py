"""Whether all of a group's workers have the same model."""

from collections import Counter
from time import monotonic

from monitor.clients.kafka.cluster import Cluster
from monitor.core.text import counted
from monitor.state.kafka.group.plan import Plan

GRACE = 5.0
"""Seconds for which models may differ, as they do while a new one is taken up."""
NO_MODEL = "none"


class Agreement:
    def __init__(self, cluster: Cluster, plan: Plan, worker: str) -> None:
        self.own: tuple[str, str] | None = None
        """This worker's detector and its model's digest, once it is at work."""
        self.problem = ""
        self._cluster, self._plan, self._worker = cluster, plan, worker
        self._members = {worker}
        self._agreed = monotonic()

    def check(self) -> None:
        """Say what this worker uses, and compare. It waits for the cluster."""
        if self.own is None:
            return
        own = (self.own[0], self.own[1] or NO_MODEL)
        if _uses(self._plan).get(self._worker) != own:
            self._plan.write({f"uses {self._worker}": " ".join(own).encode()})
        digests = {worker: digest for worker, (_, digest) in _uses(self._plan).items()}
        if len(set(digests.values())) > 1 or digests.keys() - self._members:
            members = self._cluster.members(self._cluster.group)
            self._members = {id for id in digests if any(each.endswith(id) for each in members)}
            if gone := digests.keys() - self._members - {self._worker}:
                self._plan.write({f"uses {worker}": None for worker in gone})
            self._members.add(self._worker)
        counts = Counter(digests[worker] for worker in self._members & digests.keys())
        if len(counts) < 2:
            self._agreed, self.problem = monotonic(), ""
        elif monotonic() - self._agreed > GRACE:
            listed = (f"{each} on {counted(counts[each], 'worker')}" for each in sorted(counts))
            self.problem = (
                f"the group's workers have different models: {', '.join(listed)}, with {own[1]} "
                "here; `monitor publish` puts one in force for all"
            )


def group_detector(plan: Plan) -> str | None:
    """That of the group's present or last workers, if they have said."""
    return next((detector for detector, _ in reversed(_uses(plan).values())), None)


def _uses(plan: Plan) -> dict[str, tuple[str, str]]:
    entries = plan.entries("uses").items()
    return {id: value.decode(errors="replace").rpartition(" ")[::2] for id, value in entries}
