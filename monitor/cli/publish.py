"""`monitor publish`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from monitor.cli import options, where
from monitor.core.errors import ConfigError

if TYPE_CHECKING:
    from monitor.state.stored import StoredState

USAGE = "publish MODEL [WHERE], or [WHERE] with --rollback, --withdraw or --list"


def add_arguments(parser: ArgumentParser) -> None:
    where.add_words(parser, {"MODEL": "a file from `fit` or `calibrate`", "WHERE": where.WHERE})
    add = parser.add_mutually_exclusive_group().add_argument
    for flag, job in {
        "--rollback": "go back to what was in force before the last publication",
        "--withdraw": "hand each worker back to its own --model",
        "--list": "show what was published",
    }.items():
        add(flag, action="store_true", default=False, help=job)


def main(args: Namespace) -> int:
    words, has_model = where.given(args), not (args.rollback or args.withdraw or args.list)
    if len(words) - has_model not in (0, 1):
        raise ConfigError(f"usage: monitor {USAGE}")
    settings = options.start(args)

    from monitor.state.model_file import load_model
    from monitor.state.publishing import roll_back

    model = load_model(Path(words.pop(0))) if has_model else None
    with where.opened(words[0] if words else None, settings) as state:
        if args.list:
            _list(state)
        elif digest := roll_back(state.history.log) if args.rollback else state.publish(model):
            done = "Rolled back to" if args.rollback else "Published"
            where.announce(state, f"{done} the model {digest}, for every worker")
        else:
            where.announce(state, "No model is published now, so each worker uses its own --model")
    return 0


def _list(state: "StoredState") -> None:
    from monitor.cli.printing import print_table, to_the_second
    from monitor.state.publishing import kept

    rows = [
        [each.digest or "(withdrawn)", to_the_second(each.at), "" if place else "in force"]
        for place, each in enumerate(reversed(kept(state.history.log.read())))
    ]
    print_table(["Model", "Published", ""], rows, "Nothing is published.")
