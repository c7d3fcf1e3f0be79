"""Any file as text, piece by piece."""

import gzip
import io
import select
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from time import monotonic

from monitor.core.errors import InputError
from monitor.formats.paths import AVRO_MAGIC, GZIP_MAGIC, PARQUET_MAGIC, first_bytes
from monitor.formats.tables.parquet import parquet_as_csv

CHUNK_BYTES = 1 << 20
FIRST_WAIT = 0.1
"""Seconds that a pipe's first bytes wait for more, since its fields are judged by them."""

Piece = tuple[bytes, int]
"""Some text, and the number of the file's bytes that it stands for."""


def pieces_of(path: Path, stored_format: str | None = None) -> Iterator[Piece]:
    """The last piece is empty. Parquet comes as CSV, and Avro as JSON Lines."""
    magic = b"" if str(path) == "-" else first_bytes(path)
    if magic == AVRO_MAGIC or stored_format == "avro":
        from monitor.formats.avro import avro_as_json

        return avro_as_json(path)
    if magic == PARQUET_MAGIC or stored_format == "parquet":
        return parquet_as_csv(path)
    return _text(path)


def _text(path: Path) -> Iterator[Piece]:
    try:
        with ExitStack() as stack:
            file = sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
            stored = file if isinstance(file, io.BufferedReader) else io.BufferedReader(file)  # type: ignore[type-var]
            packed = stored.peek(2).startswith(GZIP_MAGIC)
            read: Callable[[int], bytes]
            read = gzip.GzipFile(fileobj=stored).read if packed else stored.read
            if not stored.seekable() and not packed:
                read = partial(_read_waiting, stored)
            done, text = 0, b"start"
            while text:
                text = read(CHUNK_BYTES)
                size = stored.tell() - done if stored.seekable() else len(text)
                done += size
                yield text, size
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is a damaged or unfinished gzip file: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _read_waiting(pipe: io.BufferedIOBase, most: int) -> bytes:
    """What a pipe holds, and what follows within a moment."""
    pieces, deadline = [pipe.read1(most)], monotonic() + FIRST_WAIT
    while (
        pieces[-1] and (most := most - len(pieces[-1])) > 0 and (left := deadline - monotonic()) > 0
    ):
        if not select.select([pipe], [], [], left)[0]:
            break
        pieces.append(pipe.read1(most))
    return b"".join(pieces)
