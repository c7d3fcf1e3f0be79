"""`monitor run`."""

import logging
import signal
from argparse import ArgumentParser, Namespace

from monitor.cli import options
from monitor.core.errors import ConfigError
from monitor.core.signals import exit_at_once, handling

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    inputs = "a file, a glob, -, kafka://host:port/topic or prometheus://host:port"
    add("input", nargs="?", metavar="INPUT", help=inputs)
    options.add_common(parser)
    add("--follow", action="store_true", help="tail the file instead of stopping at its end")
    add("--until-idle", metavar="SECONDS", help="stop cleanly after that long without input")
    add("--state", metavar="DIR", help="where a file run keeps its position and models")
    add("--group", metavar="NAME", help="the Kafka consumer group")
    add("--partitioning", metavar="auto|keyed|merged|rekey", help="how series map to partitions")
    add(
        "--alerts",
        metavar="TARGET",
        action="append",
        help="a file, - or kafka://host:port/topic; may be repeated",
    )
    add("--rejects", metavar="TARGET", help="where unreadable records go")
    add(
        "--alertmanager", metavar="URL", action="append", help="page through it; once for each peer"
    )
    add("--webhook", metavar="URL", action="append", help="POST alerts to it; may be repeated")
    add("--listen", metavar="HOST:PORT", help="serve metrics, health checks and the live page")
    add(
        "--since", metavar="TIME|DURATION", help="Prometheus's history to learn first (default 14d)"
    )
    options.add_queries(parser)
    options.add_alerting(parser)
    options.add_reading(parser)


def main(args: Namespace) -> int:
    # Until the loop has its own handlers there is nothing to commit and nothing to reload.
    with handling({signal.SIGTERM: exit_at_once, signal.SIGHUP: signal.SIG_IGN}):
        _run(args)
    return 0


def _run(args: Namespace) -> None:
    settings = options.start(args)
    if not settings.running.input:
        raise ConfigError("name an INPUT, or set `input` in the config")

    from monitor.cli.wiring import assemble, run_with_signals
    from monitor.pipeline.reload import Reloader
    from monitor.pipeline.tally import Tally
    from monitor.state.model_file import load_policy

    policy, tally = load_policy(settings), Tally(settings.running.is_feed)
    reloader = Reloader(lambda: options.read_settings(args), options.config_path(args), policy)
    run_with_signals(assemble(policy, [tally], reloader), reloader.request)
    tally.require_readings()
    log.info("Done: %s", tally.summary())
