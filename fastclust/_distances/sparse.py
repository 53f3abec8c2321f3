"""Sparse samples under the Euclidean, Manhattan and cosine metrics."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._execution.threads import run_ranges
from .._imports import import_dependency
from .._typing import Array
from .._validation.arrays import as_floats, as_readonly_array, is_sparse
from ..kernels.distances.sparse import (
    CompressedArrays,
    fill_norms,
    fill_sparse_distances,
    fill_unit_data,
)
from ..kernels.simd.tile import ROW_BYTES
from .base import ALL_ROWS, Index, PairwiseDistances
from .magnitudes import LINEAR_EXPONENTS, SQUARE_EXPONENTS, compute_magnitude_range
from .preprocessing import Arrays, DistanceRequest
from .spec import FLOAT64
from .wide_range import DifferenceNorm, WideRangeDistances

_MAX_DENSIFIED_ROWS = 8


def as_compressed_arrays(X: Any) -> CompressedArrays:
    """The arrays of a CSR or CSC matrix, in the dtypes that kernels are compiled for."""
    index_dtype = np.int32 if max(X.shape) < 2**31 else np.int64
    return CompressedArrays(
        as_readonly_array(X.indptr, np.int64),
        as_readonly_array(X.indices, index_dtype),
        as_readonly_array(X.data),
    )


def _create_csr(*arguments: Any, **options: Any) -> Any:
    return import_dependency("scipy.sparse").csr_array(*arguments, **options)


def _replace_data(X: Any, data: Array) -> Any:
    return _create_csr((data, X.indices, X.indptr), X.shape)


def normalize_sparse_rows(X: Any, n_jobs: int | None) -> Any:
    data = np.empty_like(X.data)
    cost = 3 * X.nnz / X.shape[0] + 20
    run_ranges(partial(fill_unit_data, as_compressed_arrays(X), data), X.shape[0], cost, n_jobs)
    return _replace_data(X, data)


def _compute_norms(X: Any, is_l1: bool, padding: int = 0) -> Array:
    """Each row's L1 or squared L2 norm, then ``padding`` infinite values."""
    norms = np.full(X.shape[0] + padding, np.inf)
    fill_norms(as_compressed_arrays(X), is_l1, norms)
    return norms


@dataclass(frozen=True, eq=False, repr=False)
class SparseDistances(PairwiseDistances):
    """``X`` and ``Y`` are canonical float64 CSR, with unit rows for the cosine."""

    X: Any
    Y: Any

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape[0], self.Y.shape[0]

    @cached_property
    def pair_cost(self) -> float:
        X, Y = self.X, self.Y
        # Real features differ widely in frequency, so rows share more of them than at random.
        return float(1.5 + 4 * (X.nnz / X.shape[0]) * (Y.nnz / Y.shape[0]) / X.shape[1])

    @cached_property
    def arrays(self) -> CompressedArrays:
        return as_compressed_arrays(self.X)

    def _get_norms(self, X: Any, padding: int = 0) -> Array:
        if not self.spec.is_angular:
            return as_readonly_array(_compute_norms(X, self.spec.is_l1, padding))
        # 1 for zero rows too, which puts them at distance 1.
        return as_readonly_array(np.append(np.ones(X.shape[0]), np.full(padding, np.inf)))

    def _convert_to_csc(self, Y: Any) -> CompressedArrays:
        """A few rows keep their zeros, as loops of one length run faster."""
        n_rows, n_features = Y.shape
        if n_rows > _MAX_DENSIFIED_ROWS or not n_features <= 16 * Y.nnz <= self.X.nnz:
            return as_compressed_arrays(Y.tocsc())
        rows = np.tile(np.arange(n_rows, dtype=self.arrays.indices.dtype), n_features)
        starts = np.arange(n_features + 1, dtype=np.int64) * n_rows
        return CompressedArrays(
            as_readonly_array(starts),
            as_readonly_array(rows),
            as_readonly_array(Y.toarray().T.ravel()),
        )

    def make_block_function(self, columns: Index) -> Callable[..., Array]:
        """The function also accepts the array to write to."""
        Y = self.Y if columns is ALL_ROWS else self.Y[columns]
        tile, is_l1 = self.spec.sparse_tile, self.spec.is_l1
        X, norms = self.arrays, self._get_norms(self.X)
        y_norms = self._get_norms(Y, ROW_BYTES // 8)
        targets = as_compressed_arrays(Y), y_norms, self._convert_to_csc(Y)
        indices = np.arange(self.shape[0])

        def compute_block(rows: Index, out: Array | None = None) -> Array:
            row_indices = as_readonly_array(indices[rows])
            out = np.empty((len(row_indices), Y.shape[0])) if out is None else out
            fill_sparse_distances(tile, is_l1, X, norms, row_indices, *targets, out)
            return out

        return compute_block


def _drop_empty_columns(arrays: Arrays) -> Arrays:
    """So that hashed features cost no index as long as their range."""
    all_indices = np.concatenate([array.indices for array in arrays])
    columns, indices = np.unique(all_indices, return_inverse=True)
    return [
        _create_csr((array.data, part, array.indptr), (array.shape[0], max(len(columns), 1)))
        for array, part in zip(arrays, np.split(indices, [arrays[0].nnz]), strict=False)
    ]


def create_sparse_distances(request: DistanceRequest) -> PairwiseDistances:
    spec, dtype = request.spec, request.dtype
    arrays = [
        as_floats(array if is_sparse(array) else _create_csr(array, dtype=FLOAT64), FLOAT64)
        for array in request.arrays
    ]
    magnitudes = compute_magnitude_range(arrays, request.n_jobs)
    if arrays[0].shape[1] > 8 * sum(array.nnz for array in arrays):
        arrays = _drop_empty_columns(arrays)
    if spec.norm_order is None:
        arrays = [normalize_sparse_rows(array, request.n_jobs) for array in arrays]
        X, is_square = arrays[0], len(arrays) == 1
        zero_rows = _compute_norms(X, is_l1=False) == 0 if is_square else None
        return SparseDistances(
            X, arrays[-1], dtype=dtype, spec=spec, zero_diagonal=is_square, zero_rows=zero_rows
        )
    exponent = magnitudes.select_exponent(LINEAR_EXPONENTS if spec.is_l1 else SQUARE_EXPONENTS)
    if exponent:
        arrays = [_replace_data(array, np.ldexp(array.data, -exponent)) for array in arrays]
    distances = SparseDistances(
        arrays[0], arrays[-1], dtype=dtype, spec=spec, exponent=(exponent or 0) * spec.degree
    )
    if exponent is not None:
        return distances
    return WideRangeDistances.wrap(distances, arrays, DifferenceNorm(spec.norm_order, spec.degree))
