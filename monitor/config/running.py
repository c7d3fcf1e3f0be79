"""Settings for `monitor run`: its input, its state and where its output goes."""

from monitor.config.section import Duration, Section
from monitor.core.files import absolute, url_scheme


class RunSettings(Section, frozen=True, kw_only=True):
    input: str | None = None
    follow: bool = False
    until_idle: Duration | None = None
    state: str | None = None
    alerts: tuple[str, ...] = ()
    rejects: str | None = None

    @property
    def is_followed(self) -> bool:
        """Whether the run waits for more input, as it does for any URL."""
        return self.follow or bool(url_scheme(self.input or ""))

    @property
    def written(self) -> set[str]:
        """The files that it writes to, and so must not read."""
        return {absolute(to) for to in (*self.alerts, self.rejects) if to and to != "-"}
