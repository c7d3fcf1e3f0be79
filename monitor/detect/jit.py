"""Compiling kernels with numba, and caching them safely."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.misc.appdirs import user_cache_dir

Function = TypeVar("Function", bound=Callable[..., Any])

Record = Any
"""One element of a structured array. Inside a kernel, its fields are attributes."""

Records = Any
"""A structured array."""

_HERE = Path(__file__).parent
_SHARED = ("layout.py", "incidents.py", "window.py", "clocks.py", "calendar.py", "normal.py")


def kernel(function: Function) -> Function:
    """Compile an entry point, which Python calls once for a batch."""
    configured = numba.config.CACHE_DIR
    root = Path(configured or user_cache_dir("monitor"))
    numba.config.CACHE_DIR = str(root / _sources_digest(Path(function.__code__.co_filename)))
    try:
        compiled: Function = numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    finally:
        numba.config.CACHE_DIR = configured
    return compiled


def inline(function: Function) -> Function:
    """Compile a step that kernels take for every reading."""
    compiled: Function = numba.njit(forceinline=True, **_INTERNAL)(function)
    return compiled


def rarely(function: Function) -> Function:
    """Compile a step that kernels seldom take, and so call rather than copy."""
    compiled: Function = numba.njit(**_INTERNAL)(function)
    return compiled


def kernel_input(column: Any) -> Any:
    """numba would compile a kernel again for each mix of strided, writable and read-only arrays."""
    view = np.ascontiguousarray(column).view()
    view.setflags(write=False)
    return view


_INTERNAL = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def _sources_digest(source: Path) -> str:
    # numba checks a kernel's own file only, and would keep stale copies of what it inlines.
    siblings = [] if source.parent == _HERE else sorted(source.parent.glob("*.py"))
    files = [_HERE / name for name in _SHARED] + siblings
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]
