"""The decorators that compile every CPU kernel, with their default options."""

import inspect
from collections.abc import Callable
from typing import Any, cast

import numba
from numba.extending import overload, register_jitable

from .cache import KernelCache
from .inlining import HelperCompiler

# Fused multiply-adds only: other fast-math flags drop NaN checks or undo the
# subtractions that keep sums accurate.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    # Left unset, these would follow whichever caller compiled the kernel first.
    "_nrt": True,
    "forceinline": False,
}
# Without the runtime there are no reference counts, whose atomics would stall hot loops.
_INLINE_OPTIONS = _OPTIONS | {"forceinline": True, "_nrt": False, "pipeline_class": HelperCompiler}

if numba.config.DISABLE_JIT:
    raise RuntimeError("fastclust's kernels cannot run as Python: unset NUMBA_DISABLE_JIT.")


def kernel[F: Callable[..., Any]](function: F, **options: Any) -> F:
    """Compile lazily to a cached, GIL-free function that Python and ``@njit`` can call."""
    dispatcher: Any = numba.njit(nogil=True, **(_OPTIONS | options))(function)
    dispatcher._cache = KernelCache(function, options)
    return cast(F, dispatcher)


def inline[F: Callable[..., Any]](function: F) -> F:
    """Compile into the calling kernel. It may neither allocate nor return an array."""
    return cast(F, register_jitable(**_INLINE_OPTIONS)(function))


def dispatch_on_type[F: Callable[..., Any]](stub: F, inline: str = "never") -> F:
    """Make ``stub(self, ...)`` inline the same-named method of a named tuple's class.

    This is how kernels vary by metric: unlike closures and function arguments, a type
    is part of the signature, so each variant is cached separately.
    """

    def select(self: Any, *args: Any) -> Any:
        return getattr(self.instance_class, stub.__name__)

    select.__signature__ = inspect.signature(stub)  # type: ignore[attr-defined]
    overload(stub, jit_options=_INLINE_OPTIONS, strict=False, inline=inline)(select)
    return stub
