"""The reduction to each row's nearest column."""

import numpy as np

from .._execution.threads import run_ranges
from .._typing import Array
from ..kernels.distances import metrics
from ..kernels.distances.nearest import find_nearest
from .base import ALL_ROWS, PairwiseDistances
from .cuda import CudaDistances
from .cuda_reductions import find_cuda_argmin
from .dense import DenseDistances
from .dispatch import Reduction
from .matrix import compute_matrix
from .streamed import StreamedDistances
from .wide_range import WideRangeDistances


def find_row_minima(block: Array) -> tuple[Array, Array]:
    """The index and value of each row's first minimum, which is NaN only if all entries are."""
    rows, indices = np.arange(len(block)), block.argmin(axis=1)
    for row in np.isnan(block[rows, indices]).nonzero()[0]:
        indices[row] = (block[row] == np.fmin.reduce(block[row])).argmax()
    return indices, block[rows, indices]


def _find_argmin_of_rows(
    distances: PairwiseDistances, rows: Array, n_jobs: int | None
) -> tuple[Array, Array]:
    indices, minima = np.empty(len(rows), np.intp), np.empty(len(rows))
    compute_block = distances.make_block_function(ALL_ROWS)

    def fill_rows(start: int, stop: int) -> None:
        indices[start:stop], minima[start:stop] = find_row_minima(compute_block(rows[start:stop]))

    distances.run_row_blocks(fill_rows, len(rows), distances.shape[1], n_jobs, "Nearest rows")
    return indices, distances.unscale(minima)


@Reduction
def find_argmin(distances: PairwiseDistances, n_jobs: int | None) -> tuple[Array, Array]:
    """Each row's first nearest column, and the true distance to it as float64."""
    return _find_argmin_of_rows(distances, np.arange(distances.shape[0]), n_jobs)


@find_argmin.register(WideRangeDistances)
def _find_wide_range_argmin(
    distances: WideRangeDistances, n_jobs: int | None
) -> tuple[Array, Array]:
    indices, minima = find_argmin.generic(distances.rescale(0, np.inf), n_jobs)
    # Distances that overflow or underflow still have an order.
    is_out_of_range = np.isinf(minima) | (minima == 0)
    for rescaled, rows in distances.find_rescalings(np.where(is_out_of_range, minima, 1)):
        indices[rows] = _find_argmin_of_rows(rescaled, rows, n_jobs)[0]
    return indices, minima


@find_argmin.register(StreamedDistances)
def _find_streamed_argmin(distances: StreamedDistances, n_jobs: int | None) -> tuple[Array, Array]:
    def search_block(block: PairwiseDistances, rows: slice, columns: slice) -> tuple[Array, Array]:
        indices, minima = find_argmin(block, 1)
        return indices + columns.start, minima

    n_rows, n_columns = distances.shape
    indices, minima = zip(*distances.map_blocks(search_block, 0, n_rows, n_jobs), strict=True)
    if n_rows > n_columns:
        return np.concatenate(indices), np.concatenate(minima)
    block_indices, row_minima = find_row_minima(np.transpose(minima))
    return np.array(indices)[block_indices, np.arange(n_rows)], row_minima


find_argmin.register(CudaDistances)(find_cuda_argmin)


def _select_ranking_tiles(distances: DenseDistances) -> tuple[metrics.Metric, metrics.Metric]:
    """A tile without NaN that ranks as ``distances`` does, and one to finish its minima."""
    tile, spec, squared = distances.metric, distances.spec, metrics.SquaredEuclidean()
    if spec.is_euclidean:
        if distances.is_expanded:
            return metrics.DotProductExpansion(squared), spec.tile
        return squared, spec.tile
    if spec.allows_nan:
        return tile._replace(undefined=np.inf), squared
    return (tile if spec.defined_tile is None else spec.defined_tile), squared


@find_argmin.register(DenseDistances)
def _find_dense_argmin(distances: DenseDistances, n_jobs: int | None) -> tuple[Array, Array]:
    X, Y, spec = distances.X, distances.Y, distances.spec
    if len(X) < distances.lanes:  # The fused kernel would leave lanes idle.
        if spec.defined_tile is None and not (
            distances.exponent or distances.zero_diagonal or distances.dtype != X.dtype
        ):
            unscaled = distances
        else:
            tile = distances.metric if spec.defined_tile is None else spec.defined_tile
            unscaled = DenseDistances(tile, X, Y, dtype=X.dtype, spec=spec)
        indices, minima = find_row_minima(compute_matrix(unscaled, 0, len(X), n_jobs))
        return indices, distances.unscale(minima.astype(np.float64, copy=False))
    ranking_tile, finishing_tile = _select_ranking_tiles(distances)
    indices, minima = np.empty(len(X), np.intp), np.empty(len(X))

    def fill_rows(start: int, stop: int) -> None:
        find_nearest(ranking_tile, finishing_tile, X, Y, indices, minima, start, stop)

    cost = (len(Y) + 8) * distances.pair_cost
    run_ranges(
        fill_rows, len(X), cost, n_jobs, multiple=distances.lanes, description="Nearest rows"
    )
    if spec.allows_nan:
        minima[np.isinf(minima)] = np.nan
    return indices, distances.unscale(minima)
