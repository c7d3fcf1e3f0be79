"""`monitor score`."""

import logging
from argparse import ArgumentParser, Namespace

from monitor.cli import options
from monitor.cli.reading_options import add_reading

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="+", metavar="DATA", help="files, globs or -, read in order")
    add("-o", "--output", default="-", metavar="FILE", help="the scores, as CSV (default: stdout)")
    options.add_common(parser)
    options.add_detector(parser)
    options.add_model(parser)
    options.add_threshold(parser)
    options.add_every_exceedance(parser)
    add_reading(parser)


def main(args: Namespace) -> int:
    settings = options.start(args)

    from monitor.detect.engine import Engine
    from monitor.detect.policy import Policy
    from monitor.offline.backtest import ScoresWriter
    from monitor.offline.outputs import check_outputs, writing
    from monitor.offline.stream import detect
    from monitor.pipeline.tally import Tally

    engine, tally = Engine(Policy.load(settings)), Tally()
    check_outputs([args.output], [*args.data, settings.detection.model, options.config_path(args)])
    with writing(args.output) as file:
        scores = ScoresWriter(file)
        for _, outcome in detect(engine, args.data, tally, "Scoring"):
            scores.write(outcome.rows, engine.names)
        scores.finish()
    log.info("Scored %s series: %s", f"{len(engine):,}", tally.summary())
    return 0
