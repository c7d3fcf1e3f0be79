"""The first records of an input: how they are read, and what their series would be given."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from monitor.cli.check.findings import CheckWarning, Finding
from monitor.cli.check.windows import Spans, Windowed, windowed
from monitor.config.conditions import is_state_code
from monitor.config.detection import Rule
from monitor.config.policy import Policy
from monitor.core.batch import Batch, Identity, Reject
from monitor.core.errors import InputError
from monitor.core.text import Table, counted
from monitor.core.wording import rfc3339
from monitor.detect.engine import Engine
from monitor.detect.scorer import is_multivariate
from monitor.pipeline.tally import Tally, describe

FIRST_READINGS = 5
FIRST_REJECTS = 3
FURTHER_FILES = 20


class _Series(NamedTuple):
    identity: Identity
    timed: bool


class Sample:
    def __init__(self, size: int) -> None:
        self.size = size
        self.was_read = False
        self.rejects: list[Reject] = []
        self._first: list[tuple[str, ...]] = []
        self._series: dict[str, _Series] = {}
        self._counts: Counter[str] = Counter()
        self._spans = Spans()
        self._has_values = self._has_words = False
        self._engine: Engine | None = None
        self._warnings: list[str] = []
        self._tally = Tally()

    def rehearse(self, policy: Policy) -> None:
        """Put what is read from now on through an engine, to give the warnings that a run would."""
        self._engine, self._has_words = Engine(policy), bool(policy.settings.reading.states)
        self._tally = Tally(policy.settings.running.is_feed, self._warnings.append)

    @property
    def is_full(self) -> bool:
        return self._counts.total() + len(self.rejects) >= self.size

    def take_files(self, files: Iterable[Iterator[Batch]]) -> None:
        """Once there are enough, look at the start of some further files alone."""
        more = FURTHER_FILES
        for batches in files:
            if not self.is_full:
                self.take(batches)
            elif (more := more - 1) < 0:
                break
            elif batch := next(batches, None):
                self._run(batch)
        self.was_read = True

    def _run(self, batch: Batch) -> None:
        if self._engine is not None:
            outcome = self._engine.process(batch, with_alerts=False)
            self._tally.scored(self._engine, outcome, 0.0)
            self._tally.count_rejects(outcome.rejects, quietly=True)
            self.rejects += outcome.rejects[len(batch.rejects) :]

    def take(self, batches: Iterable[Batch]) -> None:
        """Read whole batches until there are enough."""
        for batch in batches:
            self.add(batch)
            if self.is_full:
                break
        self.was_read = True

    def add(self, batch: Batch) -> None:
        self.rejects += batch.rejects
        self._run(batch)
        names = batch.series.to_list()
        self._counts.update(names)
        self._spans.add(batch)
        self._has_values = self._has_values or not all(map(math.isnan, batch.value))
        for index in batch.series.arg_unique():
            timed = not math.isnan(batch.time[index])
            self._series.setdefault(names[index], _Series(batch.identify(index), timed))
        for index, name in enumerate(names[: FIRST_READINGS - len(self._first)]):
            value = batch.value[index]
            shown = "missing" if math.isnan(value) else f"{value:.15g}"
            shown = "a word" if self._has_words and is_state_code(value) else shown
            self._first.append((rfc3339(float(batch.time[index])) or "none", name, shown))

    def summary(self) -> str:
        readings = self._counts.total()
        found = f"{counted(readings, 'reading')} of {counted(len(self._series), 'series')}"
        if self.rejects and not readings:
            raise InputError(f"every record is rejected, starting with {describe(self.rejects[0])}")
        if problem := self._tally.mostly_rejected():
            raise InputError(f"{found}, but {problem}")
        if problem := self._tally.churn():
            # The rest of the input may come round to the same series again.
            raise (CheckWarning if self.is_full else InputError)(problem)
        if self.rejects:
            examples = "; ".join(map(describe, self.rejects[:FIRST_REJECTS]))
            raise CheckWarning(f"{found}, and {len(self.rejects):,} rejected: {examples}")
        if not readings:
            raise CheckWarning("the input holds no records yet")
        if not self._has_values:
            raise CheckWarning(f"{found}, but every value is missing or flagged as bad")
        return found

    def windowed(self, policy: Policy) -> list[Windowed]:
        identities = {name: each.identity for name, each in self._series.items() if each.timed}
        claims = self._engine.stages.claims() if self._engine is not None else ()
        return windowed(policy, identities, self._spans, set[str]().union(*claims))

    def mismatches(self, policy: Policy) -> Iterator[Finding]:
        """What a run would warn of, and rules and a model that fit nothing in the sample."""
        yield from (Finding("sample", text, warning=True) for text in self._warnings)
        if not self._series:
            return
        judged, _ = self._judged(policy)
        series = self._series | judged
        used = {index for name, own in series.items() for index in _rules(policy, name, own)}
        for index, rule in enumerate(policy.detection.rules):
            if index not in used:
                text = f"{_title(index, rule)} matches no series in the sample"
                yield Finding("rules", text, warning=True)
        names = (_judged_as(policy, name, own) for name, own in judged.items())
        if policy.model and policy.model.series and not any(map(policy.fit, names)):
            example = next(iter(policy.model.series))
            text = f"it has none of the sample's series; its own have names such as {example}"
            yield Finding("model", text, warning=True)

    def first_readings(self) -> Table:
        return Table("", ("time", "series", "value"), self._first)

    def treatment(self, policy: Policy, most: int) -> Table:
        """What the first `most` series get, and then how many others get the same."""
        judged, counts = self._judged(policy)
        rows = [_treatment(policy, name, own, counts[name]) for name, own in judged.items()]
        others = Counter(row[2:-1] for row in rows[most:])
        rest = [(f"({count:,} more)", "", *same) for same, count in others.most_common(most)]
        header = ("series", "readings", "rules", "detector", "threshold", "starts from", "labels")
        return Table("", header, [*rows[:most], *((*row, "") for row in rest)])

    def _judged(self, policy: Policy) -> tuple[dict[str, _Series], Counter[str]]:
        """The series that reach a detector, and the readings behind each."""
        series, counts = dict(self._series), self._counts.copy()
        for group in self.windowed(policy):
            for name in group.sources:
                series.pop(name, None)
            for name, identity in group.statistics():
                series[name], counts[name] = _Series(identity, True), group.readings
        return series, counts


def _treatment(policy: Policy, name: str, series: _Series, count: int) -> tuple[str, ...]:
    (identity, timed), judged = series, _judged_as(policy, name, series)
    profile, threshold = policy.choose(judged, identity.labels, timed)
    if judged != name and not is_multivariate(profile.detector):
        profile, threshold = policy.choose(name, identity.labels, timed)
    rules = [_title(at, policy.detection.rules[at]) for at in _rules(policy, name, series)]
    known = name, f"{count:,}", ", ".join(rules) or "none"
    if policy.choose(name, identity.labels, timed).profile.ignore:
        return *known, "ignored", "", "", ""
    fit = policy.fit(judged)
    labels = policy.alert_labels(judged, identity.labels)
    return (
        *known,
        profile.detector + (f", as {judged}" if judged != name else ""),
        f"{threshold:.4g}" + (f" (alpha {profile.alpha:g})" if profile.alpha else ""),
        "the model" if fit and fit.n else "warm-up",
        " ".join(f"{label}={value}" for label, value in labels.items()),
    )


def _rules(policy: Policy, name: str, series: _Series) -> list[int]:
    labels, judged = series.identity.labels, _judged_as(policy, name, series)
    return sorted({*policy.matching(name, labels), *policy.matching(judged, labels)})


def _judged_as(policy: Policy, name: str, series: _Series) -> str:
    """A multivariate detector judges channels together, under the name of their entity."""
    identity, timed = series
    joined = is_multivariate(policy.choose(name, identity.labels, timed).profile.detector)
    return identity.entity if joined else name


def _title(index: int, rule: Rule) -> str:
    conditions = [rule.match, *(f"{label}={glob}" for label, glob in rule.where.items())]
    return f"rule {index + 1} ({', '.join(conditions)})"
