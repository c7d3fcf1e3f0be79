"""`monitor state`."""

import logging
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from monitor.cli import options
from monitor.core.errors import ConfigError

if TYPE_CHECKING:
    from monitor.config import Settings
    from monitor.state.stored import StoredState

log = logging.getLogger(__name__)

ACTIONS = {
    "list": "one line for each series",
    "show": "a series' model, and why its last reading did or did not alert",
    "export": "save what has been learned as a model file, for --model",
    "reset": "forget a series, so that it warms up afresh; stop the monitor first",
}
WHERE = "a state folder, a followed input or kafka://host:port/topic; by default, the config's"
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
        add("--state", metavar="DIR", help="the state folder, in place of WHERE")
        add("--group", metavar="NAME", help="the Kafka consumer group")
        options.add_common(action)


def main(args: Namespace) -> int:
    if args.action in _ABOUT_A_SERIES and args.name is None:
        if args.where is None:
            raise ConfigError(f"name a series: monitor state {args.action} [WHERE] SERIES")
        args.where, args.name = None, args.where
    action = {"list": _list, "show": _show, "export": _export, "reset": _reset}[args.action]
    with closing(_open(args.where, options.start(args))) as state:
        action(state, args)
    return 0


def _open(where: str | None, settings: "Settings") -> "StoredState":
    from monitor.state.backend import backend_of

    running = settings.running
    named = where or running.state or running.input
    if not named:
        raise ConfigError("name a state folder, an input or a config (-c), and then any series")
    if backend_of(named) == "kafka":
        from monitor.state.kafka.stored import StoredGroup

        return StoredGroup(settings, named)
    from monitor.state.sqlite.stored import StoredFolder

    return StoredFolder(named)


def _list(state: "StoredState", args: Namespace) -> None:
    from monitor.cli.state import view
    from monitor.config.policy import glob
    from monitor.state.stored import names

    pattern = glob(args.match)
    found = [
        engine.explain(name)
        for engine in state.read()
        for name in names(engine)
        if pattern.match(name)
    ]
    found.sort(key=lambda explanation: explanation["series"])
    if args.json:
        sys.stdout.buffer.writelines(map(view.as_json, found))
    else:
        print(view.listing(found))


def _show(state: "StoredState", args: Namespace) -> None:
    from monitor.cli.state import view
    from monitor.state.stored import holders

    found = [engine.explain(args.name) for engine in holders(state.read(), args.name)]
    if args.json:
        sys.stdout.buffer.writelines(map(view.as_json, found))
    else:
        print("\n\n".join(map(view.description, found)))


def _export(state: "StoredState", args: Namespace) -> None:
    from monitor.cli.state import view
    from monitor.state.model_file import save_model

    model = view.merged_model(state.read())
    if args.output == "-":
        sys.stdout.buffer.write(view.as_json(model))
    else:
        save_model(model, Path(args.output))
        log.info("Saved %s series in %s", f"{len(model.series):,}", args.output)


def _reset(state: "StoredState", args: Namespace) -> None:
    resolved = state.reset(args.name)
    ending = "; its open incident is resolved" if resolved else ""
    log.info("Reset %r: it starts afresh at its next reading%s", args.name, ending)
