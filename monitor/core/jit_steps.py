"""Compiling the steps that kernels call, which Python never does.

numba links each function with all that it calls, optimises the whole and makes machine code of it.
So a step that is five calls deep is compiled six times. Here that is done once, in the kernel,
which more than halves the first start.
"""

from collections.abc import Callable
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.core.types.misc import unliteral

_PRIVATE_HOOKS = ("_optimize_final_module", "_get_module_for_linking", "_ensure_finalized")


class Step(CPUDispatcher):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        options |= {"nopython": True}
        has_hooks = all(hasattr(JITCodeLibrary, name) for name in _PRIVATE_HOOKS)
        compiler = _StepCompiler if has_hooks else Compiler
        super().__init__(function, targetoptions=options, pipeline_class=compiler)

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """`njit` would compile a step again for each constant that it is given."""
        return super().get_call_template(tuple(map(unliteral, args)), kws)


class _StepCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        name = self.state.func_id.func_qualname
        self.state.library = _StepLibrary(self.state.targetctx.codegen(), name)
        return super().define_pipelines()


class _StepLibrary(JITCodeLibrary):  # type: ignore[misc]
    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self._callees: set[_StepLibrary] = set()
        self._own: Any = None

    def add_linking_library(self, library: Any) -> None:
        if isinstance(library, _StepLibrary):
            library._ensure_finalized()
            self._callees |= {library} | library._callees
        else:
            super().add_linking_library(library)

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.blocks and "alwaysinline" not in function.attributes:
                function.attributes.add("noinline")
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        """Keep a copy to link, and leave no function that needs machine code."""
        self._own = self._final_module.clone()
        for kept, left in zip(self._own.functions, self._final_module.functions, strict=True):
            if not kept.is_declaration and kept.linkage.name in ("external", "linkonce_odr"):
                kept.linkage, left.linkage = "linkonce_odr", "available_externally"

    def _get_module_for_linking(self) -> Any:
        self._ensure_finalized()
        whole = self._own.clone()
        # Callers come first, since the linker drops what nothing calls yet.
        for callee in sorted(self._callees, key=lambda each: (-len(each._callees), each.name)):
            whole.link_in(callee._own, preserve=True)
        return whole
