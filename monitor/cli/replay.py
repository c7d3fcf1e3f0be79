"""`monitor replay`."""

import logging
import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import closing, suppress
from time import monotonic

from monitor.cli import options

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_recorded(parser)
    parser.add_argument(
        "target", metavar="TARGET", help="a file to append to, - or kafka://host:port/topic"
    )
    pace = parser.add_mutually_exclusive_group().add_argument
    pace("--speed", type=_positive, default=None, metavar="X", help="X times as fast as recorded")
    pace("--rate", type=_positive, default=None, metavar="N", help="N records a second")


def main(args: Namespace) -> int:
    settings = options.start(args)

    from monitor.core.text import counted
    from monitor.offline.outputs import check_outputs
    from monitor.offline.replay.pace import Pace
    from monitor.offline.replay.targets import open_target
    from monitor.offline.stream import read
    from monitor.pipeline.tally import Tally

    file = None if "://" in args.target else args.target
    check_outputs([file], [*args.data, options.config_path(args)])
    pace, tally, sent, began = Pace(args.speed, args.rate), Tally(), 0, monotonic()
    with closing(open_target(args.target, settings)) as target, suppress(KeyboardInterrupt):
        for batch in read(settings, args.data, "Replaying"):
            tally.count_unscored(batch)
            if len(batch):
                records = target.encoder.encode(batch)
                for due in pace.release(records["seconds"].to_numpy()):
                    target.send(records[due])
                    sent += due.stop - due.start
    tally.require_readings()
    took = monotonic() - began
    log.info("Sent %s in %.1f s, %s", counted(sent, "record"), took, tally.rejects_summary())
    return 0


def _positive(text: str) -> float:
    with suppress(ValueError):
        if 0 < (number := float(text.removesuffix("x"))) < math.inf:
            return number
    raise ArgumentTypeError(f"{text!r} is not a number above 0")
