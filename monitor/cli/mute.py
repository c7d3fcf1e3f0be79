"""`monitor mute`."""

import logging
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from monitor.cli import options, where
from monitor.core.errors import ConfigError, MonitorError

if TYPE_CHECKING:
    from monitor.state.stored import StoredState

USAGE = "mute [WHERE] GLOB --for 2h, or with --list, or with --undo and a glob or a mute's id"

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    where.add_words(parser, {"WHERE": where.WHERE, "GLOB": "the series, such as 'pump-7*'"})
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--for", dest="span", metavar="DURATION", help="how long, by the clock: 30m, 2h, 7d")
    add("--undo", action="store_true", default=False, help="end the mutes with this glob or id")
    add("--list", action="store_true", default=False, help="show the mutes in force")
    parser.add_argument("--json", action="store_true", default=False, help="list as JSON Lines")


def main(args: Namespace) -> int:
    place, words = where.words_of(args, not args.list, USAGE)
    with where.opened(place, options.start(args)) as state:
        if args.list:
            _list(state, args.json)
        elif args.undo:
            _undo(state, words[0])
        else:
            _mute(state, words[0], args.span)
    return 0


def _mute(state: "StoredState", glob: str, span: str) -> None:
    from monitor.cli.printing import to_the_second
    from monitor.config.section import Duration
    from monitor.history import Query

    try:
        seconds = Duration.parse(span)
    except ValueError:
        raise ConfigError(f"--for: {span!r} is not a duration such as 30m, 2h or 7d") from None
    mute = state.history.mute(glob, seconds)
    where.announce(state, f"Muted {glob!r} until {to_the_second(mute.until)} (id {mute.id})")
    if not state.history.incidents(Query(match=glob), limit=0).total:
        log.warning(
            "No series that %r matches has had an incident. A glob must fit the whole name; "
            "`monitor state list --match` shows what it fits",
            glob,
        )


def _undo(state: "StoredState", word: str) -> None:
    if not (found := [each for each in state.history.mutes() if word in (each.id, each.glob)]):
        raise MonitorError(f"no mute in force has the glob or id {word!r}; --list shows them")
    for mute in found:
        state.history.undo(mute.id)
    where.announce(state, f"Ended the mute of {found[0].glob!r}")


def _list(state: "StoredState", as_json: bool) -> None:
    from monitor.cli.printing import fields, print_json, print_table, to_the_second

    mutes = state.history.mutes()
    if as_json:
        print_json(map(fields, mutes))
    else:
        rows = [[m.id, to_the_second(m.at), to_the_second(m.until), m.glob] for m in mutes]
        print_table(["Id", "Since", "Until", "Series"], rows, "Nothing is muted.")
