"""`monitor feedback`."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from monitor.cli import options, where
from monitor.core.errors import ConfigError

if TYPE_CHECKING:
    from monitor.config import Settings
    from monitor.state.stored import StoredState

USAGE = (
    "feedback [WHERE] ID true|false, or [WHERE] --missed SERIES --since TIME --until TIME, "
    "or [WHERE] ID --undo, or [WHERE] --list"
)


def add_arguments(parser: ArgumentParser) -> None:
    words = {"ID": "an incident's, or the start of it", "true|false": "whether it was real"}
    where.add_words(parser, {"WHERE": where.WHERE, **words})
    add = parser.add_mutually_exclusive_group().add_argument
    add("--missed", metavar="SERIES", default=None, help="report a fault that raised nothing")
    add("--undo", action="store_true", default=False, help="take back a verdict or a miss")
    add("--list", action="store_true", default=False, help="show the verdicts and misses")
    options.add_period(parser)
    parser.add_argument("--timezone", metavar="ZONE", help="for times with no offset")
    parser.add_argument("--json", action="store_true", default=False, help="list as JSON Lines")


def main(args: Namespace) -> int:
    count = 0 if args.list or args.missed is not None else 1 if args.undo else 2
    place, words = where.words_of(args, count, USAGE)
    if count == 2 and words[1].lower() not in ("true", "false"):
        raise ConfigError(f"a verdict is true (a real fault) or false, not {words[1]!r}")
    with where.opened(place, settings := options.start(args)) as state:
        if args.list:
            _list(state, args.json)
        elif args.missed is not None:
            _report_miss(state, args.missed, settings)
        elif args.undo:
            undone = state.history.undo(words[0])
            where.announce(state, f"Took back the {type(undone).__name__.lower()} {undone.id}")
        else:
            _judge(state, words[0], words[1].lower() == "true")
    return 0


def _judge(state: "StoredState", id: str, is_real: bool) -> None:
    from monitor.detect.tolerance import TOLERATED_KINDS

    verdict = state.history.judge(id, is_real)
    noted = f"Noted the incident {verdict.id} of {verdict.series!r} as"
    if is_real:
        where.announce(state, f"{noted} real", is_urgent=False)
    elif verdict.kind in TOLERATED_KINDS:
        where.announce(state, f"{noted} a false alarm. Its like no longer pages; a worse one does")
    else:
        remedy = f"A {verdict.kind} follows your rule, so change that to stop its like"
        where.announce(state, f"{noted} a false alarm. {remedy}", is_urgent=False)


def _report_miss(state: "StoredState", series: str, settings: "Settings") -> None:
    from monitor.cli.printing import to_the_second
    from monitor.state.stored import holders

    if not (settings.period.since and settings.period.until):
        raise ConfigError("--missed needs --since and --until: when the fault began and ended")
    since, until = where.period(state, settings)
    engines, detection = state.read(), state.settings().detection
    statistics = detection.statistic_names(series)
    if all(engine.find(name) is None for engine in engines for name in statistics):
        holders(engines, series)
    miss = state.history.report_miss(series, since, until)
    span = f"from {to_the_second(since)} to {to_the_second(until)}"
    outcome = f"Noted a missed fault of {series!r} {span} (id {miss.id}), for `monitor calibrate`"
    where.announce(state, outcome, is_urgent=False)


def _list(state: "StoredState", as_json: bool) -> None:
    from monitor.cli.printing import fields, print_json, print_table, to_the_second
    from monitor.core.commands import Miss, Verdict

    given: list[Verdict | Miss] = [*state.history.verdicts(), *state.history.misses()]
    given.sort(key=lambda each: each.sequence)
    if as_json:
        print_json(map(fields, given))
        return
    rows = [
        [
            each.id,
            "missed" if isinstance(each, Miss) else "real" if each.is_real else "false alarm",
            to_the_second(each.since),
            to_the_second(each.until),
            each.series,
        ]
        for each in given
    ]
    print_table(["Id", "Verdict", "Since", "Until", "Series"], rows, "There is no feedback yet.")
