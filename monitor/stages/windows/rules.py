"""Which series are windowed, how, and under what name."""

import math
from functools import lru_cache
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.config.detection import Judging, first_given
from monitor.config.policy import Matcher, Policy, Profile
from monitor.config.statistic_rules import may_end, scope_of
from monitor.config.windows import DEFAULT_STATS, LONGEST_DEFAULT_WAIT, STATISTIC, Statistic
from monitor.core.batch import Identity
from monitor.core.jit import Records
from monitor.core.text import escaped_in_name
from monitor.stages.windows import pods
from monitor.stages.windows.records import DRIFT, KINDS, MEAN, QUANTILE, SPEC

_THINGS = ("file", "sensor", "tag")
"""Other fields that lead a name say what is measured, and `by` never merges over those."""


class Spec(msgspec.Struct, frozen=True, array_like=True):
    width: float
    wait: float
    stats: tuple[str, ...]
    accept_after: float
    expire_after: float

    def record(self) -> Records:
        record = np.zeros(1, SPEC)
        for name in ("width", "wait", "accept_after", "expire_after"):
            record[name] = getattr(self, name)
        for at, (kind, parameter) in enumerate(map(Statistic.parse, self.stats)):
            record["kinds"][0, at], record["parameters"][0, at] = KINDS.index(kind), parameter
        record["size"] = len(self.stats)
        record["has_reference"] = np.isin(record["kinds"], (MEAN, QUANTILE, DRIFT)).any()
        return record

    @property
    def keeps_reference(self) -> str:
        """The statistic under which a model file holds the reference."""
        return "drift" if "drift" in self.stats else self.stats[0]

    def gathers_like(self, other: "Spec") -> bool:
        """Whether a window that was begun under one can go on under the other."""
        shares = ([name for name in each.stats if ":" in name] for each in (self, other))
        return self.width == other.width and next(shares) == next(shares)


class WindowRule(msgspec.Struct, frozen=True):
    """What a rule says of windows, in a form that can be stored."""

    match: str
    where: dict[str, str]
    window: float | None
    window_wait: float | None
    stats: tuple[str, ...] | None
    by: tuple[str, ...] | None
    accept_after: float | None
    expire_after: float | None


class Route(NamedTuple):
    name: str
    identity: Identity
    spec: Spec
    is_merged: bool

    def total(self) -> "Route | None":
        """For a pod whose own count may fall unremarked: the count of its whole workload."""
        stats = self.spec.stats
        is_pod = scope_of(self.identity.labels) == "pod" and "count" in stats and may_end(stats)
        if not (found := is_pod and pods.workload(self.name, self.identity)):
            return None
        return Route(*found, msgspec.structs.replace(self.spec, stats=("count",)), True)


class WindowRules:
    def __init__(self, rules: list[WindowRule], policy: Policy) -> None:
        self.rules, self._series_fields = rules, tuple(policy.settings.reading.series or ())
        self._matchers = [Matcher(rule.match, rule.where) for rule in rules]

    @classmethod
    @lru_cache(2)
    def of(cls, policy: Policy) -> "WindowRules":
        rules = map(_stored, (*policy.detection.rules, policy.detection))
        given = [rule for rule in rules if set(msgspec.structs.astuple(rule)[2:]) != {None}]
        return cls(given, policy)

    def kept_labels(self, name: str, identity: Identity) -> tuple[str, ...]:
        """The `by` that holds for a series."""
        return first_given(self._fitting(name, identity), "by") or ()

    def _fitting(self, name: str, identity: Identity) -> list[WindowRule]:
        pairs = zip(self.rules, self._matchers, strict=True)
        return [rule for rule, matcher in pairs if matcher.fits(name, identity.labels)]

    def route(self, name: str, identity: Identity) -> Route | None:
        rules = self._fitting(name, identity)
        if math.isinf(width := first_given(rules, "window") or math.inf):
            return None
        wait, accept_after = first_given(rules, "window_wait"), first_given(rules, "accept_after")
        spec = Spec(
            width,
            min(width / 2, LONGEST_DEFAULT_WAIT) if wait is None else min(wait, width),
            first_given(rules, "stats") or DEFAULT_STATS,
            Profile(detector="", alpha=None).accept_after if accept_after is None else accept_after,
            first_given(rules, "expire_after"),
        )
        merging = next((rule for rule in rules if rule.by is not None), None)
        if merging is None:
            return Route(name, pods.with_pod_label(identity, self._series_fields), spec, False)
        return Route(*_merged(name, identity, merging), spec, True)


def statistic_of(name: str, identity: Identity, statistic: str) -> tuple[str, Identity]:
    labels = identity.labels | {STATISTIC: statistic}
    return f"{name}.{statistic}", Identity(labels, name, statistic)


def _stored(rule: Judging) -> WindowRule:
    given = (getattr(rule, name, None) for name in WindowRule.__struct_fields__[2:])
    plain = (float(value) if isinstance(value, float) else value for value in given)
    return WindowRule(getattr(rule, "match", "*"), getattr(rule, "where", {}), *plain)  # type: ignore[arg-type]


def _merged(name: str, identity: Identity, rule: WindowRule) -> tuple[str, Identity]:
    """
    >>> labels = {"metric": "latency", "pod": "a1", "service": "api"}
    >>> whole = "latency{pod=a1,service=api}"
    >>> rule = WindowRule("*", {}, 60, None, None, ("service",), None, None)
    >>> _merged(whole, Identity(labels, whole, "value"), rule)[0]
    'latency{service=api}'
    """
    (labels, entity, channel), by = identity, rule.by or ()
    suffix = name.removeprefix(entity) if name.startswith(entity) else ""
    if not labels:  # One field names the series, or none does.
        if by or entity == "all":
            return name, identity
        if rule.match == "*":
            return channel, Identity({}, "all", channel)
        entity = rule.match.removesuffix(suffix)
        return entity + suffix, Identity({}, entity, channel)

    leading, *_ = labels
    has_head = entity.startswith(escaped_in_name(labels[leading]) + "{")
    has_head &= not entity.partition("{")[2].startswith(f"{leading}=")
    keeps_head = has_head and (leading in by or not leading.lower().startswith(_THINGS))
    others = sorted(label for label in list(labels)[has_head:] if label in by)
    head = entity.partition("{")[0] if not has_head else labels[leading] * keeps_head
    pairs = ",".join(f"{escaped_in_name(key)}={escaped_in_name(labels[key])}" for key in others)
    entity = f"{escaped_in_name(head)}{{{pairs}}}" if others else head
    kept = {label: labels[label] for label in [leading] * keeps_head + others}
    # The rule goes on fitting what it has merged.
    kept |= {label: text for label, text in rule.where.items() if label not in kept}
    return entity + suffix if entity else channel, Identity(kept, entity or "all", channel)
