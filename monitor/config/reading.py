"""Settings that say how an input's records are read."""

from monitor.config.section import Section


class ReadSettings(Section, frozen=True, kw_only=True):
    format: str | None = None
    time: str | None = None
    series: tuple[str, ...] = ()
    value: tuple[str, ...] = ()
    label: str | None = None
    anomaly_label: str | None = None
    timezone: str = "UTC"
