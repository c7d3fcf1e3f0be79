"""Finding input files, and what their names and first bytes say about them."""

import glob
import gzip
import os
import zlib
from collections.abc import Sequence
from pathlib import Path

from monitor.config.reading import ReadSettings
from monitor.core.errors import InputError

GZIP_MAGIC = b"\x1f\x8b"
PARQUET_MAGIC = b"PAR1"
AVRO_MAGIC = b"Obj\x01"
PREVIEW_BYTES = 32 << 20

_FORMATS = {
    **dict.fromkeys(("csv", "tsv", "tab"), "csv"),
    **dict.fromkeys(("json", "jsonl", "ndjson"), "json"),
    **dict.fromkeys(("influx", "lp"), "influx"),
    **dict.fromkeys(("parquet", "pq"), "parquet"),
    "avro": "avro",
}
_OTHER_DATA = ("txt", "log", "dat")


def _extension(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix[1:]


def format_of(settings: ReadSettings, source: str = "") -> str | None:
    """The format that the settings or the file's name give, if any."""
    return _FORMATS.get((settings.format or _extension(source)).lower())


def series_name(path: Path, root: Path | None = None) -> str:
    """A file's path below `root`, or its name, without its extensions."""
    name = path.absolute().relative_to(root).as_posix() if root else path.name
    name = os.fsencode(name).decode(errors="backslashreplace")
    name = name[:-3] if name.lower().endswith(".gz") else name
    return name.rpartition(".")[0] if _extension(name) else name


def first_bytes(path: Path) -> bytes:
    """A regular file's first bytes. A pipe gives none, since reading would use them up."""
    try:
        if path.is_file():
            with path.open("rb") as file:
                return file.read(4)
    except OSError:
        pass
    return b""


def is_sealed(path: Path | str) -> bool:
    """Whether the file can be read only from its start to its end: gzip, Parquet and Avro."""
    name = str(path).lower()
    return (
        first_bytes(Path(path)).startswith((GZIP_MAGIC, PARQUET_MAGIC))
        or name.endswith(".gz")
        or _FORMATS.get(_extension(name)) in ("parquet", "avro")
    )


def read_start(source: str, encoding: str) -> str:
    """The whole lines at the start of a file, or nothing if it cannot be read a second time."""
    path = Path(source)
    if source == "-" or (magic := first_bytes(path)) in (b"", PARQUET_MAGIC, AVRO_MAGIC):
        return ""
    try:
        with gzip.open(path) if magic.startswith(GZIP_MAGIC) else path.open("rb") as file:
            text = file.read(PREVIEW_BYTES).decode(encoding, "replace")
    except (OSError, EOFError, zlib.error):
        return ""
    return text[: max(text.rfind("\n"), text.rfind("\r")) + 1]


def expand(inputs: Sequence[str]) -> list[Path]:
    """The files that paths, folders and globs stand for, each once. `-` stays as it is."""
    files: dict[str, Path] = {}
    for written in map(str, inputs):
        path = Path(os.path.expanduser(written))  # noqa: PTH111
        if written == "-" or os.path.exists(path):  # noqa: PTH110
            matches = [path]
        else:
            matches = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        if not matches:
            raise InputError(f"{written}: no such file")
        found = [file for match in matches for file in _files(match)]
        if not found:
            raise InputError(f"{written} holds no CSV, JSON, line protocol or Parquet files")
        for file in found:
            files.setdefault(os.path.realpath(file), file)
    return list(files.values())


def _files(path: Path) -> list[Path]:
    if str(path) == "-" or not path.is_dir():
        return [path]
    visible = [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file()
        and not any(part.startswith((".", "_", "~$")) for part in file.relative_to(path).parts)
    ]
    # A README.txt beside the tables is not data.
    return [file for file in visible if _extension(file.name) in _FORMATS] or [
        file for file in visible if _extension(file.name) in _OTHER_DATA
    ]
