"""Rows scaled to unit length, on which cosine and correlation are squared distances."""

import math

import numpy as np

from .._compiler.decorators import inline, kernel
from .._typing import Array
from ..simd.memory import load_clipped, load_like, store, store_clipped, zeros
from ..simd.tile import Tile, astype, lane_count, sum_lanes

_MIN_SQUARE, _MAX_SQUARE = 1e-200, 1e200
_MIN_VECTORIZED_FEATURES = 16


@inline
def _sum_moments(X: Array, i: int, like: Tile) -> tuple[float, float]:
    """The float64 sum of ``X[i]`` and of its squares, in vectors shaped as ``like``."""
    if X.shape[1] < _MIN_VECTORIZED_FEATURES:
        total = square = 0.0
        for f in range(X.shape[1]):
            value = np.float64(X[i, f])
            total += value
            square += value * value
        return total, square
    lanes = lane_count(like)
    vectorized_length = X.shape[1] - X.shape[1] % lanes
    totals = astype(load_clipped(X, (i, vectorized_length), like), np.float64)
    squares = totals * totals
    for f in range(0, vectorized_length, lanes):
        values = astype(load_like(X, (i, f), like), np.float64)
        totals += values
        squares += values * values
    return sum_lanes(totals), sum_lanes(squares)


@inline
def _scale_row(X: Array, i: int, factor: float, like: Tile, out: Array, out_index: int) -> None:
    if X.shape[1] < _MIN_VECTORIZED_FEATURES:
        for f in range(X.shape[1]):
            out[out_index, f] = X[i, f] * factor
        return
    lanes = lane_count(like)
    vectorized_length = X.shape[1] - X.shape[1] % lanes
    for f in range(0, vectorized_length, lanes):
        store(out, (out_index, f), astype(load_like(X, (i, f), like), np.float64) * factor)
    if vectorized_length < X.shape[1]:
        tail = astype(load_clipped(X, (i, vectorized_length), like), np.float64)
        store_clipped(out, (out_index, vectorized_length), tail * factor)


@inline
def _copy_in_range(X: Array, i: int, should_center: bool, like: Tile, row: Array) -> float:
    """Write a multiple of ``X[i]``, centered if requested, to ``row[0]``; return its square."""
    n_features = X.shape[1]
    # Subtracting one of its values keeps the digits of a row that is far from zero.
    origin = np.float64(X[i, 0]) if should_center else 0.0
    for f in range(n_features):
        row[0, f] = X[i, f] - origin
    total, square = _sum_moments(row, 0, like)
    if not _MIN_SQUARE < square < _MAX_SQUARE:
        if square > 1:  # Halves have a finite difference.
            for f in range(n_features):
                row[0, f] = X[i, f] * 0.5 - origin * 0.5
        largest = 0.0
        for f in range(n_features):
            largest = max(largest, abs(row[0, f]))
        if largest > 0:
            for f in range(n_features):
                row[0, f] /= largest
        total, square = _sum_moments(row, 0, like)
    if should_center:
        mean = total / n_features
        for f in range(n_features):
            row[0, f] -= mean
        square = _sum_moments(row, 0, like)[1]
    return square


@kernel
def fill_unit_rows(X: Array, should_center: bool, out: Array, is_zero: Array) -> bool:
    """Write the rows at unit length to ``out``, and return whether X is finite.

    ``should_center`` subtracts each row's mean first. ``is_zero`` marks rows of length zero.
    """
    row = np.empty((1, X.shape[1]))
    like = zeros(row, 1)
    for i in range(len(X)):
        if not should_center:
            square = _sum_moments(X, i, like)[1]
            if _MIN_SQUARE < square < _MAX_SQUARE:
                is_zero[i] = False
                _scale_row(X, i, 1 / math.sqrt(square), like, out, i)
                continue
        square = _copy_in_range(X, i, should_center, like, row)
        if math.isnan(square):
            return False
        is_zero[i] = square == 0
        _scale_row(row, 0, 1 / math.sqrt(square) if square > 0 else 0.0, like, out, i)
    return True
