"""Settings for the services that page people."""

from monitor.config.section import Section


class PagingSettings(Section, frozen=True, kw_only=True):
    alertmanager: tuple[str, ...] = ()
    webhook: str | None = None
