"""`monitor calibrate`."""

import logging
from argparse import ArgumentParser, Namespace
from contextlib import nullcontext
from pathlib import Path

from monitor.cli import options, where
from monitor.core.errors import ConfigError

log = logging.getLogger(__name__)

SERIES_SHOWN = 20


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    options.add_recorded(parser, "files, globs, -, a topic, or a monitor's state with verdicts")
    add("-o", "--output", type=Path, default=None, metavar="FILE", help="the model to write")
    add("--publish", default=None, metavar="WHERE", help="put it in force for a running monitor")
    add("--group", metavar="NAME", help="the Kafka consumer group of that monitor")
    options.add_label_ranges(parser)
    add("--by", metavar="row|incident", help="which F1 to raise (default: incident, given times)")
    add("--force", action="store_true", help="write even a result that fails the checks")
    add("--report", type=Path, default=None, metavar="FILE", help="write an HTML report")
    add("--json", action="store_true", default=False, help="print the summary as JSON")
    options.add_detector(parser)
    options.add_model(parser)


def main(args: Namespace) -> int:
    settings = options.start(args)
    if "-" in (str(args.output), str(args.report)):
        raise ConfigError("-o and --report need a file, as the summary goes to standard output")

    from monitor.core.text import text_table
    from monitor.offline.calibrate.job import calibrate
    from monitor.offline.calibrate.tables import comparison_table, headline, series_table
    from monitor.offline.outputs import check_outputs
    from monitor.state.sqlite.folder import DATABASE

    named = [*args.data, settings.calibration.label_ranges, options.config_path(args)]
    sources = [each for each in named if each and not (Path(each) / DATABASE).is_file()]
    check_outputs([args.output, args.report], sources)
    if args.report and (model := settings.detection.model) and Path(model).exists():
        check_outputs([args.report], [model])
    with where.opened(args.publish, settings) if args.publish else nullcontext() as target:
        summary = calibrate(settings, args.data, args.output, args.report, target)
        if target and summary.published and not target.is_running():
            summary.verdict += ". No monitor is running: this waits for its next start"

    if args.json:
        print(summary.as_json().decode())
    else:
        print(headline(summary), text_table(comparison_table(summary)), sep="\n\n")
        if len(summary.series) > 1:
            print(f"\n{text_table(series_table(summary, SERIES_SHOWN))}")
    log.log(logging.ERROR if summary.refused else logging.INFO, "%s", summary.verdict)
    return 1 if summary.refused else 0
