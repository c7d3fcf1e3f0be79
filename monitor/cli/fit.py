"""`monitor fit`."""

import logging
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from monitor.cli import options
from monitor.core.errors import ConfigError

log = logging.getLogger(__name__)

SERIES_SHOWN = 20


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    options.add_recorded(parser)
    add("-o", "--output", default=None, metavar="FILE", help="where to save the model")
    add("--json", action="store_true", default=False, help="print the summary as JSON")
    add("--report", type=Path, default=None, metavar="FILE", help="write an HTML report")
    options.add_drawn(parser)
    options.add_detector(parser)


def main(args: Namespace) -> int:
    settings = options.start(args)
    if args.output == "-":
        raise ConfigError("a model is saved to a file: give -o model.json")

    import msgspec

    from monitor.core.text import text_table
    from monitor.offline.fit import summary
    from monitor.offline.fit.job import fit_batches
    from monitor.offline.fit.moments import READING
    from monitor.offline.outputs import check_outputs
    from monitor.offline.spool import Spool
    from monitor.offline.stream import read
    from monitor.state.model_file import save_model

    check_outputs([args.output, args.report], [*args.data, options.config_path(args)])
    with Spool(READING) as readings:
        batches = read(settings, args.data, "Fitting")
        fitted = fit_batches(settings, batches, readings)
        if args.output:
            save_model(fitted.model, Path(args.output))
        if args.report:
            from monitor.offline.report.fit import write_fit_report

            write_fit_report(fitted, readings, args.data, args.report, args.draw)

    if args.json:
        sys.stdout.buffer.write(msgspec.json.encode(summary.as_json(fitted)) + b"\n")
    else:
        print(text_table(summary.as_table(fitted, SERIES_SHOWN)), flush=True)
    for warning in summary.warnings(fitted):
        log.warning("%s", warning)
    saved = f"Saved {args.output}" if args.output else "Give -o FILE to save the model"
    log.info("%s. %s", summary.headline(fitted), saved)
    return 0
