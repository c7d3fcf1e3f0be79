"""Settings that say which stretch of time is read."""

from monitor.config.section import Section


class PeriodSettings(Section, frozen=True, kw_only=True):
    """Each is a time, or a duration before now. `formats.period` reads them."""

    since: str | None = None
    until: str | None = None
