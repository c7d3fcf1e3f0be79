"""numba's cache of compiled kernels, made so that no fault in it costs more than a compile."""

import logging
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

from numba.core import caching

_CHECKSUM_BYTES = 4

log = logging.getLogger(__name__)


class _Locator(caching.UserProvidedCacheLocator):  # type: ignore[misc]
    """numba's own would pass over a folder that can only be read, for one without our key."""

    @classmethod
    def from_function(cls, function: Any, source: str) -> "_Locator":
        return cls(function, source)


class _Storage(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = [_Locator]


class _CheckedFiles(caching.IndexDataCacheFile):  # type: ignore[misc]
    """Each ends in a checksum, which pickle ignores. Damaged machine code would crash."""

    @contextmanager
    def _open_for_write(self, path: str) -> Iterator[BytesIO]:
        yield (content := BytesIO())
        with super()._open_for_write(path) as file:
            file.write(content.getvalue() + _checksum(content.getvalue()))

    def _load_index(self) -> Any:
        _verify(Path(self._index_path))
        return super()._load_index()

    def _load_data(self, name: str) -> Any:
        _verify(Path(self._data_path(name)))
        return super()._load_data(name)


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)


def _verify(path: Path) -> None:
    with suppress(FileNotFoundError):
        stored = path.read_bytes()
        if stored[-_CHECKSUM_BYTES:] != _checksum(stored[:-_CHECKSUM_BYTES]):
            raise ValueError(f"{path} is damaged")


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """One kernel's, in the folder that `numba.config.CACHE_DIR` names when it is made."""

    _impl_class = _Storage

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Rebuilding a kernel can raise anything.
            with suppress(OSError):
                for file in Path(self.cache_path).glob(f"{self._impl.filename_base}.*"):
                    file.unlink()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except Exception as error:
            cause = getattr(error, "strerror", None) or "it holds a damaged file"
            _warn_once(Path(self.cache_path).parents[1], cause)


@cache
def _warn_once(folder: Path, cause: str) -> None:
    log.warning(
        "cannot cache kernels in %s: %s; to spare each start a compile, "
        "set NUMBA_CACHE_DIR to a folder that can be written",
        *(folder, cause),
    )
