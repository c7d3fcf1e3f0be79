"""Which settings each series gets, from rules, flags, the model file and the config."""

import hashlib
import math
import re
import unicodedata
from fnmatch import translate
from functools import cached_property
from statistics import NormalDist
from typing import Any, NamedTuple

import msgspec

from monitor.config import Settings, statistic_rules
from monitor.config.detection import DEFAULT_ALPHA, Judging, Maintenance, Rule, first_given
from monitor.config.windows import STATISTIC, windowed_name
from monitor.core.errors import ConfigError
from monitor.core.model import Model, SeriesFit, with_aliases


class Profile(msgspec.Struct, kw_only=True, frozen=True, cache_hash=True):
    """A series' settings but for its threshold. Many series share one."""

    detector: str
    alpha: float | None
    """None where a threshold was given instead."""
    frozen: bool = False
    memory: float = 1000.0
    accept_after: float = 86400.0
    direction: str = "both"
    min_deviation: float = 0.0
    min: float = -math.inf
    max: float = math.inf
    warn_before: float = 0.0
    hold: float = 0.0
    counter: bool = False
    named_as_counter: bool = False
    """Its readings are to show whether it is one."""
    may_be_gauge: bool = False
    """Its name is one that gauges have too, as in `replica_count`."""
    transform: str = "none"
    silent: bool = True
    stuck: bool = True
    maintenance: tuple[Maintenance, ...] = ()
    every_exceedance: bool = False
    ignore: bool = False
    statistic: str | None = None
    """Of a window."""
    window: float | None = None


class Choice(NamedTuple):
    profile: Profile
    threshold: float


def chi2_threshold(alpha: float) -> float:
    """The 1 - α quantile of χ² with one degree of freedom.

    >>> round(chi2_threshold(0.05), 4)
    3.8415
    """
    return NormalDist().inv_cdf(alpha / 2) ** 2


class Policy:
    """For each setting: the first matching rule, then flags, then the model file, then the config.

    With `fitting`, the engine is building a model from data that is taken to be normal.
    """

    def __init__(
        self, settings: Settings, model: Model | None = None, fitting: bool = False
    ) -> None:
        self.settings = settings
        self.detection = settings.detection
        self.timezone = settings.reading.timezone
        self.model = model
        self._fits = with_aliases(model.series) if model else {}
        self.fitting = fitting
        asked = self.detection.detector
        self._overrules_model = bool(
            model and "detector" in settings.overrides and asked != model.detector
        )
        self.detector = model.detector if model and not self._overrules_model else asked or "auto"
        self._matchers = [Matcher(rule.match, rule.where) for rule in self.detection.rules]
        self._choices: dict[tuple[Any, ...], Choice] = {}

    def check_thresholds(self) -> None:
        for rules in [[], *([rule] for rule in self.detection.rules)]:
            detector = first_given(rules, "detector") or self.detector
            if detector != "score" and (self._level(rules, detector).threshold or 0) < 0:
                raise ConfigError(
                    f"a threshold below 0 would flag every reading, as `{detector}` scores are "
                    "squares; for a limit on the value, use `min` or `max`"
                )
            if detector == "score" and not self._has_score_threshold(rules):
                raise ConfigError(
                    "the `score` detector needs a threshold: "
                    "give --threshold, or a --model from `monitor calibrate`"
                )

    def _has_score_threshold(self, rules: list[Rule]) -> bool:
        fits = self.model.series.values() if self.model else ()
        return self._level(rules, "score").threshold is not None or any(
            fit.detector == "score" and fit.threshold is not None for fit in fits
        )

    @cached_property
    def fingerprint(self) -> str:
        """Differs between policies that could treat a series differently."""
        parts = (self.detection, sorted(self.settings.overrides), self.timezone, self.model)
        return hashlib.sha256(msgspec.msgpack.encode(parts, enc_hook=float)).hexdigest()

    def fit(self, name: str) -> SeriesFit | None:
        return self._fits.get(name)

    def matching(self, name: str, labels: dict[str, str]) -> tuple[int, ...]:
        """The indices of the rules that apply to a series, or to what it is a statistic of."""
        if not self._matchers:
            return ()
        own = [at for at, rule in enumerate(self._matchers) if rule.fits(name, labels)]
        if (whole := windowed_name(name, labels)) is None:
            return tuple(own)
        return tuple(sorted({*own, *self._fitting_whole(whole, labels)}))

    def _fitting_whole(self, whole: str, labels: dict[str, str]) -> tuple[int, ...]:
        return self.matching(whole, {key: labels[key] for key in labels.keys() - {STATISTIC}})

    def alert_labels(self, name: str, labels: dict[str, str]) -> dict[str, str]:
        merged = (self.detection.labels or {}) | labels
        for index in reversed(self.matching(name, labels)):
            merged |= self.detection.rules[index].labels or {}
        merged.pop(STATISTIC, None)
        return merged

    def choose(self, name: str, labels: dict[str, str], timed: bool) -> Choice:
        fit = self.fit(name)
        matched = self.matching(name, labels)
        named = _counter_suffix(name)
        key = (matched, timed, named, fit and fit.detector, fit and fit.threshold)
        if (whole := windowed_name(name, labels)) is not None:
            return self._choose_statistic(whole, labels, matched, fit)
        if key not in self._choices:
            rules = [self.detection.rules[index] for index in matched]
            if math.isfinite(first_given([*rules, self.detection], "window") or math.inf):
                rules.insert(0, Rule(silent=False))  # Its readings now go to a window.
            self._choices[key] = self._choose(rules, self.detection, fit, timed, named)
        return self._choices[key]

    def _choose_statistic(
        self, whole: str, labels: dict[str, str], matched: tuple[int, ...], fit: SeriesFit | None
    ) -> Choice:
        name, general = labels[STATISTIC], self._fitting_whole(whole, labels)
        scope = statistic_rules.scope_of(labels)
        key = (matched, general, name, scope, fit and fit.detector, fit and fit.threshold)
        if key not in self._choices:
            rules, wide = ([self.detection.rules[at] for at in each] for each in (matched, general))
            rules, config = statistic_rules.adapt(
                name, rules, wide, self.detection, self.detector, scope
            )
            profile, threshold = self._choose(rules, config, fit, True, "")
            profile = msgspec.structs.replace(profile, statistic=name)
            if (name, profile.detector, profile.transform) == ("count", "auto", "none"):
                profile = msgspec.structs.replace(profile, transform="arrivals")
            self._choices[key] = Choice(profile, threshold)
        return self._choices[key]

    def _choose(
        self, rules: list[Rule], config: Judging, fit: SeriesFit | None, timed: bool, named: str
    ) -> Choice:
        own = fit.detector if fit and not self._overrules_model else self.detector
        asked = first_given(rules, "detector") or own
        detector = "normal" if asked == "auto" and not timed else asked
        calibrated = fit.threshold if fit and fit.detector in (asked, detector) else None
        level = self._level(rules, asked, calibrated)
        given = {
            name: value
            for name in Profile.__struct_fields__
            if (value := first_given([*rules, config], name)) is not None
        }
        if given.get("memory") == "all":
            given["memory"] = math.inf
        given |= {name: float(given[name]) for name in given.keys() & _SPANS}
        alpha = None if level.threshold is not None else level.alpha or DEFAULT_ALPHA
        given |= {"detector": detector, "alpha": alpha}
        # These settings are in the units of the value as it is read.
        in_own_units = given.keys() & {"counter", "min", "max", "min_deviation"}
        given["named_as_counter"] = bool(named) and detector != "score" and not in_own_units
        given["may_be_gauge"] = named in ("_count", "_sum")
        profile = Profile(**given)
        if level.threshold is None:
            return Choice(profile, chi2_threshold(alpha or DEFAULT_ALPHA))
        # A low `score` is negated, so a threshold that a person wrote for the value must be too.
        negated = detector == "score" and profile.direction == "low" and not level.from_model
        return Choice(profile, -level.threshold if negated else level.threshold)

    def _level(self, rules: list[Rule], detector: str, own: float | None = None) -> "_Level":
        config = _Level(self.detection.alpha, self.detection.threshold)
        levels = [_Level(rule.alpha, rule.threshold) for rule in rules]
        if self.settings.overrides & {"alpha", "threshold"}:
            levels.append(config)
        levels.append(_Level(None, own, from_model=True))
        if self.model and same_scale(detector, self.model.detector):
            levels.append(_Level(self.model.alpha, self.model.threshold, from_model=True))
        return next((level for level in levels if level[:2] != (None, None)), config)


_COUNTER_NAMES = ("_total", ".total", "Total", "_count", "_sum", "_bucket", "counter", "Counter")
_SPANS = {"memory", "accept_after", "hold", "warn_before", "window"}


class _Level(NamedTuple):
    alpha: float | None
    threshold: float | None
    from_model: bool = False


def same_scale(one: str, other: str) -> bool:
    return one == other or {one, other} == {"auto", "normal"}


class Matcher:
    def __init__(self, match: str, where: dict[str, str]) -> None:
        self._name = glob(match)
        self._labels = {as_read(label): glob(text) for label, text in where.items()}

    def fits(self, name: str, labels: dict[str, str]) -> bool:
        return bool(self._name.match(name)) and all(
            label in labels and pattern.match(labels[label])
            for label, pattern in self._labels.items()
        )


def glob(pattern: str) -> re.Pattern[str]:
    # A name such as `Flow [l/min]` must match itself, so brackets are plain text.
    return re.compile(translate(as_read(pattern).replace("[", "[[]")))


def as_read(text: str) -> str:
    """Spell typed text as the formats spell names."""
    return unicodedata.normalize("NFC", text.replace("\u00a0", " ")).strip()


def _counter_suffix(name: str) -> str:
    metric = name.partition("{")[0]
    if not (metric.endswith(_COUNTER_NAMES) or name.endswith(_COUNTER_NAMES)):
        return ""
    return next(end for end in _COUNTER_NAMES if metric.endswith(end) or name.endswith(end))
