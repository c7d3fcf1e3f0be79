"""Whether a series that has ended was replaced.

A family's turnover is how many of its members have lately both ended and been followed by new
ones. Where that is routine, an ending is no news for as long as the series' own group reports.
A whole group that stops is news, unless a new group takes its place.
"""

import math

from monitor.core.clocks import DAY, GAPS_TO_JUDGE, patience
from monitor.core.group_names import DEPLOYED, NUMBERED, SCHEDULED
from monitor.core.jit import Record, Records, inline, rarely
from monitor.detect.records import ENDED, REPLACED, REPORTING

FEW_REPLACEMENTS, DOZENS = 2.5, 24.0
MEMORY = 30.0 * DAY
SAME_ROLLOUT = 900.0
"""By how many seconds a replacement may start before the series that it replaces ends."""
OVERLAP = 7200.0
"""The same for a whole new set, as in a blue/green release."""
SHORT_WAIT, LONGEST_WAIT = 2.7, 3.0
"""In units of a series' patience."""
FEW_MEMBERS = 6
"""So few may be one partition's share of a service, or one zone's."""
FEW_GAPS, BRIEF = 3, 600.0
"""With fewer gaps or seconds, a series' readings may be a single burst."""
SPARED_FOR = 30.0 * DAY
"""For how long a group's models are not dropped early, once a replaced name has returned."""


@inline
def note_reading(groups: Records, series: Record, clock: float) -> None:
    group = groups[series.family]
    family = groups[group.head].family
    if series.count == 1 or series.ending != REPORTING:
        _enter(group, family, series, clock)
    group.seen = family.seen = clock
    if not family.established:
        is_known = group.kind != NUMBERED and not _is_brief(series)
        family.established = is_known or series.steady == GAPS_TO_JUDGE


@inline
def note_ending(group: Record, family: Record, series: Record) -> None:
    series.ending, family.established = ENDED, True
    group.members -= 1
    group.ended += 1
    family.members -= 1
    family.endings += 1
    if _has_successor(group, series) and _goes_on(group, series):
        group.renewed += 1
    else:
        group.unreplaced += 1
    family.unreplaced += not _has_successor(family, series)


@inline
def note_replaced(group: Record, family: Record, series: Record) -> None:
    series.ending = REPLACED
    group.ended -= 1
    family.longest_life = max(_life(series), 0.999 * family.longest_life)
    if series.steady == GAPS_TO_JUDGE:
        family.handed_over = max(family.handed_over, series.seen)


@inline
def has_failed_to_take_over(group: Record, family: Record, series: Record) -> bool:
    """A release that dies before it has a rhythm must page, since its predecessors did not."""
    is_young = FEW_GAPS <= series.steady < GAPS_TO_JUDGE and series.count <= GAPS_TO_JUDGE
    took_over = abs(series.seen - _life(series) - family.handed_over) <= OVERLAP
    return bool(is_young and took_over and not _goes_on(group, series))


@inline
def is_gone(group: Record, series: Record, away: float) -> bool:
    """For a series with no rhythm to miss. Only a machine or a pod is taken to go for good."""
    if group.kind == NUMBERED or not (series.timed and series.count):
        return False
    if _is_brief(series):
        return bool(away > max(patience(series), 1.1 * DAY))
    # The fewer and the more uneven its gaps, the less they say of the next one.
    margin = 1 + series.jitter * GAPS_TO_JUDGE / series.steady
    return bool(away > max(margin * patience(series), _life(series) / 4))


@inline
def speaks_for_itself(group: Record, series: Record) -> bool:
    """Whether an ending can be judged without asking if another group took over."""
    return bool(group.kind == SCHEDULED or _goes_on(group, series))


@rarely
def is_replaced(group: Record, family: Record, series: Record) -> bool:
    if group.kind == SCHEDULED:
        return True
    if not _goes_on(family, series):
        return False
    turnover = min(family.births, family.endings)
    is_long_lived = group.kind != DEPLOYED and 0 < 2 * family.longest_life < _life(series)
    # Where few are ever replaced, a device that is added later says nothing of one that is down.
    if series.silent and group.kind != DEPLOYED and (is_long_lived or not _is_renewed(family)):
        return False
    is_rolled = group.kind == DEPLOYED or turnover >= max(FEW_REPLACEMENTS, family.members / 10)
    is_followed = is_rolled and _has_successor(family, series)
    is_routine = not is_long_lived and _is_routine(group, family, series)
    if _goes_on(group, series):
        if is_rolled and _has_successor(group, series):
            return True
        has_turnover = group.born > -math.inf or group.placed
        if has_turnover and (is_followed or is_routine) and group.unreplaced <= 3 * group.members:
            return True
    elif _is_stray(group, family):
        is_usual = group.is_new or family.moved >= series.seen - DAY
        is_scaled_down = is_usual and is_routine and family.unreplaced <= 3 * family.members
        return bool(is_scaled_down or (is_followed and (is_usual or not series.silent)))
    elif is_followed and group.placed and group.unreplaced <= FEW_MEMBERS / 2 and not series.silent:
        return True  # By chance, none of the new members came to its zone.
    # A sibling's rollout swells the family until its own endings are noticed.
    has_siblings = family.before > group.members + group.unreplaced
    is_early = has_siblings and family.seen - series.seen < SHORT_WAIT * patience(series)
    return bool(is_rolled and not is_early and _is_superseded(group, family, series))


@rarely
def may_be_replaced(group: Record, family: Record, series: Record, away: float) -> bool:
    """The first pods of a first rollout wait for the others to show that it is one."""
    if away >= LONGEST_WAIT * patience(series):
        return False
    goes_on = _goes_on(group, series)
    if goes_on or _is_stray(group, family):
        is_share = goes_on and group.kind == DEPLOYED and group.members < FEW_MEMBERS
        is_doubled = family.born >= series.seen - OVERLAP and 3 * family.births >= family.members
        return bool(is_share or is_doubled or _has_successor(family, series))
    return _has_successor(group, series) or _is_superseded(group, family, series)


@inline
def _is_routine(group: Record, family: Record, series: Record) -> bool:
    """Whether an ending needs no successor, as when a service is scaled down."""
    if group.kind == DEPLOYED and group.born > -math.inf and 4 * family.births >= group.members:
        return True
    if family.born >= series.seen - OVERLAP:
        return _is_renewed(family)
    return bool(min(family.births, family.endings) >= max(DOZENS, family.members))


@inline
def _is_renewed(family: Record) -> bool:
    return bool(min(family.births, family.endings) >= max(FEW_REPLACEMENTS, 0.75 * family.members))


@inline
def _is_superseded(group: Record, family: Record, series: Record) -> bool:
    """By a new group of some size, as when a release changes a number in the name."""
    if not _goes_on(group, series):
        if series.silent:  # A service that is launched later does not end another's outage.
            return bool(family.restarted >= series.seen)
        # A new group that has taken a sibling's place leaves the family short of this one.
        missing = family.before - (family.members - group.members)
        if family.moved <= group.born or missing > 0.75 * (group.members + group.unreplaced):
            return False
    may_overlap = family.moved > group.born + SAME_ROLLOUT and not _has_outlived_rollout(group)
    lead = max(_lead(series), OVERLAP * may_overlap)
    return bool(family.moved >= series.seen - lead and group.unreplaced <= 4 * family.arrived)


@inline
def _is_stray(group: Record, family: Record) -> bool:
    """A group of one may be no service, but a member with an id of a shape that is not known."""
    is_alone = group.members + group.renewed + group.unreplaced == 1
    come_singly = family.moved >= family.born and family.arrived == 1 and family.members > 1
    return bool(is_alone and (group.kind == NUMBERED or come_singly))


@inline
def _has_outlived_rollout(group: Record) -> bool:
    return bool(2 * group.renewed >= group.members + group.unreplaced)


@inline
def _has_successor(among: Record, series: Record) -> bool:
    return bool(among.born >= series.seen - _lead(series))


@inline
def _goes_on(among: Record, series: Record) -> bool:
    return bool(among.seen - series.seen > patience(series) / 2)


@inline
def _lead(series: Record) -> float:
    return max(SAME_ROLLOUT, patience(series))


@inline
def _life(series: Record) -> float:
    return float(series.count * series.gap)


@inline
def _is_brief(series: Record) -> bool:
    return bool(series.steady < FEW_GAPS or _life(series) < BRIEF)


@rarely
def _enter(group: Record, family: Record, series: Record, clock: float) -> None:
    group.members += 1
    family.members += 1
    if series.ending != REPORTING:
        group.ended -= series.ending == ENDED
        if group.kept_until > clock:
            group.kept_until = clock + SPARED_FOR
        series.ending, family.endings = REPORTING, max(family.endings - 1, 0.0)
        group.unreplaced = max(group.unreplaced - 1, 0)
        family.unreplaced = max(family.unreplaced - 1, 0)
        return
    if not math.isnan(series.latest):
        group.first_began = min(group.first_began, series.latest)
        group.last_began = max(group.last_began, series.latest)
    if group.members == 1 and not group.ended:
        # It starts afresh, so that it is all one whether its former members have expired yet.
        group.is_new, group.renewed, group.unreplaced = family.established, 0, 0
    if not family.established:
        return
    kept = math.exp(min(family.born - clock, 0.0) / MEMORY) if family.births else 1.0
    family.births, family.endings = kept * family.births + 1, kept * family.endings
    group.born = family.born = clock
    group.unreplaced = family.unreplaced = 0
    if group.mixed or (group.is_new and not _has_outlived_rollout(group)):
        if clock - family.moved > SAME_ROLLOUT:
            family.arrived, family.before = 0, family.members - 1
        family.arrived = max(family.arrived, 1 if group.mixed else group.members)
        family.moved = clock
    if family.members == 1:
        family.restarted = clock
