"""Stateful steps between reading and detection. Every engine runs them, and stores their state."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any, ClassVar, Self

from monitor.config.policy import Policy
from monitor.core.batch import Batch, Identity
from monitor.core.model import Model

STAGES = {
    "conditions": "monitor.stages.conditions.stage:Conditions",
    "windows": "monitor.stages.windows.stage:Windows",
}
"""Each stage's class, as `module:Class`, in the order in which they run. The names are stored."""

MOST_STAGES = 16


class Stage:
    """Turns readings into other readings. What it gives may depend on their order alone.

    Its state is in numbered pages, which are stored with the models. Keep each to a few hundred
    series, since a page that changes is stored whole.
    """

    page: ClassVar[type[Any]]
    """The type of a page: a struct that msgspec can encode."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        """Replaced on a reload. A replay may run under a newer one, so store what it decided."""
        self.changed: set[int] = set()
        """Add the number, from 0 up, of each page that changes."""
        self.ignored = 0
        """How many readings it has dropped on purpose, in this process."""

    @classmethod
    def is_wanted(cls, policy: Policy) -> bool:
        """A stage runs from the time that a policy wants it, for as long as its state is kept."""
        raise NotImplementedError

    @classmethod
    def home(cls, policy: Policy, name: str, identity: Identity) -> str | None:
        """Series with the same home need one Kafka shard. None is for one that stands alone."""
        return None

    @classmethod
    def affinity(cls, policy: Policy, name: str, identity: Identity) -> str | None:
        """`home`, also for a series whose readings have yet to show that it needs one."""
        return cls.home(policy, name, identity)

    @classmethod
    def claim(cls, policy: Policy, name: str, identity: Identity) -> list[str]:
        """Which of the `claims` a series' readings go to."""
        return [home] if (home := cls.home(policy, name, identity)) else []

    @classmethod
    def needs(cls, policy: Policy, name: str, identity: Identity) -> list[list[str]]:
        """For each other series that judging this one takes, the names that it could have."""
        return []

    def claims(self) -> Collection[str]:
        """What it keeps state for. A group in which two shards claim the same is merged."""
        return ()

    def awaited(self) -> Collection[str]:
        """Series that it needs and has not seen. A group is merged if another shard has one."""
        return ()

    def ties(self) -> Iterable[tuple[str, str]]:
        """Pairs of its `claims` that must stay in one shard."""
        return ()

    def adopt(self, policy: Policy) -> None:
        self.policy = policy

    def export(self, model: Model) -> None:
        """Add what it has learned to the detectors' fits."""

    def holds(self, name: str) -> bool:
        """Whether `forget` would drop anything."""
        return False

    def forget(self, name: str) -> None:
        """Drop what it has learned of a series that is reset."""

    def process(self, batch: Batch) -> Batch:
        """The batch comes without rejects. Any that are returned are added to the input's."""
        raise NotImplementedError

    def finish(self, batch: Batch) -> Batch:
        """`process`, for the last batch of an input that no later run continues."""
        return self.process(batch)

    def problems(self) -> list[str]:
        """What keeps it from doing its job, for the log, health checks and `check`."""
        return []

    def idle(self, seconds: float) -> Batch | None:
        """What to give, if anything, now that a live feed has been quiet for so long."""
        return None

    def dump(self, number: int) -> Any:
        raise NotImplementedError

    def load(self, number: int, page: Any) -> None:
        raise NotImplementedError

    def absorb(self, other: Self, only: Collection[str] | None = None) -> None:
        """Take over another shard's state, or `only` that of some of its `claims`."""
        raise NotImplementedError


class Stages:
    """An engine's stages."""

    def __init__(self, policy: Policy) -> None:
        self._running: dict[str, Stage] = {}
        self._stored: dict[str, set[int]] = {}
        """Each stage's pages. Its place here, which never changes, goes into their numbers."""
        self.adopt(policy)

    def __bool__(self) -> bool:
        return bool(self._running)

    @property
    def ignored(self) -> int:
        return sum(stage.ignored for stage in self._running.values())

    def adopt(self, policy: Policy) -> bool:
        """Return whether a stage was started."""
        self._policy, before = policy, len(self._running)
        for name, path in STAGES.items():
            if name in self._running or resolve_name(path).is_wanted(policy):
                self._start(name).adopt(policy)
        return len(self._running) > before

    def process(self, batch: Batch, is_last: bool = False) -> Batch:
        for stage in self._running.values():
            batch = _through(stage, batch, is_last)
        return batch

    def problems(self) -> list[str]:
        return [problem for stage in self._running.values() for problem in stage.problems()]

    def idle(self, seconds: float) -> Batch | None:
        """One stage speaks at a time. The loop asks again within a second."""
        batch = None
        for stage in self._running.values():
            batch = stage.idle(seconds) if batch is None else _through(stage, batch)
        return batch

    def absorb(self, other: "Stages", only: Collection[str] | None = None) -> None:
        for name, stage in other._running.items():
            self._start(name).absorb(stage, only)

    def export(self, model: Model) -> None:
        for stage in self._running.values():
            stage.export(model)

    def holds(self, name: str) -> bool:
        return any(stage.holds(name) for stage in self._running.values())

    def forget(self, name: str) -> None:
        for stage in self._running.values():
            stage.forget(name)

    def claims(self) -> list[Collection[str]]:
        return [stage.claims() for stage in self._running.values()]

    def awaited(self) -> list[Collection[str]]:
        return [stage.awaited() for stage in self._running.values()]

    def ties(self) -> list[tuple[str, str]]:
        return [tie for stage in self._running.values() for tie in stage.ties()]

    def page_numbers(self) -> dict[str, list[int]]:
        for name, stage in self._running.items():
            self._stored.setdefault(name, set()).update(stage.changed)
        return {name: sorted(numbers) for name, numbers in self._stored.items()}

    def take_pages(self) -> Iterator[tuple[int, Any]]:
        """Those that changed. Call `page_numbers` first."""
        for place, name in enumerate(self._stored):
            stage = self._running[name]
            while stage.changed:
                number = stage.changed.pop()
                yield _engine_page(place, number), stage.dump(number)

    def load(
        self, stored: dict[str, list[int]], read: Callable[[int, type[Any]], Any], rewrite: bool
    ) -> None:
        """Run just the stages that were stored, as a replay must, until the next `adopt`."""
        self._running = {}
        for place, (name, numbers) in enumerate(stored.items()):
            stage, self._stored[name] = self._start(name), set(numbers)
            for number in numbers:
                stage.load(number, read(_engine_page(place, number), stage.page))
            stage.changed = set(numbers) if rewrite else set()

    def _start(self, name: str) -> Stage:
        if name not in self._running:
            started = self._running | {name: resolve_name(STAGES[name])(self._policy)}
            self._running = {name: started[name] for name in STAGES if name in started}
        return self._running[name]


def home_of(policy: Policy, name: str, identity: Identity) -> str | None:
    """What a series must share a shard by, if anything. A later stage gathers more widely."""
    homes = (stage.home(policy, name, identity) for stage in reversed(_wanted(policy)))
    return next((each for each in homes if each is not None), None)


def affinity_of(policy: Policy, name: str, identity: Identity) -> str | None:
    """What to place a series by, where the choice is free."""
    homes = (stage.affinity(policy, name, identity) for stage in reversed(_wanted(policy)))
    return next((each for each in homes if each is not None), None)


def claims_of(policy: Policy, name: str, identity: Identity) -> set[str]:
    return {claim for stage in _wanted(policy) for claim in stage.claim(policy, name, identity)}


def needs_of(policy: Policy, name: str, identity: Identity) -> list[list[str]]:
    return [names for stage in _wanted(policy) for names in stage.needs(policy, name, identity)]


def _wanted(policy: Policy) -> list[type[Stage]]:
    return [stage for stage in map(resolve_name, STAGES.values()) if stage.is_wanted(policy)]


def _through(stage: Stage, batch: Batch, is_last: bool = False) -> Batch:
    given = (stage.finish if is_last else stage.process)(replace(batch, rejects=[]))
    return replace(given, rejects=batch.rejects + given.rejects, poll=batch.poll)


def _engine_page(place: int, number: int) -> int:
    return -2 - place - MOST_STAGES * number
