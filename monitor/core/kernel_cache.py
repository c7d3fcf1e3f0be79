"""numba's cache of compiled kernels, made so that no fault in it costs more than a compile."""

import logging
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core import caching

log = logging.getLogger(__name__)


class _Locator(caching.UserProvidedCacheLocator):  # type: ignore[misc]
    """numba's own would pass over a folder that can only be read, for one without our key."""

    @classmethod
    def from_function(cls, function: Any, source: str) -> "_Locator":
        return cls(function, source)


class _Storage(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = [_Locator]


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """One kernel's, in the folder that `numba.config.CACHE_DIR` names when it is made."""

    _impl_class = _Storage

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # A damaged pickle can raise anything.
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
