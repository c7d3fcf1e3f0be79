"""The engine's ways to compile, for code that allocates nothing."""

from monitor.detect import jit
from monitor.detect.jit import Function


def _uncounted(compiled: Function) -> Function:
    # Counting the references to each array that is passed on would take half the time.
    getattr(compiled, "targetoptions", {})["_nrt"] = False
    return compiled


def kernel(function: Function) -> Function:
    return _uncounted(jit.kernel(function))


def inline(function: Function) -> Function:
    return _uncounted(jit.inline(function))
