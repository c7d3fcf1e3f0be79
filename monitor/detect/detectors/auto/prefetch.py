"""Asking the processor for a model before it is needed. Thousands of them outgrow its cache."""

from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

from monitor.detect.detectors.auto.model import HOT_BYTES

_CACHE_LINE = 64


def _prefetch(_context: Any, model: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        byte_pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [byte_pointer, number, number, number])
        hint = get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        start = builder.bitcast(arguments[0], byte_pointer)
        for_writing, keep_close, data = number(1), number(3), number(1)
        for offset in range(0, HOT_BYTES, _CACHE_LINE):
            builder.call(
                hint, [builder.gep(start, [number(offset)]), for_writing, keep_close, data]
            )

    return types.void(model), generate


prefetch = intrinsic(_prefetch)
