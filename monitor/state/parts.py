"""Pages as compressed parts, each named after its content, so that only what changed is stored.

A page's models are a table with a row for each series. It is cut into columns, since a reading
changes the same few fields in every row. An index lists a page's parts, and the root lists each
page's index. Parts are never changed, so a checkpoint takes force with its root alone.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
import zstandard
from xxhash import xxh3_64_intdigest

from monitor.core.errors import StateError
from monitor.detect.snapshot import Page
from monitor.state.pages import StoredPages, seal, with_models

COLUMN_BYTES = 128
LEAST_PART_BYTES = 32 << 10
MOST_PART_BYTES = 500_000

Root = dict[int, int]
"""The digest of each page's index."""


class _Table(msgspec.Struct, array_like=True):
    rows: int
    digests: list[int]


class _Index(msgspec.Struct, array_like=True):
    head: _Table
    """The sealed page, without its models."""
    models: dict[str, _Table]


def part_key(page: int, digest: int) -> str:
    return f"part {page} {digest:x}"


def split(content: object, rows: Mapping[str, int] = {}) -> dict[int, Any]:
    """A page's parts by their digests, ready for `pack`. The last is the index.

    `rows` says how many models each detector has, where they are all of one size.
    """
    parts: dict[int, Any] = {}

    def add(stored: bytes, count: int = 1) -> _Table:
        table = np.frombuffer(stored, np.uint8).reshape(count, len(stored) // count)
        width = max(COLUMN_BYTES, LEAST_PART_BYTES // count) if count > 1 else MOST_PART_BYTES
        columns = [table[:, at : at + width].copy() for at in range(0, table.shape[1], width)]
        digests = list(map(_digest, columns))
        parts.update(zip(digests, columns, strict=True))
        return _Table(count, digests)

    models = {}
    if isinstance(content, Page):
        for name, stored in content.models.items():
            models[name] = add(stored, rows.get(name, 1))
        content = msgspec.structs.replace(content, models={})
    head = add(content if isinstance(content, bytes) else seal(content))
    add(msgspec.msgpack.encode(_Index(head, models)))
    return parts


def pack(part: Any) -> bytes:
    # Like bytes of like fields compress far better side by side.
    return zstandard.compress(part.T.tobytes(), 1)


def _digest(part: Any) -> int:
    return xxh3_64_intdigest(part, len(part))


class Checkpoint(StoredPages):
    """The pages in force, each put together when it is asked for.

    Until there is a `root`, they are the `whole` pages that version 1 kept under `whole_keys`.
    """

    def __init__(
        self,
        root: bytes | None = None,
        parts: Mapping[str, bytes] = {},
        whole: Mapping[int, bytes] = {},
        whole_keys: Sequence[str] = (),
    ) -> None:
        try:
            self.root = msgspec.msgpack.decode(root, type=Root) if root else {}
        except msgspec.DecodeError:
            raise StateError("the state is corrupt: its list of pages is unreadable") from None
        self.parts, self.whole_keys, self._whole = parts, whole_keys, whole
        self.must_rewrite = not root

    def __iter__(self) -> Iterator[int]:
        return iter(self.root or self._whole)

    def __len__(self) -> int:
        return len(self.root or self._whole)

    def __getitem__(self, page: int) -> bytes:
        if not self.root:
            return self._whole[page]
        index = self._index(page)
        models = {name: self._join(page, table) for name, table in index.models.items()}
        head = self._join(page, index.head).tobytes()
        return with_models(head, models) if models else head

    def digests(self, page: int) -> list[int]:
        """Those of a page's parts, with its index last."""
        index = self._index(page)
        tables = (*index.models.values(), index.head)
        return [*(digest for table in tables for digest in table.digests), self.root[page]]

    def _index(self, page: int) -> _Index:
        return msgspec.msgpack.decode(self._part(page, self.root[page], 1), type=_Index)

    def _join(self, page: int, table: _Table) -> memoryview:
        columns = [self._part(page, digest, table.rows) for digest in table.digests]
        return np.hstack(columns).ravel().data if columns else memoryview(b"")

    def _part(self, page: int, digest: int, rows: int) -> Any:
        if (packed := self.parts.get(part_key(page, digest))) is None:
            raise StateError(f"the state is corrupt: a part of page {page} is missing")
        try:
            stored = zstandard.decompress(packed)
            part = np.frombuffer(stored, np.uint8).reshape(-1, rows).T.copy()
            if _digest(part) == digest:
                return part
        except (zstandard.ZstdError, ValueError, MemoryError):
            pass
        raise StateError(f"the state is corrupt: page {page} fails its checksum")
