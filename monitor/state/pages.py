"""An engine's pages as bytes: a version byte, a CRC-32 and MessagePack."""

import struct
import zlib
from collections.abc import Iterator, Mapping
from typing import TypeVar

import msgspec

from monitor.config.policy import Policy
from monitor.core.errors import MonitorError, StateError
from monitor.detect.engine import Engine
from monitor.detect.snapshot import HEADER, Header
from monitor.state.migrations import PAGES

_FRAME = struct.Struct("<BI")

T = TypeVar("T")


class StoredPages(Mapping[int, bytes]):
    must_rewrite = False
    """The next checkpoint has to hold every page."""


def take_pages(engine: Engine) -> Iterator[tuple[int, bytes]]:
    """Yield the header and what changed, one at a time: all at once would double the memory."""
    return ((number, seal(content)) for number, content in engine.take_snapshot())


def restore_engine(policy: Policy, stored: Mapping[int, bytes]) -> Engine:
    """Rebuild an engine from the latest copy of each page. Raises `StateError` if one is unfit."""
    engine = Engine(policy)
    if not stored:
        return engine
    header, is_old = unseal(stored, HEADER, Header), stored[HEADER][0] < PAGES.version
    is_old |= isinstance(stored, StoredPages) and stored.must_rewrite
    try:
        engine.load(header, lambda number, kind: unseal(stored, number, kind, header), is_old)
    except MonitorError:
        raise
    except (ValueError, LookupError) as error:
        raise _misfit() from error
    return engine


def seal(content: object) -> bytes:
    body = msgspec.msgpack.encode(content)
    return _FRAME.pack(PAGES.version, zlib.crc32(body)) + body


def with_models(page: bytes, models: Mapping[str, memoryview]) -> bytes:
    """Give a page that was sealed without its models those back. It keeps its version."""
    fields = msgspec.msgpack.decode(page[_FRAME.size :], type=dict[str, msgspec.Raw])
    body = msgspec.msgpack.encode(fields | {"models": models})
    return _FRAME.pack(page[0], zlib.crc32(body)) + body


def unseal(
    stored: Mapping[int, bytes], number: int, kind: type[T], header: Header | None = None
) -> T:
    page = stored.get(number, b"")
    if len(page) < _FRAME.size:
        raise StateError(f"the state is corrupt: page {number} is missing")
    (version, checksum), body = _FRAME.unpack_from(page), memoryview(page)[_FRAME.size :]
    PAGES.check(version)
    if zlib.crc32(body) != checksum:
        raise StateError(f"the state is corrupt: page {number} fails its checksum")
    try:
        return PAGES.decode(body, kind, header, version=version)
    except (ValueError, LookupError) as error:
        raise _misfit() from error


def _misfit() -> StateError:
    """A page can pass its checksum and still not have the shape that this release reads."""
    return StateError("the state is corrupt or from another build: its records do not fit")
