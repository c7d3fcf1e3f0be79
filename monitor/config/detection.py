"""Settings that say how series are judged, for all of them and rule by rule."""

import math
from collections.abc import Iterable
from datetime import date, datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from monitor.config.conditions import has_words, ranges
from monitor.config.section import Duration, Section
from monitor.config.windows import DEFAULT_STATS, check_windows

DEFAULT_ALPHA = 1e-6
LONGEST_WARNING = 90 * 86400
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


class Maintenance(Section, frozen=True, kw_only=True):
    """A period with no alerts and no learning: between two dates, or daily between two times."""

    start: str
    end: str
    days: tuple[Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"], ...] = ()

    def __post_init__(self) -> None:
        start, end = self.edges()
        if self.recurs != _is_time_of_day(self.end):
            raise ValueError("start and end must both be dates, or both times of day")
        if self.days and not self.recurs:
            raise ValueError("days goes with times of day, such as start: 02:00")
        if self.recurs and (start.tzinfo or end.tzinfo):
            raise ValueError("times of day take no offset; set timezone instead")
        if not (start.tzinfo and end.tzinfo):
            start, end = start.replace(tzinfo=None), end.replace(tzinfo=None)
        if not self.recurs and end <= start:
            raise ValueError("a maintenance window must end after it starts")

    @property
    def recurs(self) -> bool:
        return _is_time_of_day(self.start)

    def edges(self) -> tuple[datetime, datetime]:
        start, end = (
            datetime.fromisoformat(f"{date.min} {edge:0>5}" if _is_time_of_day(edge) else edge)
            for edge in (self.start, self.end)
        )
        return start, end


def _is_time_of_day(text: str) -> bool:
    return ":" in text[:3]


class Judging(Section, frozen=True, kw_only=True):
    """What a rule can set. None leaves a setting to the next source; see `policy`."""

    detector: str | None = None
    alpha: Annotated[float, Meta(gt=0, lt=1)] | None = None
    threshold: float | None = None
    frozen: bool | None = None
    memory: Annotated[int, Meta(ge=30)] | Literal["all"] | None = None
    accept_after: Duration | None = None
    direction: Literal["both", "high", "low"] | None = None
    min_deviation: Annotated[float, Meta(ge=0)] | None = None
    min: float | None = None
    max: float | None = None
    warn_before: Duration | None = None
    hold: Duration | None = msgspec.field(default=None, name="for")
    counter: bool | None = None
    transform: Literal["none", "log", "log1p"] | None = None
    silent: bool | None = None
    stuck: bool | None = None
    maintenance: tuple[Maintenance, ...] | None = None
    when: dict[str, Any] | None = None
    settle: Duration | None = None
    ignore: bool | None = None
    labels: dict[str, str] | None = None
    window: Duration | None = None
    window_wait: Duration | None = None
    stats: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        check_windows(self.window, self.window_wait, self.stats)
        if self.alpha is not None and self.threshold is not None:
            raise ValueError("give alpha or threshold, not both")
        for name in ("threshold", "min", "max", "min_deviation", "settle"):
            if not math.isfinite(getattr(self, name) or 0):
                raise ValueError(f"{name} must be a finite number")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min {self.min:g} is above max {self.max:g}")
        if self.warn_before and not 1 <= self.warn_before <= LONGEST_WARNING:
            raise ValueError("warn_before must be between 1s and 90d, or 0 for no forecast")
        for channel, wanted in (self.when or {}).items():
            if not channel.strip():
                raise ValueError("when needs the name of a channel, as in {running: 1}")
            try:
                ranges(wanted)
            except ValueError as error:
                raise ValueError(f"when: {channel}: {error}") from None


def first_given(sources: Iterable[object], name: str) -> Any:
    values = (getattr(source, name, None) for source in sources)
    return next((value for value in values if value is not None), None)


class Rule(Judging, frozen=True, kw_only=True):
    """Settings for the series whose name fits the glob `match` and whose labels fit `where`."""

    match: str = "*"
    where: dict[str, str] = {}
    by: tuple[str, ...] | None = None


class DetectSettings(Judging, frozen=True, kw_only=True):
    model: str | None = None
    every_exceedance: bool = False
    max_series: Annotated[int, Meta(ge=1)] = 2_000_000
    expire_after: Duration = Duration(30 * 86400)
    rules: tuple[Rule, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        # Several rules may fit one series, so a key's partner can be in any of them.
        sources = {"": self} | {f"rules[{at}].": rule for at, rule in enumerate(self.rules)}
        for key, partners in (("warn_before", ("min", "max")), ("settle", ("when",))):
            places = [place for place, each in sources.items() if getattr(each, key)]
            given = (getattr(each, name) for each in sources.values() for name in partners)
            if places and all(value is None for value in given):
                raise ValueError(f"{places[0]}{key} needs {' or '.join(partners)}")
        for key in () if self.windows else ("stats", "by", "window_wait"):
            if any(getattr(each, key, None) is not None for each in (self, *self.rules)):
                raise ValueError(f"{key} needs a window, such as window: 5m")

    @property
    def windows(self) -> set[float]:
        """The seconds of each that is set anywhere."""
        widths = (each.window for each in (self, *self.rules))
        return {float(width) for width in widths if width and math.isfinite(width)}

    @property
    def statistics(self) -> list[str]:
        """All that a window may have."""
        named = (name for each in (self, *self.rules) for name in each.stats or ())
        return list(dict.fromkeys([*DEFAULT_STATS, *named]))

    def statistic_names(self, series: str) -> list[str]:
        """Those that the statistics of a series may have, if it is windowed."""
        return [f"{series}.{statistic}" for statistic in self.statistics]

    @property
    def kept_labels(self) -> set[str] | None:
        """All that some `by` names, or None if no rule merges series."""
        lists = [rule.by for rule in self.rules if rule.by is not None]
        return {label for labels in lists for label in labels} if lists else None

    @property
    def worded_states(self) -> set[str]:
        """The channels that some `when` compares with a word."""
        clauses = (clause for each in (self, *self.rules) for clause in (each.when or {}).items())
        return {channel for channel, wanted in clauses if has_words(wanted)}
