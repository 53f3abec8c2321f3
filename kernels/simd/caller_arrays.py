"""A caller's arrays in the form that the API gives kernels, so that both share one compilation."""

from typing import Any

import numpy as np
from numba.core import types
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic, overload

from .._compiler.decorators import kernel
from .._typing import Array

MAX_LABEL = 2**31 - 2
LABEL_TOO_LARGE = f"Labels must be at most {MAX_LABEL}: number the clusters from 0."


@intrinsic  # type: ignore[untyped-decorator]
def as_readonly(_: Any, array: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return impl_ret_borrowed(context, builder, signature.return_type, args[0])

    return array.copy(readonly=True)(array), lower


def as_matrix(X: Array, like: Array) -> Array:
    """Read-only and C-contiguous: float32 if both arrays are, else float64."""
    raise NotImplementedError("Only compiled code can call this.")


@overload(as_matrix, strict=False)  # type: ignore[untyped-decorator]
def _as_matrix(X: Any, like: Any) -> Any:
    dtype: Any = types.float32 if X.dtype == like.dtype == types.float32 else types.float64

    def copy_matrix(X: Array, like: Array) -> Any:
        out = np.empty(X.shape, dtype)
        for i in range(X.shape[0]):
            for f in range(X.shape[1]):
                out[i, f] = X[i, f]
        return as_readonly(out)

    if X.ndim != 2:
        raise TypeError(f"Expected a 2-D array. Got {X}.")
    return (lambda X, like: as_readonly(X)) if (X.layout, X.dtype) == ("C", dtype) else copy_matrix


@kernel
def as_codes(labels: Array, n_samples: int) -> tuple[Array, int]:
    """Read-only intp labels, and one more than the greatest."""
    if len(labels) != n_samples:
        raise ValueError("The arrays have different numbers of samples.")
    codes = np.empty(n_samples, np.intp)
    count = 0
    for i in range(n_samples):
        if labels[i] > MAX_LABEL:
            raise ValueError(LABEL_TOO_LARGE)
        codes[i] = labels[i] | 0  # Floats do not compile.
        count = max(count, codes[i] + 1)
    return as_readonly(codes), count
