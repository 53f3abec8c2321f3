"""The one step that turns users' data into what kernels take.

Numbers in arrays, frames, lists and CSR matrices never import scikit-learn. All else, bad
input included, goes through its validators, so errors have its types and messages.
"""

import math
import sys
from copy import copy
from numbers import Real
from typing import Any

import numpy as np

from .._execution.threads import run_ranges
from .._imports import import_dependency
from .._typing import Array
from ..kernels.arrays.conversion import copy_column_major_rows, densify_rows
from ..kernels.arrays.magnitude import find_magnitude_range
from .containers import read_table
from .conversion import convert_matrix, fill_missing
from .device_arrays import copy_to_host

_TILED_COPY_SIZE_THRESHOLD, _PARALLEL_COPY_SIZE_THRESHOLD = 1 << 13, 1 << 19
_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
_TILE_DTYPES = frozenset(map(np.dtype, "?bBhHiIqQfd"))


def is_native_float(X: Array) -> bool:
    return X.dtype.char in "fd" and X.dtype.isnative and X.flags.aligned


def is_c_array_of(X: Any, dtype: Any) -> bool:
    """Whether kernels can read X as a dense matrix of ``dtype`` with no copy."""
    return isinstance(X, np.ndarray) and X.dtype == dtype and X.flags.c_contiguous


def _fill_rows(X: Any, first: int, out: Array) -> None:
    """``out[:] = X[first:first + len(out)]``, for an array or a canonical CSR matrix."""
    if not isinstance(X, np.ndarray):
        densify_rows(
            as_readonly_array(X.data),
            as_readonly_array(X.indices),
            as_readonly_array(X.indptr[first:]),
            out,
        )
    elif (
        X.size > _TILED_COPY_SIZE_THRESHOLD
        and X.flags.fnc
        and X.flags.aligned
        and X.dtype in _TILE_DTYPES
    ):
        copy_column_major_rows(
            as_readonly_array(X.T.view(np.uint8) if X.dtype == bool else X.T), first, out
        )
    else:
        out[:] = X[first : first + len(out)]


def read_row_block(X: Any, rows: slice, dtype: Any, n_jobs: int | None = 1) -> Array:
    """`as_readonly_array` of consecutive rows as floats, quick even if X is column-major or CSR."""
    if is_c_array_of(X, dtype):
        return as_readonly_array(X[rows])
    first, last, _ = rows.indices(X.shape[0])
    out = np.empty((last - first, X.shape[1]), dtype)
    if n_jobs == 1 or out.size < _PARALLEL_COPY_SIZE_THRESHOLD:
        _fill_rows(X, first, out)
    else:
        run_ranges(
            lambda start, stop: _fill_rows(X, first + start, out[start:stop]),
            len(out),
            X.shape[1],
            n_jobs,
            multiple=64,
        )
    out.setflags(write=False)
    return out


def as_readonly_array(array: Any, dtype: Any = None) -> Array:
    """A read-only C-contiguous view, so that each kernel compiles once per dtype."""
    view = np.ascontiguousarray(array, dtype).view()
    if not view.flags.aligned:
        view = view.copy()
    view.setflags(write=False)
    return view


def is_sparse(X: Any) -> bool:
    if type(X) is np.ndarray:
        return False
    check = getattr(sys.modules.get("scipy.sparse"), "issparse", None)
    return bool(check and check(X))


def is_dask(X: Any) -> bool:
    # An xarray object has the method even if its data is in memory, and then has no chunks.
    return hasattr(X, "__dask_graph__") and bool(
        getattr(type(X), "chunks", None) is None or X.chunks
    )


def is_numeric_ndarray(X: Any, ndim: int) -> bool:
    """Whether X is a non-empty NumPy array of real numbers."""
    return (
        type(X) in (np.ndarray, np.memmap)
        and X.ndim == ndim
        and X.size > 0
        and (X.dtype.kind in "biuf")
    )


def _is_numeric_csr(X: Any) -> bool:
    is_csr = is_sparse(X) and X.format == "csr"
    return is_csr and X.ndim == 2 and 0 not in X.shape and X.dtype.kind in "biuf"


def get_float_dtype(*arrays: Any) -> np.dtype[Any]:
    """float32 if every array is, else float64."""
    for array in arrays:
        if array.dtype.char != "f":
            return _FLOAT64
    return _FLOAT32


def as_numeric(X: Any, name: str = "X", *, accept_sparse: bool = False) -> Any:
    """A 2-D real array or CSR matrix, copied only if it must be. NaN is not looked for."""
    if is_numeric_ndarray(X, 2):
        return X
    X = copy_to_host(X)
    if is_numeric_ndarray(table := read_table(X), 2):
        return table
    if accept_sparse and _is_numeric_csr(X):
        return X
    return convert_matrix(X, name, accept_sparse)


def as_floats(X: Any, dtype: Any = None, n_jobs: int | None = 1) -> Any:
    """The result of `as_numeric` as a read-only float matrix, or as canonical float CSR."""
    dtype = dtype or get_float_dtype(X)
    if not is_sparse(X):
        return read_row_block(X, slice(None), dtype, n_jobs)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    if X.dtype != dtype:  # SciPy's own conversion would copy the indices too.
        X = copy(X)
        X.data = X.data.astype(dtype)
    return X


def as_matrix(X: Any, name: str = "X", *, dtype: Any = None, accept_sparse: bool = False) -> Any:
    """`as_floats` of any input. Follow it with `find_finite_max_abs` or an equal check."""
    return as_floats(as_numeric(X, name, accept_sparse=accept_sparse), dtype)


def find_max_abs(X: Any, n_jobs: int | None = None) -> float:
    """The greatest absolute value in the result of `as_floats`; NaN unless all are finite."""
    values = as_readonly_array(X.data if is_sparse(X) else X).reshape(-1)
    block_maxima = run_ranges(
        lambda start, stop: find_magnitude_range(values, start, stop)[1], values.size, 0.1, n_jobs
    )
    return math.nan if any(map(math.isnan, block_maxima)) else max(block_maxima, default=0.0)


def check_finite(X: Any, name: str = "X", *, allow_nan: bool = False) -> None:
    with import_dependency("sklearn").config_context(assume_finite=False):
        import_dependency("sklearn.utils").assert_all_finite(
            X, allow_nan=allow_nan, input_name=name
        )


def find_finite_max_abs(X: Any, name: str = "X", n_jobs: int | None = None) -> float:
    """`find_max_abs`, with scikit-learn's error for NaN and infinity."""
    largest = find_max_abs(X, n_jobs)
    if math.isnan(largest):
        check_finite(X, name)
    return largest


def select_safe_exponent(largest: float, dtype: np.dtype[Any]) -> int:
    """The e for which squares of ``ldexp(X, -e)`` neither overflow nor vanish; mostly 0."""
    exponent = math.frexp(largest)[1]
    max_exponent = 1 << (5 if dtype.itemsize == 4 else 8)
    return 0 if -max_exponent // 2 <= exponent <= max_exponent else exponent


def check_lengths(*lengths: int) -> None:
    if len(set(lengths)) > 1:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: {list(lengths)}"
        )


def as_weights(sample_weight: Any, n_samples: int) -> Array | None:
    """Read-only float64 weights."""
    if sample_weight is None:
        return None
    weights = np.asarray(fill_missing(copy_to_host(sample_weight)), np.float64)
    if weights.shape != (n_samples,):
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(n_samples,)}!")
    if not (weights.min(initial=0) >= 0 and weights.max(initial=0) < np.inf):
        raise ValueError("sample_weight must be finite and non-negative, with no NaN.")
    if not weights.any():
        raise ValueError("sample_weight must contain at least one non-zero weight.")
    return as_readonly_array(weights)


def broadcast_weights(sample_weight: Any, n_samples: int) -> Array | None:
    """`as_weights` for estimators, which also accept a scalar ``sample_weight``."""
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_samples, sample_weight)
    return as_weights(sample_weight, n_samples)


def as_writable_array(array: Array) -> Array:
    """An array may reach a Dask worker read-only, for which a kernel would compile again."""
    return array if array.flags.writeable else array.copy()


def select_column_medians(sample: Array) -> Array:
    """Each column's upper median: one of its values, which no outlier moves."""
    return np.asarray(np.sort(sample, axis=0)[len(sample) // 2])
