"""`monitor demo`."""

from argparse import ArgumentParser, Namespace

from monitor.cli import options
from monitor.core.errors import ConfigError


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    options.add_common(parser)
    add("--duration", metavar="DURATION|forever", help="how long to go on (default 1m)")
    add("--listen", metavar="HOST:PORT", help="serve metrics, health checks and the live page")
    add(
        "--feed",
        metavar="TARGET",
        help="only send the readings, by default forever, to a file, - or kafka://host:port/topic",
    )
    options.add_detector(parser)


def main(args: Namespace) -> int:
    settings, target = options.start(args), getattr(args, "feed", None)
    duration = _seconds(getattr(args, "duration", "forever" if target else "1m"))
    if target:
        from monitor.cli.demo.feed import send

        send(settings, target, duration)
    else:
        from monitor.cli.demo.show import show

        show(settings, duration)
    return 0


def _seconds(written: str) -> float:
    from monitor.config.section import Duration

    try:
        return Duration.parse("never" if written.lower() == "forever" else written)
    except ValueError:
        raise ConfigError(f"--duration {written!r} is not such as 30s, 5m or forever") from None
