"""Where offline jobs write, and what they must not write over."""

import gzip
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from monitor.core.errors import ConfigError
from monitor.core.files import replacing, url_scheme
from monitor.formats import expand


def check_outputs(
    outputs: Iterable[str | Path | None], inputs: Iterable[str | Path | None]
) -> None:
    """Refuse, before the work starts, an output that would destroy a file or cannot be written."""
    files = expand([str(name) for name in inputs if name and not url_scheme(str(name))])
    sources = [Path("/dev/stdin") if str(file) == "-" else file for file in files]
    paths = [Path(name) for name in outputs if name and name != "-"]
    for index, path in enumerate(paths):
        if path.is_dir():
            raise ConfigError(f"{path} is a folder; name a file to write")
        if not path.parent.is_dir():
            raise ConfigError(f"cannot write {path}: there is no folder {path.parent}")
        if path.is_file() and any(each.exists() and path.samefile(each) for each in sources):
            raise ConfigError(f"{path} is also an input; write to another file")
        if not path.is_char_device() and path.resolve() in map(Path.resolve, paths[:index]):
            raise ConfigError(f"{path} is named for two outputs; give each its own file")


@contextmanager
def writing(target: str) -> Iterator[BinaryIO]:
    """Open standard output for `-`, or else a file that appears whole or not at all."""
    if target == "-":
        yield sys.stdout.buffer
        return
    with replacing(Path(target)) as file:
        if not target.lower().endswith(".gz"):
            yield file
            return
        with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as packed:
            yield cast("BinaryIO", packed)
