"""What an input has shown about how it is written."""

from collections.abc import Callable
from typing import Literal

import msgspec

from monitor.config.reading import ReadSettings

Preview = Callable[[], str]
"""Returns the start of the input. Asked only where a cell could be read in two ways."""


class Conventions(msgspec.Struct):
    """Each is settled by the first record that shows it, and then holds for the whole input."""

    decimal: Literal["point", "comma"] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    time_format: str | None = None
    normal_label: str | None = None
    has_times: bool = False
    has_series: bool = False
    has_readings: bool = False
    revision: int = 0
    """Goes up with every change to how a line is read."""

    @classmethod
    def given(cls, settings: ReadSettings) -> "Conventions":
        return cls(settings.decimal, settings.date_order, settings.time_format)

    def settle(self, **found: object) -> None:
        for name, convention in found.items():
            setattr(self, name, convention)
        self.revision += 1


class AmbiguityError(Exception):
    """A cell has two readings. It stops a file at its start, and otherwise rejects the record."""
