"""What the groups of settings share."""

import re

import msgspec

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_SPAN = re.compile(r"(\d+(?:\.\d+)?)\s*(ms|[smhdw])\s*")


class Section(msgspec.Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """Settings that belong together. In the config file, all their keys are at the top level."""


class Duration(float):
    """Seconds, written as a number, as `90s` or `1h30m`, or as `never`.

    >>> Duration.parse("1h30m")
    5400.0
    """

    @classmethod
    def parse(cls, written: object) -> "Duration":
        text = str(written).strip().lower()
        if text == "never":
            return cls("inf")
        if re.fullmatch(r"\d+(\.\d*)?|\.\d+", text):
            return cls(text)
        if text and not _SPAN.sub("", text):
            return cls(sum(float(count) * _UNITS[unit] for count, unit in _SPAN.findall(text)))
        raise ValueError(f"{written!r} is not a duration such as 30s, 5m, 1h or never")
