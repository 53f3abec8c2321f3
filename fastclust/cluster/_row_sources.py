"""Row sources for the linkage kernels, from any `PairwiseDistances` or distance matrix."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._distances import DenseDistances, PairwiseDistances
from .._distances.dot_products import enable_dot_product_expansion
from .._execution.steps import Steps
from .._execution.threads import get_thread_count, reuse_thread_pool, run_blocks
from .._typing import Array
from .._validation.arrays import as_readonly_array, get_float_dtype
from ..kernels.distances import metrics
from ..kernels.distances.panel_rows import (
    STOP_FLAG,
    PanelRows,
    count_parts,
    create_panel_rows,
    serve_rows,
)
from ..kernels.distances.rows import (
    NO_REQUEST,
    DeferredRows,
    RowSource,
    TriangleRows,
    UnfusedEuclidean,
    copy_to_triangle,
)

type SourceFactory = Callable[[Array], RowSource]

_MIN_BLOCK_ROWS = 128  # Each block packs its columns, a cost that this many rows amortize.
_BLOCK_COLUMNS = 2048


def apply_scipy_rounding(distances: PairwiseDistances) -> PairwiseDistances:
    """Return ``distances`` without saturation, and with SciPy's rounding if they are Euclidean."""
    if isinstance(distances, DenseDistances) and isinstance(distances.metric, metrics.Euclidean):
        return replace(distances, metric=UnfusedEuclidean())
    return distances.remove_saturation(0)


def read_triangle(values: Array, offsets: Array) -> SourceFactory:
    return lambda indices: TriangleRows(
        values, as_readonly_array(offsets[indices]), as_readonly_array(indices)
    )


def read_square_matrix(matrix: Array) -> SourceFactory:
    """Read only the part above the diagonal, as scikit-learn does."""
    values = as_readonly_array(matrix, get_float_dtype(matrix)).reshape(-1)
    return read_triangle(values, np.arange(len(matrix)) * len(matrix))


def compute_condensed_matrix(distances: PairwiseDistances, n_jobs: int | None) -> SourceFactory:
    """Compute each pair's distance once, in parallel blocks."""
    distances, sample_count = enable_dot_product_expansion(distances, n_jobs), distances.shape[0]
    rows = np.arange(sample_count)
    offsets = rows * (2 * sample_count - rows - 3) // 2 - 1
    values = np.empty(sample_count * (sample_count - 1) // 2)
    corners = [
        (top, left)
        for top in range(0, sample_count, _MIN_BLOCK_ROWS)
        for left in range(top, sample_count, _BLOCK_COLUMNS)
    ]

    def fill_block(block_index: int) -> None:
        top, left = corners[block_index]
        right = min(left + _BLOCK_COLUMNS, sample_count)
        block = distances.make_block_function(slice(left, right))(slice(top, top + _MIN_BLOCK_ROWS))
        copy_to_triangle(as_readonly_array(block), top, left, offsets, values)

    run_blocks(
        fill_block, len(corners), n_jobs if distances.is_thread_safe else 1, description="Distances"
    )
    return read_triangle(as_readonly_array(values), offsets)


class RowServer:
    """Runs a linkage driver, and serves the requests of its latest row source."""

    def __init__(self, n_jobs: int | None) -> None:
        self.thread_count = get_thread_count(n_jobs)
        self.panel_rows: PanelRows | None = None
        self._request = np.full(1, NO_REQUEST)
        self._fill_row: Callable[[int], object]

    def create_source(self, distances: PairwiseDistances, indices: Array) -> RowSource:
        """Return a source that computes rows on demand, in O(n) memory."""
        if isinstance(distances, DenseDistances):
            self.panel_rows = create_panel_rows(
                distances.metric, distances.X, indices, self.thread_count
            )
            return self.panel_rows
        compute_block, row = distances.make_block_function(indices), np.empty(len(indices))
        self._fill_row = lambda slot: np.copyto(row, compute_block(indices[slot : slot + 1])[0])
        return DeferredRows(self._request, row)

    def _run_step(self, steps: Steps[object]) -> None:
        rows = self.panel_rows
        if rows is None or count_parts(rows) == 1:
            return next(steps)

        def run_part(part: int) -> None:
            try:
                serve_rows(rows, part) if part else next(steps)
            finally:
                rows.signals[STOP_FLAG] = 1

        rows.signals[STOP_FLAG] = 0
        run_blocks(run_part, count_parts(rows), self.thread_count)

    def run_steps[T](self, steps: Steps[T]) -> T:
        with reuse_thread_pool(self.thread_count):
            try:
                while True:
                    self._run_step(steps)
                    if self._request[0] != NO_REQUEST:
                        self._fill_row(int(self._request[0]))
            except StopIteration as stop:
                return stop.value  # type: ignore[no-any-return]
