"""Looking at more of a file than has been read. Whatever cannot be read again gives nothing."""

import gzip
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from monitor.core.errors import InputError
from monitor.formats.paths import AVRO_MAGIC, GZIP_MAGIC, PARQUET_MAGIC, first_bytes, is_sealed
from monitor.formats.pieces import pieces_of

PREVIEW_BYTES = 32 << 20
_PLACES, _BYTES_AT_A_PLACE = 32, 4096
_UNREADABLE = (OSError, EOFError, zlib.error, InputError)


def _read(source: str, start: int, length: int) -> bytes:
    path = Path(source)
    if source == "-" or (magic := first_bytes(path)) in (b"", PARQUET_MAGIC, AVRO_MAGIC):
        return b""
    packed = magic.startswith(GZIP_MAGIC)
    if packed and start > PREVIEW_BYTES:
        return b""
    with suppress(*_UNREADABLE), gzip.open(path) if packed else path.open("rb") as file:
        file.seek(start)
        return file.read(length)
    return b""


def read_start(source: str, encoding: str) -> str:
    """The whole lines at the start of a file."""
    text = _read(source, 0, PREVIEW_BYTES).decode(encoding, "replace")
    return text[: max(text.rfind("\n"), text.rfind("\r")) + 1]


def read_after(source: str, offset: int, last: bytes, length: int) -> bytes:
    """The bytes from `offset` on, if `last` are before it: the name may be another file's now."""
    data = _read(source, offset - len(last), len(last) + length) if last else b""
    return data[len(last) :] if data.startswith(last) else b""


def spread(source: str, siblings: Sequence[Path], has_header: bool) -> bytes:
    """Whole lines from all over a file, and from the start of the like files after it."""
    path, found = Path(source), list[bytes]()
    if source == "-" or not first_bytes(path):
        return b""
    with suppress(*_UNREADABLE):
        found += _places(path)
        later = siblings[siblings.index(path) + 1 :] if path in siblings else ()
        header = _start(path).partition(b"\n")[0] if has_header and later else b""
        starts = map(_start, later[:: len(later) // _PLACES + 1])
        found += (start for start in starts if start.startswith(header))
    return b"".join(each[each.find(b"\n") + 1 : each.rfind(b"\n") + 1] for each in found)


def _start(path: Path) -> bytes:
    return next(pieces_of(path))[0][: 2 * _BYTES_AT_A_PLACE] if path.is_file() else b""


def _places(path: Path) -> Iterator[bytes]:
    if not is_sealed(path):
        size = path.stat().st_size
        step = max(size // _PLACES, _BYTES_AT_A_PLACE)
        for start in range(size % step, size, step):
            yield _read(str(path), start + step - _BYTES_AT_A_PLACE, _BYTES_AT_A_PLACE)
        return
    done = 0
    for text, _ in pieces_of(path):
        for start in range(0, len(text), 1 << 18):
            yield text[start : start + _BYTES_AT_A_PLACE]
        if (done := done + len(text)) > PREVIEW_BYTES:
            return
