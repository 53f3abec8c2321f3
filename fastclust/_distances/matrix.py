"""The reduction that stores every distance."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._execution.limits import require_memory
from .._execution.threads import BLOCK_COST, THREAD_COST, choose_block_size, run_blocks
from .._typing import Array
from ..kernels.distances.dense import fill_distances
from .base import ALL_ROWS, PairwiseDistances
from .cuda import CudaDistances
from .cuda_reductions import compute_device_matrix, fill_host_matrix
from .dense import DenseDistances
from .dispatch import Reduction
from .sparse import SparseDistances
from .streamed import StreamedDistances
from .wide_range import WideRangeDistances

_MIN_MIRROR_BYTES = 384  # Shorter rows are quicker to recompute than to transpose.
_MIN_BLOCK_ROWS = 128  # Enough to amortize the packing of a block's columns.


def allocate_matrix(distances: PairwiseDistances | StreamedDistances, n_rows: int) -> Array:
    n_columns = distances.shape[1]
    require_memory(
        n_rows * n_columns * distances.dtype.itemsize,
        f"A {n_rows:,} by {n_columns:,} distance matrix",
    )
    return np.empty((n_rows, n_columns), distances.dtype)


def _write_row_blocks(
    distances: PairwiseDistances,
    write_block: Callable[[slice, Array], Any],
    start: int,
    stop: int,
    n_jobs: int | None,
    out: Array | None,
) -> Array:
    matrix = allocate_matrix(distances, stop - start) if out is None else out

    def fill_rows(top: int, bottom: int) -> None:
        write_block(slice(start + top, start + bottom), matrix[top:bottom])

    distances.run_row_blocks(fill_rows, stop - start, distances.shape[1], n_jobs, "Distances")
    if distances.zero_diagonal:
        np.fill_diagonal(matrix[:, start:], 0)
    return matrix


@Reduction
def compute_matrix(
    distances: PairwiseDistances,
    start: int,
    stop: int,
    n_jobs: int | None,
    out: Array | None = None,
) -> Array:
    """The true distances from rows ``start:stop``."""
    compute_block = distances.make_block_function(ALL_ROWS)

    def write_block(rows: slice, block: Array) -> None:
        np.copyto(block, distances.unscale(compute_block(rows)))

    return _write_row_blocks(distances, write_block, start, stop, n_jobs, out)


@compute_matrix.register(WideRangeDistances)
def _compute_wide_range_matrix(
    distances: WideRangeDistances,
    start: int,
    stop: int,
    n_jobs: int | None,
    out: Array | None = None,
) -> Array:
    return compute_matrix.generic(distances.rescale(0, np.inf), start, stop, n_jobs, out)


# Scaled distances may not fit a float32 matrix.
@compute_matrix.register(SparseDistances, when=lambda distances, *_, **__: not distances.exponent)
def _compute_sparse_matrix(
    distances: SparseDistances, start: int, stop: int, n_jobs: int | None, out: Array | None = None
) -> Array:
    write_block = distances.make_block_function(ALL_ROWS)
    return _write_row_blocks(distances, write_block, start, stop, n_jobs, out)


@compute_matrix.register(StreamedDistances)
def _compute_streamed_matrix(
    distances: StreamedDistances,
    start: int,
    stop: int,
    n_jobs: int | None,
    out: Array | None = None,
) -> Array:
    matrix = allocate_matrix(distances, stop - start) if out is None else out

    def fill_block(block: PairwiseDistances, rows: slice, columns: slice) -> None:
        if block.shape[1] == distances.shape[1]:
            compute_matrix(block, 0, block.shape[0], 1, matrix[rows])
        else:
            matrix[rows, columns] = compute_matrix(block, 0, block.shape[0], 1)

    distances.map_blocks(fill_block, start, stop, n_jobs)
    return matrix


@compute_matrix.register(CudaDistances)
def _compute_cuda_matrix(
    distances: CudaDistances, start: int, stop: int, n_jobs: int | None, out: Array | None = None
) -> Any:
    if out is None and not isinstance(distances.X, np.ndarray):
        return compute_device_matrix(distances, start, stop)
    out = allocate_matrix(distances, stop - start) if out is None else out
    return fill_host_matrix(distances, start, out)


def _split_into_blocks(
    n_rows: int, n_columns: int, cost: float, lanes: int, is_mirrored: bool
) -> list[tuple[int, int, int, int]]:
    """The bounds of the tasks; only those on or above the diagonal if ``is_mirrored``."""
    height = max(choose_block_size(n_rows, n_columns * cost, lanes), _MIN_BLOCK_ROWS)
    width = n_columns
    if n_rows < 8 * height or height * width * cost > 2 * BLOCK_COST:
        width = choose_block_size(n_columns, (min(height, n_rows) + 8) * cost, lanes)
    return [
        (top, min(top + height, n_rows), left, min(left + width, n_columns))
        for top in range(0, n_rows, height)
        for left in range(top if is_mirrored else 0, n_columns, width)
    ]


@compute_matrix.register(DenseDistances)
def _compute_dense_matrix(
    distances: DenseDistances, start: int, stop: int, n_jobs: int | None, out: Array | None = None
) -> Array:
    out = allocate_matrix(distances, stop - start) if out is None else out
    X, Y, lanes = distances.X[start:stop], distances.Y, distances.lanes
    is_mirrored = distances.X is Y and len(X) == len(Y) and X[0].nbytes >= _MIN_MIRROR_BYTES
    # A few columns would leave most lanes idle, so X and Y exchange roles.
    is_swapped, target = 2 * len(Y) <= lanes < len(X), out
    if is_swapped:
        X, Y = Y, X
        if len(X) == 1:  # One column has the memory layout of one row.
            is_swapped, target = False, out.T
    cost = distances.pair_cost + out.itemsize / 8
    tile, flags = distances.metric, (not is_swapped, is_swapped or is_mirrored)
    if len(X) * len(Y) * cost < THREAD_COST and n_jobs is None:
        fill_distances(tile, X, Y, target, (0, len(X), 0, len(Y)), *flags)
    else:
        bounds = _split_into_blocks(len(X), len(Y), cost, lanes, is_mirrored)

        def fill_block(index: int) -> None:
            fill_distances(tile, X, Y, target, bounds[index], *flags)

        run_blocks(fill_block, len(bounds), n_jobs, description="Distances")
    if distances.zero_diagonal:
        np.fill_diagonal(out[:, start:], 0)
    return distances.unscale(out)
