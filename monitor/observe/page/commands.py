"""What the page can change. Each command is the body of a POST to its name."""

from time import time

import msgspec

from monitor.config.reading import ReadSettings
from monitor.config.section import Duration
from monitor.core.errors import ConfigError
from monitor.formats.period import moment
from monitor.observe.page.directory import require
from monitor.observe.snapshot import Published


class Command(msgspec.Struct, forbid_unknown_fields=True):
    """By itself it does nothing, and so tries a token."""

    def run(self, published: Published) -> object:
        return {}


class Verdict(Command):
    id: str
    is_real: bool

    def run(self, published: Published) -> object:
        return published.history.judge(self.id, self.is_real)


class Miss(Command):
    series: str
    since: str
    until: str

    def run(self, published: Published) -> object:
        reading = ReadSettings(timezone=published.timezone)
        since, until = (
            moment(key, getattr(self, key), reading, time()) for key in ("since", "until")
        )
        statistics = published.snapshot.statistics
        require(published, [self.series, *(f"{self.series}.{each}" for each in statistics)])
        return published.history.report_miss(self.series, since, until)


class Mute(Command):
    glob: str
    duration: str

    def run(self, published: Published) -> object:
        try:
            seconds = Duration.parse(self.duration)
        except ValueError as error:
            raise ConfigError(str(error)) from None
        return published.history.mute(self.glob, float(seconds))


class Accept(Command):
    id: str

    def run(self, published: Published) -> object:
        return published.history.accept(self.id)


class Reset(Command):
    series: str

    def run(self, published: Published) -> object:
        require(published, [self.series])
        return published.history.reset(self.series)


class Undo(Command):
    id: str

    def run(self, published: Published) -> object:
        return published.history.undo(self.id)


COMMANDS: dict[str, type[Command]] = {
    "/unlock": Command,
    "/verdict": Verdict,
    "/miss": Miss,
    "/mute": Mute,
    "/accept": Accept,
    "/reset": Reset,
    "/undo": Undo,
}
