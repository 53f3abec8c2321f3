"""The matrices of second moments that `moment_bounds` defines, and their factors.

A matrix is padded with zeros to a multiple of ROWS rows and to whole panels of columns.
``block`` is scratch space: enough panels of GRAM_BLOCK_ROWS features for those columns.
"""

import math

import numpy as np

from .._compiler.decorators import inline, kernel
from .._typing import Array
from ..simd.memory import (
    broadcast_samples,
    load,
    load_clipped,
    load_like,
    load_panel,
    store,
    zero_square,
    zeros,
)
from ..simd.panels import get_lane_count
from ..simd.tile import ROWS, sum_lanes, transpose

GRAM_BLOCK_ROWS = 128


@inline
def _add_gram_matrix(block: Array, row_count: int, out: Array) -> None:
    """Add the upper triangle of B.T @ B, where ``block[p, i]`` is part p of B's row i."""
    lanes = get_lane_count(block)
    for left in range(0, out.shape[1], lanes):
        y = load_panel(block, left)
        for top in range(0, min(left + lanes, len(out)), ROWS):
            x, products = broadcast_samples(block, top, ROWS), zeros(block, ROWS)
            for i in range(row_count):
                products += x[i] * y[i]
            store(out, (top, left), load_like(out, (top, left), products) + products)


@kernel
def add_second_moments(
    X: Array, rows: Array, scales: Array, center: Array, radius: float, block: Array, out: Array
) -> None:
    """Add to the upper triangle of ``out`` the outer products of ``scales * (y, g)``.

    Here y is each of ``X[rows]`` less ``center``, and g is (|y|**2 - radius**2) / (2 radius).
    """
    n_features, lanes = X.shape[1], get_lane_count(X)
    last_panel, last_lane = divmod(n_features, lanes)
    for start in range(0, len(rows), GRAM_BLOCK_ROWS):
        row_count = min(GRAM_BLOCK_ROWS, len(rows) - start)
        for i in range(row_count):
            row, scale, squares = rows[start + i], scales[start + i], zeros(X, 1)
            for f in range(0, out.shape[1], lanes):
                y = load_clipped(X, (row, f), squares) - load_clipped(center, f, squares)
                store(block, (f // lanes, i, 0), y * scale)
                squares += y * y
            block[last_panel, i, last_lane] = (sum_lanes(squares) / radius - radius) * scale / 2
        _add_gram_matrix(block, row_count, out)


@inline
def _mirror_upper_triangle(matrix: Array) -> None:
    for top in range(0, len(matrix), ROWS):
        for left in range(top + ROWS, len(matrix), ROWS):
            square = load_like(matrix, (top, left), zero_square(matrix))
            store(matrix, (left, top), transpose(square))


@inline
def _compute_frobenius_norm(matrix: Array) -> float:
    total = 0.0
    for i in range(len(matrix)):
        squares = zeros(matrix, 1)
        for j in range(0, matrix.shape[1], get_lane_count(matrix)):
            squares += load(matrix, (i, j)) * load(matrix, (i, j))
        total += sum_lanes(squares)
    return math.sqrt(total)


@inline
def _add_scaled_gram_matrix(matrix: Array, scale: float, block: Array, out: Array) -> None:
    lanes = get_lane_count(matrix)
    for start in range(0, len(matrix), GRAM_BLOCK_ROWS):
        row_count = min(GRAM_BLOCK_ROWS, len(matrix) - start)
        for i in range(row_count):
            for j in range(0, matrix.shape[1], lanes):
                store(block, (j // lanes, i, 0), load(matrix, (start + i, j)) * scale)
        _add_gram_matrix(block, row_count, out)


@kernel
def square_matrix(matrix: Array, block: Array, out: Array) -> tuple[float, float]:
    """Complete a symmetric matrix from its upper triangle, and square it at unit norm.

    Returns the Frobenius norms of ``matrix`` and of ``out``. Both are padded with zeros.
    """
    _mirror_upper_triangle(matrix)
    norm = _compute_frobenius_norm(matrix)
    out.fill(0)
    if norm > 0:
        _add_scaled_gram_matrix(matrix, 1 / norm, block, out)
        _mirror_upper_triangle(out)
    return norm, _compute_frobenius_norm(out)


@kernel
def factor_low_rank(matrix: Array, block: Array, factor: Array, residual: Array) -> None:
    """Fill the rows of ``factor`` by pivoted Cholesky steps on a symmetric matrix.

    ``residual`` gets the upper triangle of ``factor.T @ factor - matrix``.
    """
    lanes, diagonal = get_lane_count(matrix), np.empty(len(matrix))
    for i in range(len(matrix)):
        diagonal[i] = matrix[i, i]
    for step in range(len(factor)):
        pivot = 0
        for i in range(len(matrix)):
            if diagonal[i] > diagonal[pivot]:
                pivot = i
        scale = 1 / math.sqrt(diagonal[pivot]) if diagonal[pivot] > 0 else 0.0
        for j in range(0, matrix.shape[1], lanes):
            values = load(matrix, (pivot, j))
            for earlier in range(step):
                values -= load(factor, (earlier, j)) * factor[earlier, pivot]
            store(factor, (step, j), values * scale)
        for i in range(len(matrix)):
            diagonal[i] -= factor[step, i] * factor[step, i]
    for i in range(len(matrix)):
        for j in range(0, matrix.shape[1], lanes):
            store(residual, (i, j), 0 - load(matrix, (i, j)))
    _add_scaled_gram_matrix(factor, np.float64(1), block, residual)
