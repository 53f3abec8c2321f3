"""Packing samples into the feature-major panels that tiles read."""

import math
from typing import Any

import numpy as np

from .._compiler.arithmetic import ceil_div
from .._compiler.decorators import inline, kernel
from .._typing import Array
from .memory import allocate_scratch, load_like, store, zero_square
from .tile import ROW_BYTES, ROWS, define_tile_intrinsic, lower_constant, sum_rows, transpose


def allocate_aligned(shape: tuple[int, ...], dtype: np.dtype[np.generic]) -> Array:
    """An array that starts on a cache line, so that no vector load straddles two."""
    memory = np.empty(math.prod(shape) * dtype.itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % 64)


def allocate_empty_panels(n_samples: int, n_features: int, dtype: np.dtype[np.generic]) -> Array:
    lanes = ROW_BYTES // dtype.itemsize
    return allocate_aligned((ceil_div(n_samples, lanes), n_features, lanes), dtype)


@define_tile_intrinsic
def get_lane_count(_: Any, like: Any) -> Any:
    """The samples in one panel of an array's or tile's dtype, as a compile-time constant."""
    return lower_constant(ROW_BYTES * 8 // like.dtype.bitwidth, like)


@kernel
def allocate_empty_panels_like(X: Array, n_samples: int, n_features: int) -> Array:
    """`allocate_empty_panels` for compiled callers, in the dtype of X."""
    lanes = get_lane_count(X)
    shape = (ceil_div(n_samples, lanes), n_features, lanes)
    size = shape[0] * n_features * lanes
    memory = np.empty(size + 64 // X.itemsize, X.dtype)
    first = -np.intp(memory.ctypes.data) % 64 // X.itemsize
    return memory[first : first + size].reshape(shape)


@inline
def pack_panel(X: Array, first: int, panels: Array, panel: int) -> None:
    """Fill one panel with the rows from ``X[first]`` on; past the end the last repeats."""
    lanes = get_lane_count(panels)
    vectorized_length = X.shape[1] - X.shape[1] % ROWS
    if first + lanes > len(X):
        vectorized_length = 0
    for lane in range(0, lanes, ROWS):
        for f in range(0, vectorized_length, ROWS):
            square = load_like(X, (first + lane, f), zero_square(X))
            store(panels, (panel, f, lane), transpose(square))
    for f in range(vectorized_length, X.shape[1]):
        for lane in range(lanes):
            row = np.uintp(min(first + lane, len(X) - 1))
            panels[np.uintp(panel), np.uintp(f), np.uintp(lane)] = X[row, np.uintp(f)]


@kernel
def pack_panels(X: Array, panels: Array, start: int, stop: int) -> None:
    """Fill ``panels[start:stop]`` from the rows of X."""
    for panel in range(start, stop):
        pack_panel(X, panel * get_lane_count(panels), panels, panel)


@inline
def pack_selected_panel(X: Array, rows: Array, first: int, panels: Array, panel: int) -> None:
    """As `pack_panel`, from ``X[rows]``."""
    vectorized_length = X.shape[1] - X.shape[1] % ROWS
    square = allocate_scratch(X, ROWS, ROWS)
    like = zero_square(X)
    for f in range(0, vectorized_length, ROWS):
        for lane in range(0, get_lane_count(panels), ROWS):
            for r in range(ROWS):
                row_index = rows[np.uintp(min(first + lane + r, len(rows) - 1))]
                store(square, (r, 0), load_like(X, (row_index, f), sum_rows(like)))
            store(panels, (panel, f, lane), transpose(load_like(square, (0, 0), like)))
    for lane in range(get_lane_count(panels)):
        row = np.uintp(rows[min(first + lane, len(rows) - 1)])
        for f in range(vectorized_length, X.shape[1]):
            panels[np.uintp(panel), np.uintp(f), np.uintp(lane)] = X[row, np.uintp(f)]


@kernel
def pack_rows(X: Array, rows: Array, panels: Array, start: int, stop: int) -> None:
    """Fill ``panels[start:stop]`` from ``X[rows]``."""
    for panel in range(start, stop):
        pack_selected_panel(X, rows, panel * get_lane_count(panels), panels, panel)
