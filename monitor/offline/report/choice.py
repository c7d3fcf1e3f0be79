"""Which series a report draws: those that were asked for, and then the first of its ranking."""

import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from monitor.config.policy import glob
from monitor.core.batch import Integers

log = logging.getLogger(__name__)

MOST_NAMED = 100
HOW_TO_DRAW = "--draw NAME draws another."


class Names(Protocol):
    def __getitem__(self, slot: int, /) -> str: ...


class Choice(NamedTuple):
    ranked: Integers
    drawn: int
    """How many of the first are drawn."""
    notices: list[str]


def choose(
    ranked: Integers,
    names: Names,
    patterns: Sequence[str],
    usual: int,
    other_names: Mapping[int, list[str]] = {},
) -> Choice:
    is_named, notices = np.zeros(len(ranked), bool), []
    for pattern in patterns:
        fits = glob(pattern).match
        own = [any(map(fits, [names[at], *other_names.get(at, ())])) for at in ranked.tolist()]
        is_named |= np.array(own, bool)
        if not any(own):
            notices.append(f"--draw {pattern!r} matches no series that can be drawn.")
    if (count := int(is_named.sum())) > MOST_NAMED:
        notices.append(f"--draw matches {count:,} series, of which {MOST_NAMED} are drawn.")
    for notice in notices:
        log.warning("%s", notice)
    drawn = min(max(usual, count), MOST_NAMED, len(ranked))
    return Choice(ranked[np.argsort(~is_named, kind="stable")], drawn, notices)
