"""`monitor state`."""

from argparse import SUPPRESS, ArgumentParser, Namespace

from monitor.cli import options
from monitor.cli.where import WHERE, add_place
from monitor.core.errors import ConfigError

ACTIONS = {
    "list": "one line for each series",
    "show": "a series' model, and why its last reading did or did not alert",
    "export": "save what has been learned as a model file, for --model",
    "reset": "forget a series, so that it warms up afresh",
    "split": "share a merged Kafka group's models among its partitions; stop its workers first",
}
_ABOUT_A_SERIES = ("show", "reset")


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    for name, job in ACTIONS.items():
        action = actions.add_parser(name, help=job, description=job, argument_default=SUPPRESS)
        add = action.add_argument
        if name in _ABOUT_A_SERIES:
            # With nargs="?", argparse would refuse a flag between the two words.
            where = add("where", default=None, metavar="[WHERE]", help=WHERE)
            series = add("name", default=None, metavar="SERIES", help="its name, as in alerts")
            where.required = series.required = False
        else:
            add("where", nargs="?", default=None, metavar="WHERE", help=WHERE)
        if name == "list":
            add("--match", default="*", metavar="GLOB", help="only series with such a name")
        if name in ("list", "show"):
            add("--json", action="store_true", default=False, help="print JSON Lines")
        if name == "export":
            add("-o", "--output", default="-", metavar="FILE", help="default: standard output")
        add_place(action)


def main(args: Namespace) -> int:
    if args.action in _ABOUT_A_SERIES and args.name is None:
        if args.where is None:
            raise ConfigError(f"name a series: monitor state {args.action} [WHERE] SERIES")
        args.where, args.name = None, args.where
    settings = options.start(args)

    from monitor.cli.state.actions import act

    act(settings, args)
    return 0
