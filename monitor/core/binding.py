"""Calling a kernel many times with the same arrays."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numba

T = TypeVar("T")


def bind(kernel: Callable[..., T], *arguments: Any) -> Callable[[], T]:
    """As `partial`, but finds their types only once: that takes longer than scoring one row."""
    compile_for = getattr(kernel, "compile", lambda _: kernel)  # Without the JIT it has none.
    return partial(compile_for(tuple(map(numba.typeof, arguments))), *arguments)
