"""Incidents that begin together and share a device or a label."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from monitor.core.family_names import family_name
from monitor.history.tables import SEPARATOR

TOGETHER = 300.0
"""Seconds, from the start of a group's first incident."""
MANY = 10
"""So many groups that begin together are one, even if they share nothing but a pattern of name."""


class Member(NamedTuple):
    began: float
    id: str
    is_open: bool
    shared: str
    """As in the table."""


class Members(NamedTuple):
    ids: list[str]
    """The first to move comes first."""
    began: float
    open: int
    shared: str


def grouped(incidents: Iterable[Member]) -> list[Members]:
    """They must come in the order in which they began. Open groups come first, then the newest."""
    groups: list[list[Member]] = []
    latest: dict[str, list[Member]] = {}
    for member in incidents:
        keys, earliest = member.shared.split(SEPARATOR), member.began - TOGETHER
        near = [latest[key] for key in keys if key in latest and latest[key][0].began >= earliest]
        if not near:
            groups.append([])
        (group := max(near, key=len) if near else groups[-1]).append(member)
        latest.update(dict.fromkeys(keys, group))
    found = list(_merged_by_name(groups))
    return sorted(found, key=lambda each: (not each.open, -each.began))


def _merged_by_name(groups: list[list[Member]]) -> Iterator[Members]:
    runs = defaultdict[str, list[list[list[Member]]]](list)
    for group in groups:
        own = runs[family_name(group[0].shared.partition(SEPARATOR)[0])]
        if not own or group[0].began > own[-1][0][0].began + TOGETHER:
            own.append([])
        own[-1].append(group)
    for pattern, own in runs.items():
        for run in own:
            if len(run) < MANY:
                yield from (_summary(group, _in_common(group)) for group in run)
            else:
                members = [member for group in run for member in group]
                yield _summary(sorted(members, key=lambda member: member.began), pattern)


def _in_common(group: list[Member]) -> str:
    if len(group) == 1:
        return ""
    keys = Counter(key for member in group for key in member.shared.split(SEPARATOR))
    return keys.most_common(1)[0][0]


def _summary(group: list[Member], shared: str) -> Members:
    ids = [member.id for member in group]
    return Members(ids, group[0].began, sum(member.is_open for member in group), shared)
