"""What an input has shown about how it is written."""

from collections.abc import Callable
from typing import Literal

import msgspec

from monitor.config.reading import ReadSettings

Preview = Callable[[], str]
"""Returns the start of the input. Asked only where a cell could be read in two ways."""

TimeRole = Literal["moment", "day", "clock", "epoch", "count"]
"""A date with a time of day, either alone, a recent time since 1970, or any other number."""
Role = Literal[TimeRole, "series", "value", "blank", "text", "flag", "unused"]
"""`blank` has held neither a number nor text so far. `text` may yet turn to numbers."""


class Field(msgspec.Struct, omit_defaults=True):
    """What a column or field is for, as its name and its first cells show."""

    role: Role
    numeric: bool = False
    """It began as a column of numbers. A table with only one leaves it out of its series' names."""
    provisional: bool = False
    """There were few records to judge by, so it is judged again as more come."""
    found: bool = False
    """It names the series because it tells rows apart, rather than by its name."""
    usual: str | None = None
    """The only text that it held at first. Any other names a series of its own."""
    units: tuple[str, ...] = ()
    """How its numbers may be written, such as `{} °C`."""
    good: int | None = None
    """The code of a good reading, in a flag."""
    of: tuple[str, ...] = ()
    """The values that a flag or a time belongs to, if not to all."""
    numbers: int = 0
    """The numbers in a `text` field since its last text."""


class Conventions(msgspec.Struct):
    """Each is settled by the first records that show it, and then holds for the whole input."""

    decimal: Literal["point", "comma"] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    time_format: str | None = None
    east: int | None = None
    """The offset from UTC in seconds that a header gives, for times that have none."""
    normal_label: str | None = None
    has_times: bool = False
    has_series: bool = False
    has_readings: bool = False
    is_further: bool = False
    """The table is not the file's first, so a lone value in it is not the only one."""
    fields: dict[str, Field] = {}
    chosen: str | None = None
    """The settings under which the `fields` were judged."""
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
