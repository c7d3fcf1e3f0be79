"""Which fields of a record give its time, series, values and label."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import NamedTuple, get_args

from monitor.config.conditions import names_state
from monitor.config.reading import LABELS_ALONE, ReadSettings
from monitor.formats import limits
from monitor.formats.cells.conventions import Field, TimeRole
from monitor.formats.limits import RecordError, quoted
from monitor.formats.records.names import leading_field
from monitor.formats.records.rows import Path, name_text
from monitor.formats.records.vocabulary import (
    CALENDAR,
    LABEL_NAMES,
    TIME_NAMES,
    keyword,
    plain,
    suggests_time,
)
from monitor.formats.records.vocabulary import is_value_name as is_value_name

log = logging.getLogger("monitor.formats")

TIME_ROLES = get_args(TimeRole)
MESSAGE_KEY = "\0key"
"""Stands for a message's key among the names of fields."""
_TAG_HOLDERS = ("tags", "labels")
_EVENT_ID = re.compile(r"(req(uest)?|trace|transaction|txn?|prediction|inference|order)id")
_POD_OR_USER = re.compile(
    r"(k8s|kubernetes)?(pod|replica|container|user|customer|account|session|card)(name|id)?"
)
_OUTPUTS = ("score", "probability", "prob", "proba", "prediction")


class Columns:
    """The names of a record's fields, and the roles that the settings give them."""

    def __init__(self, paths: Sequence[Path], settings: ReadSettings, is_table: bool) -> None:
        self.paths, self.is_table = paths, is_table
        self.names = names = [name_text(".".join(path)) for path in paths]
        if any(len(part) > limits.MAX_NAME_LENGTH for path in paths for part in path):
            raise limits.name_too_long()
        counts = Counter(names)
        if len(counts) < len(names) and not is_table:
            raise RecordError("fields", f"two fields have the same name among {listed(names)}")
        self.keys = [name if counts[name] == 1 else f"{name}\0{i}" for i, name in enumerate(names)]
        """What each is judged under, since a table may repeat a name such as `Quality`."""
        self.leaves = [path[-1] for path in paths]
        holders = [path[0] if len(path) == 2 else "" for path in paths]
        # Within `tags` and `fields`, a name such as `time` or `host` says nothing about the role.
        self.tags = {i for i, holder in enumerate(holders) if holder in _TAG_HOLDERS}
        self.measured = {i for i, holder in enumerate(holders) if holder == "fields"}
        self.finds_time, self.finds_series = settings.time is None, not settings.series
        self.needs_value = not settings.count_records
        self.series = [] if is_none(settings.series) else _named(settings.series, names, "series")
        self.has_values = settings.value != LABELS_ALONE
        self.values = _named(settings.value, names, "value") if self.has_values else []
        self.time = _named(time_columns(settings.time, names), names, "time")
        self.label = self._label(settings.label)
        self.values = self.values if self.has_values else self.label
        self.label_key: list[int] = []
        if settings.label_key:
            with suppress(RecordError):  # A record without it is still a reading.
                self.label_key = [find(settings.label_key, names, "label-key")]
        self.given = {*self.series, *self.values, *self.time, *self.label, *self.label_key}
        others = set(range(len(names) if settings.states else 0)) - self.given - self.tags
        self.states = sorted(i for i in others if names_state(names[i], settings.states))
        """Values whatever they hold, since a `when` compares them with words."""
        self.values = self.values + self.states * bool(self.values and self.has_values)
        self.given.update(self.states)
        self.extra_series = [
            i for i, leaf in enumerate(self.leaves) if leaf in settings.extra_series
        ]
        self.is_request = settings.count_records and bool(
            event_id(self) or any(keyword(leaf) in _OUTPUTS for leaf in self.leaves)
        )
        """Whether it is one request of many, on its way to a window."""
        self.merges_pods = settings.merge_pods and self.finds_series and self.is_request

    def _label(self, wanted: str | None) -> list[int]:
        if wanted != "auto":
            return _named([wanted] if wanted else [], self.names, "label")
        taken = {*self.series, *self.values, *self.time, *self.tags, *self.measured}
        keys = {i: keyword(leaf) for i, leaf in enumerate(self.leaves) if i not in taken}
        ranked = [(LABEL_NAMES.index(key), i) for i, key in keys.items() if key in LABEL_NAMES]
        if not ranked:
            problem = f"no label column among {listed(self.names)}; name it with --label"
            raise RecordError("label", problem)
        return [min(ranked)[1]]

    def having(self, known: dict[str, Field], *roles: str) -> list[int]:
        """Those that were judged to have one of the roles."""
        return [
            index
            for index, key in enumerate(self.keys)
            if key in known and known[key].role in roles and index not in self.given
        ]


class Roles(NamedTuple):
    """Indexes into a record's fields."""

    time: list[int]
    """None, one, a date and a time of day, or a calendar's parts from the year on."""
    series: list[int]
    values: list[int]
    watched: list[int]
    """Those that could become values, or cease to be."""
    alone: bool
    """Whether the value is known to be the only one, so that its name needs no channel."""
    is_long: bool = False
    """Whether the record has a series and its value by those names, and so nothing else counts."""


def choose_roles(columns: Columns, known: dict[str, Field]) -> Roles:
    roles = _for_windows(columns, _roles_but_states(columns, known))
    if columns.values or not columns.states:
        return roles
    return roles._replace(values=sorted(roles.values + columns.states), alone=False)


def event_id(columns: Columns) -> str | None:
    return next((name for name in columns.leaves if _EVENT_ID.fullmatch(keyword(name))), None)


def _for_windows(columns: Columns, roles: Roles) -> Roles:
    """`by` needs its fields in the name. Without it, requests are judged across their pods."""
    taken = {*roles.series, *roles.time, *columns.given}
    if extra := [index for index in columns.extra_series if index not in taken]:
        return roles._replace(
            series=roles.series + extra,
            values=[index for index in roles.values if index not in extra],
            watched=[index for index in roles.watched if index not in extra],
        )
    if not columns.merges_pods:
        return roles
    left_out = set(incidental_fields(columns)) - columns.tags
    return roles._replace(series=[index for index in roles.series if index not in left_out])


def incidental_fields(columns: Columns) -> list[int]:
    """A request's id, and who made or served it."""
    names = map(keyword, columns.leaves) if columns.is_request else ()
    kinds = _POD_OR_USER, _EVENT_ID
    return [at for at, name in enumerate(names) if any(kind.fullmatch(name) for kind in kinds)]


def _roles_but_states(columns: Columns, known: dict[str, Field]) -> Roles:
    time, series = choose_time(columns, known), choose_series(columns, known)
    if columns.values:
        return Roles(time, series, columns.values, [], len(columns.values) == 1, True)
    free = set(columns.measured or range(len(columns.keys))).difference(time)
    values = [index for index in columns.having(known, "value", "blank") if index in free]
    usual = [i for i in values if is_value_name(columns.leaves[i]) and i not in columns.measured]
    named = columns.series or any(
        index not in columns.tags and not known[columns.keys[index]].found for index in series
    )
    if named and len(usual) == 1:
        return Roles(time, series, usual, [], True, True)
    watched = [index for index in columns.having(known, "blank", "text") if index in free]
    if columns.is_table:
        numeric = sum(known[columns.keys[i]].numeric for i in free - columns.given - columns.tags)
        return Roles(time, series, values, watched, len(values) == 1 and numeric <= 1)
    # The next record may carry another field, so only a usual name stands alone.
    return Roles(time, series, values, watched, values == usual[:1] and not watched)


def choose_time(columns: Columns, known: dict[str, Field]) -> list[int]:
    if not columns.finds_time:
        return columns.time
    if not (candidates := columns.having(known, *TIME_ROLES)):
        return []
    keys = {index: keyword(columns.leaves[index]) for index in candidates}
    # Ties go to the field that was met first, so that the order within a record does not matter.
    met = {key: at for at, key in enumerate(known)} if len(candidates) > 1 else {}

    def rank(index: int) -> tuple[int, bool, int]:
        usual = TIME_NAMES.index(keys[index]) if keys[index] in TIME_NAMES else len(TIME_NAMES)
        late = bool(met) and any(word in keys[index] for word in ("server", "ingest", "insert"))
        return usual, late, met.get(columns.keys[index], 0)

    def best(*roles: str) -> list[int]:
        fitting = [index for index in candidates if known[columns.keys[index]].role in roles]
        return sorted((index for index in fitting if keys[index] not in parts), key=rank)[:1]

    parts = {keys[index]: index for index in candidates if _is_part(columns, known, index)}
    named = [index for index in best(*TIME_ROLES) if keys[index] in TIME_NAMES]
    day, clock = best("day"), best("clock")
    if day and clock and (not named or known[columns.keys[named[0]]].role in ("day", "clock")):
        return day + clock
    if named and named == best("moment", "day", "epoch"):
        return named
    dated = best("moment") or best("day")
    if not columns.is_table and (epoch := best("epoch")):
        dated = dated if dated and suggests_time(columns.leaves[dated[0]]) else epoch
    calendar = [parts[part] for part in CALENDAR[: len(parts)] if part in parts]
    return dated or best("epoch") or (calendar[2:] and calendar) or named or clock or best("count")


def _is_part(columns: Columns, known: dict[str, Field], index: int) -> bool:
    return keyword(columns.leaves[index]) in CALENDAR and known[columns.keys[index]].role == "count"


def choose_series(columns: Columns, known: dict[str, Field]) -> list[int]:
    if not columns.finds_series:
        return columns.series
    series = [index for index in columns.having(known, "series") if index not in columns.tags]
    # A field called `series` is a whole name, unless the rows show otherwise.
    if wholes := [index for index in series if keyword(columns.leaves[index]) == "series"]:
        whole = min(wholes, key=lambda index: (len(columns.paths[index]), columns.names[index]))
        series = [i for i in series if i == whole or known[columns.keys[i]].found]
    repeated = ("labels", "__name__"), ("tags", "__name__")
    named = ("name",) in columns.paths
    tags = sorted(columns.tags - columns.given)
    return series + [index for index in tags if not (named and columns.paths[index] in repeated)]


def label_names(columns: Columns, series: Sequence[int]) -> tuple[list[str], str | None]:
    """The label of each field and, if two collide, the one that leads the name, or "" for none.

    Fields go by the ends of their paths. If two have the same, nested ones go by their whole paths,
    but for the tags that have no part in it.
    """
    leaves = [name_text(columns.leaves[index]) for index in series]
    leaves = leaves if columns.is_table else [leaf.replace("__name__", "name") for leaf in leaves]
    if len(counts := Counter(leaves)) == len(leaves):
        return leaves, None
    fields = list(zip(leaves, series, strict=True))
    paths = [columns.names[at] if len(columns.paths[at]) > 1 else leaf for leaf, at in fields]
    labels = [
        leaf if at in columns.tags and counts[leaf] == 1 else path
        for (leaf, at), path in zip(fields, paths, strict=True)
    ]
    return labels, leading_field(paths) or ""


def find(wanted: str, names: Sequence[str], flag: str) -> int:
    """The column that a setting names: as written, or else apart from case, unit or path."""
    tests = (
        lambda name: name == wanted,
        lambda name: plain(name) == plain(wanted) != "",
        lambda name: keyword(name) == keyword(wanted),
        lambda name: name.endswith(f".{wanted}") or wanted.endswith(f".{name}"),
    )
    for fits in tests:
        if len(found := [index for index, name in enumerate(names) if fits(name)]) == 1:  # type: ignore[no-untyped-call]
            return found[0]
    near = get_close_matches(wanted, names[:200], n=1)
    hint = f"did you mean {quoted(near[0])}?" if near else f"there are {listed(names)}"
    raise RecordError(flag, f"--{flag} {wanted}: no such column or field; {hint}")


def is_none(series: Sequence[str]) -> bool:
    """`--series none` says that no column, field or key names the series."""
    return list(series) == ["none"]


def time_columns(setting: str | None, names: Sequence[str]) -> list[str]:
    """`--time` names one column, several as `Date+Time`, or `none`."""
    if setting is not None and setting in names:
        return [setting]
    return [] if setting is None or setting.lower() == "none" else setting.split("+", 5)


def _named(wanted: Sequence[str], names: Sequence[str], flag: str) -> list[int]:
    each = (part for text in wanted for part in ([text] if text in names else text.split(",")))
    return list(dict.fromkeys(find(name.strip(), names, flag) for name in each))


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 12:,} more" if len(names) > 12 else ""
    return ", ".join(map(quoted, names[:12])) + more


def describe(parts: dict[str, Sequence[int]], names: Sequence[str]) -> str:
    """The choice of columns, for the log."""
    used = {index for chosen in parts.values() for index in chosen}
    unused = [index for index, name in enumerate(names) if name and index not in used]
    return "; ".join(
        f"{role} {listed([names[index] for index in chosen])}"
        for role, chosen in {**parts, "not used:": unused}.items()
        if chosen
    )


class ChoiceLog:
    """Logs each choice of columns once, however many files or records share it."""

    def __init__(self, quiet: bool = False) -> None:
        self.quiet = quiet
        self.told: set[str] = set()

    def tell(self, source: str, choice: str) -> None:
        if not self.quiet and choice not in self.told and len(self.told) < 20:
            self.told.add(choice)
            log.info("reading %s: %s", source, choice)
