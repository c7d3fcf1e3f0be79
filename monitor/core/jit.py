"""Compiling kernels with numba, and caching them safely."""

import hashlib
import os
import re
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.misc.appdirs import user_cache_dir

from monitor.core.jit_steps import Step
from monitor.core.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

Record = Any
"""One element of a structured array. Inside a kernel, its fields are attributes."""

Records = Any
"""A structured array."""

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (monitor[\w.]*) import (\([^)]*|.*)", re.MULTILINE)

# Without numba's runtime nothing can be allocated, and no references to arrays are counted.
# Counting them would take up to half of a kernel's time.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
_INTERNAL = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile an entry point, which Python calls once for a batch. It may not make arrays."""
    return _cached(function, _OPTIONS)


def allocating_kernel(function: Function) -> Function:
    """Compile an entry point or a step that makes arrays."""
    return _cached(function, _OPTIONS | {"_nrt": True})


def inline(function: Function) -> Function:
    """Compile a step that kernels take for every reading."""
    compiled: Function = Step(function, forceinline=True, **_INTERNAL)
    return compiled


def rarely(function: Function) -> Function:
    """Compile a step that kernels seldom take, and so call rather than copy."""
    compiled: Function = Step(function, forceinline=False, **_INTERNAL)
    return compiled


def kernel_input(column: Any) -> Any:
    """numba would compile a kernel again for each mix of strided, writable and read-only arrays."""
    view = np.ascontiguousarray(column).view()
    view.setflags(write=False)
    return view


def _cached(function: Function, options: dict[str, Any]) -> Function:
    configured = numba.config.CACHE_DIR
    root = Path(configured or user_cache_dir("monitor"))
    numba.config.CACHE_DIR = str(root / sources_digest(Path(function.__code__.co_filename)))
    try:
        dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **options)(function)
        if not numba.config.DISABLE_JIT:
            dispatcher._cache = KernelCache(function)
    finally:
        numba.config.CACHE_DIR = configured
    compiled: Function = dispatcher
    return compiled


@cache
def sources_digest(source: Path) -> str:
    """Covers a file and all that it imports of this package, at any remove.

    numba checks a kernel's own file only, and would keep stale steps and constants from others.
    """
    files = [source]
    for file in files:
        files += [imported for imported in _read(file)[1] if imported not in files]
    return hashlib.sha256(b"".join(_read(file)[0] for file in files)).hexdigest()[:16]


@cache
def _read(source: Path) -> tuple[bytes, list[Path]]:
    """A file's content, and the files that it imports at its top level."""
    content, found = source.read_bytes(), dict[str, None]()
    for module, names in _IMPORT.findall(content.decode()):
        stem = f"{_ROOT}/{module.replace('.', '/')}"
        for name in re.findall(r"\w+", names):
            homes = (f"{stem}.py", f"{stem}/{name}.py", f"{stem}/{name}/__init__.py")
            found[next(filter(os.path.isfile, homes), f"{stem}/__init__.py")] = None
    return content, list(map(Path, found))


def _skip_search_for_blas() -> None:
    """numba would import scipy.linalg with the first kernel: a fifth of a small job's time."""
    blas = "scipy.linalg.cython_blas"
    if blas not in sys.modules:
        sys.modules[blas] = None  # type: ignore[assignment]
        try:
            import_module("numba.np.arraymath")
        finally:
            del sys.modules[blas]


_skip_search_for_blas()
