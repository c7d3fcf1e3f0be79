"""What the commands share that look at a monitor's state, or tell it something."""

import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from monitor.cli import options
from monitor.core.errors import ConfigError

if TYPE_CHECKING:
    from monitor.config import Settings
    from monitor.state.stored import StoredState

WHERE = "a state folder, a followed input or kafka://host:port/topic; by default, the config's"

log = logging.getLogger(__name__)


def add_place(parser: ArgumentParser) -> None:
    parser.add_argument("--state", metavar="DIR", help="the state folder, in place of WHERE")
    parser.add_argument("--group", metavar="NAME", help="the Kafka consumer group")
    options.add_common(parser)


def add_words(parser: ArgumentParser, words: dict[str, str]) -> None:
    """Positional arguments, with their help, of which `words_of` sorts out those given."""
    for word, text in words.items():
        # With nargs="?", argparse would refuse a flag between two of them.
        parser.add_argument(word, default=None, metavar=word, help=text).required = False
    parser.set_defaults(words=list(words))
    add_place(parser)


def given(args: Namespace) -> list[str]:
    return [text for word in args.words if (text := getattr(args, word)) is not None]


def words_of(args: Namespace, count: int, usage: str) -> tuple[str | None, list[str]]:
    """WHERE, if it is given, and the `count` words after it."""
    words = given(args)
    if len(words) - count not in (0, 1):
        raise ConfigError(f"usage: monitor {usage}")
    return (None, words) if len(words) == count else (words[0], words[1:])


@contextmanager
def opened(where: str | None, settings: "Settings") -> Iterator["StoredState"]:
    from monitor.state.where import open_state

    with closing(open_state(where, settings)) as state:
        yield state


def period(state: "StoredState", settings: "Settings") -> tuple[float, float]:
    """`--since` and `--until`. Unless the timezone is given, it is the monitor's."""
    from dataclasses import replace

    from monitor.formats.period import Period

    if (settings.period.since or settings.period.until) and "timezone" not in settings.overrides:
        settings = replace(settings, reading=state.settings().reading)
    found = Period.of(settings)
    return found.since, found.until


def announce(state: "StoredState", outcome: str, is_urgent: bool = True) -> None:
    waits = is_urgent and not state.is_running()
    log.info("%s%s", outcome, ". No monitor is running: this waits for its next start" * waits)
