"""Distances that are read from the caller's matrix."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from .._typing import Array
from .._validation.arrays import as_readonly_array, check_finite, get_float_dtype, is_sparse
from .._validation.precomputed import (
    MISSING_DISTANCES_MESSAGE,
    check_matrix_structure,
    check_non_negative_distances,
)
from .base import BlockFunction, Index, PairwiseDistances

# Two rows of a matrix belong to identical samples if their random projections agree this closely.
_PROJECTION_TOLERANCE = 1e-5


@dataclass(frozen=True, eq=False, repr=False)
class PrecomputedDistances(PairwiseDistances):
    """The rows and columns ``included_indices`` (None for all) of a matrix, read by row block."""

    matrix: Any
    included_indices: Array | None
    tolerance: float = 0
    should_validate: bool = True
    dtype: np.dtype[Any] = field(init=False)

    pair_cost = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", get_float_dtype(self.matrix))

    @property
    def shape(self) -> tuple[int, int]:
        indices = self.included_indices
        return self.matrix.shape if indices is None else (len(indices), len(indices))

    def _read_rows(self, rows: Index) -> Array:
        return np.asarray(self.matrix[rows])

    def make_block_function(self, columns: Index) -> BlockFunction:
        indices = self.included_indices
        selected = columns if indices is None else indices[columns]

        def read_block(rows: Index) -> Array:
            block = self._read_rows(rows if indices is None else indices[rows])
            block = block[:, selected] if isinstance(selected, slice) else block.take(selected, 1)
            return as_readonly_array(block, self.dtype)

        return read_block

    def check_block(self, block: Array, minimum: float, total: float) -> None:
        if self.should_validate:
            if not total < np.inf:
                check_finite(block)
            check_non_negative_distances(minimum, self.tolerance)


class SparsePrecomputedDistances(PrecomputedDistances):
    """A sparse matrix, in which only identical samples may lack an entry."""

    pair_cost = 8.0

    @cached_property
    def _projections(self) -> Array:
        return np.asarray(self.matrix @ np.random.default_rng(0).random(self.matrix.shape[1]))

    def _read_rows(self, rows: Index) -> Array:
        block, projections = self.matrix[rows], self._projections
        is_absent = np.ones(block.shape, np.bool_)
        entry_rows = np.repeat(np.arange(block.shape[0]), np.diff(block.indptr))
        is_absent[entry_rows, block.indices] = False
        i, j = is_absent.nonzero()
        if not np.allclose(projections[rows][i], projections[j], _PROJECTION_TOLERANCE, atol=0):
            raise ValueError(MISSING_DISTANCES_MESSAGE)
        return np.asarray(block.toarray())


def create_precomputed_distances(
    matrix: Any, included_indices: Array | None
) -> PrecomputedDistances:
    tolerance = check_matrix_structure(matrix)
    if not is_sparse(matrix):
        return PrecomputedDistances(matrix, included_indices, tolerance)
    check_finite(matrix)
    return SparsePrecomputedDistances(matrix, included_indices, tolerance)
