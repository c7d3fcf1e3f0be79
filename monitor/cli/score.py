"""`monitor score`."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from monitor.cli import options

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    options.add_recorded(parser)
    add("-o", "--output", default="-", metavar="FILE", help="the scores, as CSV (default: stdout)")
    add("--report", type=Path, default=None, metavar="FILE", help="write an HTML report")
    options.add_drawn(parser)
    options.add_label_ranges(parser)
    options.add_alerting(parser)


def main(args: Namespace) -> int:
    settings = options.start(args)

    from monitor.detect.engine import Engine
    from monitor.offline.backtest import write_scores
    from monitor.offline.outputs import check_outputs
    from monitor.offline.stream import read
    from monitor.pipeline.tally import Tally
    from monitor.state.model_file import load_policy

    engine, tally = Engine(load_policy(settings)), Tally()
    labels = settings.calibration.label_ranges if args.report else None
    others = [settings.detection.model, labels, options.config_path(args)]
    check_outputs([args.output, args.report], [*args.data, *others])
    batches = read(settings, args.data, "Scoring")
    if args.report:
        from monitor.offline.label_join import open_labels
        from monitor.offline.report.backtest import write_score_report
        from monitor.offline.report.backtest.recording import POINT, Recording
        from monitor.offline.spool import Spool

        ranges, join = open_labels(settings)
        batches = join.read(args.data, "Scoring") if join else batches
        with Spool(POINT) as points:
            kept = Recording(points, engine)
            fired = write_scores(engine, batches, args.output, tally, kept.add)
            write_score_report(kept, fired, tally, ranges, args.data, args.report, args.draw)
    else:
        fired = write_scores(engine, batches, args.output, tally)
    log.info("Scored %s", tally.summary())
    if fired and len(engine) > 1:
        most = ", ".join(f"{name!r} {count:,}" for name, count in fired.most_common(5))
        log.info("%s series alerted, most often: %s", f"{len(fired):,}", most)
    return 0
