"""Settings for `monitor calibrate`."""

from typing import Literal

from monitor.config.section import Section


class CalibrationSettings(Section, frozen=True, kw_only=True):
    by: Literal["row", "incident"] | None = None
    label_ranges: str | None = None
    choose_detector: bool = True
    """It has no effect, and is taken so that the configs of release 0.1.0 stay valid."""
    force: bool = False
