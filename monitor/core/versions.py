"""Versions of stored formats, and bringing an old record up to the present one."""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from monitor.core.errors import StateError

T = TypeVar("T")


class _Stamp(msgspec.Struct):
    version: int


class Format:
    """Its `steps` each change a record in place: the first from version 1 to 2, and so on.

    >>> def rename(record):
    ...     record["mean"] = record.pop("mu")
    >>> Format("the fit", 2, rename).decode(b'{"version": 1, "mu": 5}', dict, codec=msgspec.json)
    {'version': 2, 'mean': 5}
    """

    def __init__(self, name: str, version: int, *steps: Callable[..., None]) -> None:
        assert len(steps) == version - 1, "each version but the first needs a step to it"
        self.name, self.version, self.steps = name, version, steps

    def check(self, version: int) -> None:
        if not 1 <= version <= self.version:
            raise StateError(
                f"{self.name} has format {version}, and this release reads up to {self.version}: "
                "upgrade monitor"
            )

    def upgrade(self, version: int, record: Any, *context: Any) -> None:
        self.check(version)
        for step in self.steps[version - 1 :]:
            step(record, *context)

    def decode(
        self,
        stored: Any,
        kind: type[T],
        *context: Any,
        version: int | None = None,
        codec: Any = msgspec.msgpack,
    ) -> T:
        """Steps get it as dicts and lists. Unless given, its version is in its key `version`."""
        stamp = codec.decode(stored, type=_Stamp).version if version is None else version
        if stamp != self.version:
            self.upgrade(stamp, record := codec.decode(stored), *context)
            stored = codec.encode(record | {"version": self.version} if version is None else record)
        decoded: T = codec.decode(stored, type=kind)
        return decoded
