"""Finding input files, and what their names and first bytes say about them."""

import glob
import os
import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from monitor.config.reading import ReadSettings
from monitor.core.errors import InputError
from monitor.formats.cells.times import is_date
from monitor.formats.records.vocabulary import suggests_state, suggests_time

GZIP_MAGIC = b"\x1f\x8b"
PARQUET_MAGIC = b"PAR1"
AVRO_MAGIC = b"Obj\x01"

_FORMATS = {
    **dict.fromkeys(("csv", "tsv", "tab"), "csv"),
    **dict.fromkeys(("json", "jsonl", "ndjson"), "json"),
    **dict.fromkeys(("influx", "lp"), "influx"),
    **dict.fromkeys(("parquet", "pq"), "parquet"),
    **dict.fromkeys(("prometheus", "prom"), "prometheus"),
    "avro": "avro",
}
_OTHER_DATA = ("txt", "log", "dat")
_PARTITION = re.compile(r"([^\W\d][\w.%-]*)=(.*)")
_SHARDS = (
    "partition",
    "part",
    "bucket",
    "shard",
    "chunk",
    "split",
    "y",
    "m",
    "d",
    "h",
    "ym",
    "ymd",
)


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
        first_bytes(Path(path)).startswith((GZIP_MAGIC, PARQUET_MAGIC, AVRO_MAGIC))
        or name.endswith(".gz")
        or _FORMATS.get(_extension(name)) in ("parquet", "avro")
    )


def partition_of(path: Path) -> dict[str, str]:
    """The fields that Hive-style folders give a file, but for those that only divide time.

    >>> partition_of(Path("plant/site=Hull%20East/device=a/date=2026-01-01/part-0.parquet"))
    {'device': 'a', 'site': 'Hull East'}
    """
    folders = takewhile(bool, map(_PARTITION.fullmatch, reversed(path.parent.parts)))
    pairs = (map(unquote, folder.groups()) for folder in folders if folder)
    return {
        key: "" if text == "__HIVE_DEFAULT_PARTITION__" else text
        for key, text in pairs
        if not (suggests_time(key) or suggests_state(key) or is_date(text) or key in _SHARDS)
    }


def _in_order(path: Path) -> list[str]:
    """By name, but with `month=2` before `month=10`."""
    return [re.sub(r"(?<==)\d+$", lambda digits: digits[0].zfill(20), part) for part in path.parts]


def expand(inputs: Sequence[str]) -> list[Path]:
    """The files that paths, folders and globs stand for, each once. `-` stays as it is."""
    files: dict[str, Path] = {}
    for written in map(str, inputs):
        path = Path(os.path.expanduser(written))  # noqa: PTH111
        if written == "-" or os.path.exists(path):  # noqa: PTH110
            matches = [path]
        else:
            matches = sorted(map(Path, glob.glob(str(path), recursive=True)), key=_in_order)  # noqa: PTH207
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
        for file in sorted(path.rglob("*"), key=_in_order)
        if file.is_file()
        and not any(part.startswith((".", "_", "~$")) for part in file.relative_to(path).parts)
    ]
    # A README.txt beside the tables is not data.
    return [file for file in visible if _extension(file.name) in _FORMATS] or [
        file for file in visible if _extension(file.name) in _OTHER_DATA
    ]
