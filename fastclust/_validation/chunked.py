"""The choice of a `ChunkedArray` for user input."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._execution.chunked import ChunkedArray, LocalChunkedArray
from .._execution.threads import THREAD_COST
from .._imports import import_dependency
from .arrays import as_floats, as_matrix, as_numeric, get_float_dtype, is_dask, is_sparse
from .containers import is_instance_of
from .conversion import fill_missing
from .device_arrays import DeviceMatrix

_DASK_MODULE = "fastclust._execution.dask_chunks"  # It imports Dask, which is optional.


def as_dask_array(collection: Any) -> Any:
    """A Dask array, frame or series as an array whose chunks have known sizes."""
    if hasattr(collection, "to_dask_array"):
        return collection.to_dask_array(lengths=True)
    if is_instance_of(collection, "xarray", "DataArray"):
        collection = collection.data
    return collection.copy().compute_chunk_sizes() if np.isnan(collection.size) else collection


def load_if_dask(values: Any) -> Any:
    return import_dependency(_DASK_MODULE).compute_dask_tasks(values) if is_dask(values) else values


def _check_dask_matrix(collection: Any) -> Any:
    """A non-empty real matrix in which every chunk holds complete rows."""
    X = as_dask_array(collection)
    if X.ndim != 2:
        raise ValueError(f"Expected 2D array, got {X.ndim}D array instead: X is {X.shape}.")
    if not X.size:
        raise ValueError(f"Found array with shape {X.shape}, while X must not be empty.")
    if X.dtype.kind not in "biufO" or not isinstance(X._meta, np.ndarray):
        raise ValueError(f"The chunks of X must be NumPy arrays of real numbers. Got {X!r}.")
    if np.ma.isMaskedArray(X._meta):
        dtype = get_float_dtype(X)
        X = X.astype(dtype).map_blocks(fill_missing, meta=np.empty((0, 0), dtype))
    if X.dtype.kind == "O":
        X = X.astype(np.float64)
    # Joining columns makes chunks larger, so Dask selects a new number of rows for them.
    return X if X.numblocks[1] == 1 else X.rechunk(("auto", -1))


def _estimate_scan_cost(n_features: int) -> float:
    return 3 + 0.7 * n_features


def as_chunked_array(
    X: Any,
    n_jobs: int | None = None,
    estimate_row_cost: Callable[[int], float] = _estimate_scan_cost,
    *,
    dense_floats: bool = False,
    min_chunk_cost: float = THREAD_COST,
) -> ChunkedArray:
    """Validate a matrix, except for NaN and infinity, and split it into chunks of rows.

    Its ``array`` is a Dask array, a float CSR matrix, or a dense real matrix of any dtype and
    order. With ``dense_floats``, chunks are read-only C-contiguous float arrays.
    ``estimate_row_cost(n_features)`` is the nanoseconds that one pass takes for a row, and
    ``min_chunk_cost`` is the least for a chunk in memory.
    """
    if type(X) is not np.ndarray and is_dask(X):
        X = _check_dask_matrix(X)
        chunked: ChunkedArray = import_dependency(_DASK_MODULE).DaskChunkedArray(
            X, estimate_row_cost(X.shape[1]), n_jobs, get_float_dtype(X) if dense_floats else None
        )
        return chunked
    if dense_floats:
        X = as_matrix(X)
    else:
        X = as_numeric(X, accept_sparse=True)
        if type(X) is not np.ndarray:
            X = as_floats(X) if is_sparse(X) else np.asarray(X)
    return LocalChunkedArray(X, estimate_row_cost(X.shape[1]), n_jobs, min_chunk_cost)


def split_into_chunks(array: Any, row_cost: float, n_jobs: int | None) -> ChunkedArray:
    """The `ChunkedArray` of a NumPy or Dask array that is already validated."""
    array_type = (
        import_dependency(_DASK_MODULE).DaskChunkedArray if is_dask(array) else LocalChunkedArray
    )
    chunked: ChunkedArray = array_type(array, row_cost, n_jobs)
    return chunked


def as_in_memory_matrix(X: Any, caller: str) -> Any:
    if is_dask(X):
        raise TypeError(f"{caller} requires X in memory; got a Dask collection. Pass X.compute().")
    return X if isinstance(X, DeviceMatrix) else as_numeric(X, accept_sparse=True)
