"""Ways to shorten the compilation of resumable clusterers.

Each has a ``new_*`` kernel that allocates its state, an ``advance_*`` kernel that does a
budget of work, and an `inline_kernel` that joins the two for other kernels to call.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba.core import types
from numba.extending import intrinsic

from .decorators import kernel

UNLIMITED_BUDGET: Any = np.int64(1 << 62)  # Not a literal, for which Numba would compile again.

# Numba optimizes a callee again at each level of nesting, so this adds no level.
inline_kernel = partial(kernel, inline="always")


def _optimize_for_size(_: Any) -> Any:
    """Stop LLVM from unrolling the caller's loops, which costs seconds of compilation."""

    def lower(context: Any, builder: Any, *_: Any) -> Any:
        builder.function.attributes.add("optsize")
        return context.get_dummy_value()

    return types.none(), lower


optimize_for_size: Callable[[], None] = intrinsic(_optimize_for_size)
