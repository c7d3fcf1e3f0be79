"""The `monitor` command. Each subcommand is a module with `add_arguments` and `main`."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from monitor import __version__
from monitor.core.errors import MonitorError

COMMANDS = {
    "demo": "watch simulated sensors, with nothing else installed",
    "fit": "fit a model for each series in recorded data",
    "run": "monitor a file, standard input, a Kafka topic or Prometheus queries",
    "score": "backtest: what `run` would compute, row by row",
    "calibrate": "tune thresholds by F1 on labelled data, or on a monitor's verdicts",
    "check": "validate the config, reach what it names, and show how a sample is read",
    "replay": "send a recorded file to a topic or file, at a chosen speed",
    "state": "show, export or reset what a monitor has learned",
    "incidents": "the history of incidents, with the evidence for each",
    "feedback": "say whether an incident was real, or report a fault that raised nothing",
    "mute": "send no alerts for some series, for a while",
    "accept": "take an open incident's level as the new normal",
    "publish": "put a model in force for every worker",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    # Idle pool threads spin, which costs more CPU than small batches gain. Scale by workers.
    os.environ.setdefault("POLARS_MAX_THREADS", "1")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if argv is None:
        # Python's last garbage collections would add a third to a small job's time.
        atexit.register(gc.freeze)
        # numba would load it, and a C parser, for no kernel of ours. The Avro extra installs it.
        sys.modules.setdefault("cffi", None)  # type: ignore[arg-type]
    args = _parser(words).parse_args(words)
    try:
        status: int = args.main(args)
        sys.stdout.flush()
    except MonitorError as error:
        return _fail(str(error), error.exit_status)
    except BrokenPipeError:
        # The reader left, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    except KeyboardInterrupt:
        return _fail("interrupted", 1)
    return status


def _parser(words: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="monitor", description="A streaming anomaly monitor.")
    parser.add_argument("--version", action="version", version=f"monitor {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, job in COMMANDS.items():
        command = commands.add_parser(
            name, help=job, description=job, argument_default=argparse.SUPPRESS
        )
        if words[:1] == [name]:
            module = import_module(f"monitor.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(main=module.main)
    return parser


def _fail(message: str, status: int) -> int:
    print(f"monitor: error: {message}", file=sys.stderr)
    return status
