"""Settings for `monitor run`: its input, its state and where its output goes."""

from monitor.config.section import Duration, Section


class RunSettings(Section, frozen=True, kw_only=True):
    input: str | None = None
    follow: bool = False
    until_idle: Duration | None = None
    state: str | None = None
    alerts: str | None = None
    rejects: str | None = None
