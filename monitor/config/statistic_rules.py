"""What is set for a series holds for its windows' statistics too, as far as it can."""

from typing import Literal, TypeVar

from msgspec.structs import replace

from monitor.config.detection import DEFAULT_ALPHA, Judging, Rule, first_given
from monitor.config.windows import DEFAULT_STATS, Statistic

Given = TypeVar("Given", bound=Judging)
Scope = Literal["series", "pod", "workload"]

LEAST_DRIFT = 0.06
"""Under heavy traffic, smaller changes are significant but of no consequence."""
POD_LABELS = frozenset(("pod", "pod_name", "kubernetes_pod_name", "k8s_pod_name"))
_OF_VALUES = ("min", "max", "min_deviation", "counter", "transform", "direction", "warn_before")


def scope_of(labels: dict[str, str]) -> Scope:
    """A workload is all its pods, as in `pod=api*`."""
    pods = [labels[key] for key in POD_LABELS.intersection(labels)]
    return "workload" if any("*" in pod for pod in pods) else "pod" if pods else "series"


def may_end(stats: tuple[str, ...]) -> bool:
    """An empty window shows in its count. But only the test for silence knows a pod's replacement,
    and that needs a statistic which an empty window lacks.
    """
    return any(Statistic.parse(each).has_units for each in stats)


def adapt(
    name: str, rules: list[Rule], general: list[Rule], config: Judging, detector: str, scope: Scope
) -> tuple[list[Rule], Judging]:
    """The rules and the config for a statistic. `general` rules fit what it is a statistic of."""
    stats = first_given([*rules, config], "stats") or DEFAULT_STATS
    is_ending = scope == "pod" and may_end(stats)
    defaults = Rule(silent=False) if "count" in stats and not is_ending else Rule()
    if Statistic.parse(name).has_units:
        if name != "mean" and "mean" in stats:
            # Whole numbers keep a percentile still for hours. Frozen readings stop the mean too.
            defaults = replace(defaults, stuck=False)
        # A counter's window holds its rates already.
        rules = [replace(rule, counter=None) if rule in general else rule for rule in rules]
        return [*rules, defaults], replace(config, counter=None)
    if name == "drift":
        defaults = Rule(silent=False, stuck=False, direction="high", min_deviation=LEAST_DRIFT)
    elif scope == "workload" and not _merges_pods(rules):  # A rise shows in its pods' counts.
        defaults = Rule(silent=False, stuck=False, direction="low")
    elif name in ("count", "sum"):
        defaults = Rule(silent=False, stuck=False, direction="high" if is_ending else None)
    own = [rule for rule in rules if rule not in general]
    is_score = (first_given(rules, "detector") or detector) == "score"
    rules = [rule if rule in own else _unitless(rule, is_score) for rule in rules]
    if is_score and not first_given(own, "detector"):
        rules = [*own, Rule(detector="auto", alpha=DEFAULT_ALPHA), *rules]
    return [*rules, defaults], _unitless(config, is_score)


def _merges_pods(rules: list[Rule]) -> bool:
    """What a rule has merged keeps the rule's `where`, which may be `pod: api-*`."""
    return (by := first_given(rules, "by")) is not None and POD_LABELS.isdisjoint(by)


def _unitless(rule: Given, is_score: bool) -> Given:
    names = (*_OF_VALUES, "detector", "threshold") if is_score else _OF_VALUES
    return replace(rule, **dict.fromkeys(names))
