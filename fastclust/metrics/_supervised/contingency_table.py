"""The contingency table that every label score is computed from."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from ..._execution.chunked import Chunk
from ..._execution.threads import BLOCK_COST, THREAD_COST, choose_block_size, run_blocks
from ..._typing import Array
from ..._validation.arrays import (
    as_matrix,
    as_readonly_array,
    as_weights,
    check_lengths,
    find_finite_max_abs,
    is_dask,
    is_sparse,
)
from ..._validation.chunked import as_dask_array, split_into_chunks
from ..._validation.label_formats import LabelEncoding, as_label_column, as_label_encoding
from ..._validation.labels import find_noise_categories
from ..._warnings import warn_caller
from ...kernels._compiler.arithmetic import ceil_div
from ...kernels.scores.checks import are_integers
from ...kernels.scores.contingency import (
    Cells,
    compute_margins,
    count_ordered_pairs,
    count_pairs,
    count_sparse_cells,
    extract_dense_cells,
)
from ...kernels.scores.information import compute_entropy, compute_mutual_information
from .exact_table import ExactTable

_MAX_INT64_TOTAL = 3e9  # Its square fits.
_MEMMAP_CHUNK_SIZE = 1 << 20
_ROW_COST = 2  # Nanoseconds to count a row in a dense table.
_MAX_SPARSE_BLOCK_SIZE = 1 << 23
# The float64 kernels have an absolute error of about 1e-16, which is large for lower entropies.
_MIN_FLOAT_ENTROPY = 1e-4
# Larger totals are rescaled by 2**-_RESCALING_BITS, so that sums of counts stay finite.
_MAX_TOTAL = 1e300
_RESCALING_BITS = 128

type PairCount = int | Fraction
type Information = tuple[float | Fraction, float | Fraction, float | Fraction]


class ContingencyTable:
    """Non-zero cells and their margins. Some rows and columns may be empty.

    A weighted table also has the samples' ``weights``, and ``read_samples``, which returns the
    row, column and weight of each sample that is counted. If ``is_rescaled``, the cells are
    only proportional to the counts, whose total would overflow.
    """

    def __init__(
        self,
        cells: Cells,
        height: int,
        width: int,
        n_jobs: int | None = None,
        *,
        weights: Array | None = None,
        read_samples: Callable[[], Cells] | None = None,
        has_noise: bool = False,
    ) -> None:
        self.cells, self.n_jobs = cells, n_jobs
        self._weights, self._read_samples, self._has_noise = weights, read_samples, has_noise
        self.row_sums, self.column_sums, self.total = compute_margins(cells, height, width)
        self.is_rescaled = self.total > _MAX_TOTAL
        if self.is_rescaled:
            exact = self.exact_samples
            indices, counts = zip(*sorted(exact.cells.items()), strict=True)
            scaled = [max(c / (exact.scale << _RESCALING_BITS), math.ulp(0)) for c in counts]
            rows, columns = np.array(indices, np.intp).T.copy()
            self.cells = rows, columns, np.array(scaled)
            height, width = int(rows.max()) + 1, int(columns.max()) + 1
            self.row_sums, self.column_sums, self.total = compute_margins(self.cells, height, width)
        self.n_rows = int(np.count_nonzero(self.row_sums))
        self.n_columns = int(np.count_nonzero(self.column_sums))
        self._information: Information | None = None

    @cached_property
    def exact_samples(self) -> ExactTable:
        """The table with no rounding, at the cost of a Python loop over the samples."""
        return ExactTable.from_entries(self._read_samples() if self._read_samples else self.cells)

    @cached_property
    def exact_cells(self) -> ExactTable:
        """The table with no rounding after the sum within each cell."""
        return self.exact_samples if self.is_rescaled else ExactTable.from_entries(self.cells)

    @cached_property
    def has_integer_weights(self) -> bool:
        return self._weights is None or are_integers(self._weights)

    def _read_counted_weights(self) -> Array:
        assert self._weights is not None and self._read_samples is not None
        return self._read_samples()[2] if self._has_noise else self._weights[self._weights > 0]

    @cached_property
    def sample_count(self) -> float | Fraction:
        """The sum of ``max(w, 1)`` over the samples that are counted."""
        if self._weights is not None and (self.is_rescaled or self.total >= 2**50):
            return self.exact_samples.sample_count
        if self.has_integer_weights:
            return self.total
        return float(np.maximum(self._read_counted_weights(), 1).sum())

    def is_bijective(self) -> bool:
        """Whether the labelings differ only in their names."""
        return len(self.cells[2]) == self.n_rows == self.n_columns

    def drop_empty_margins(self) -> tuple[Array, tuple[Array, Array]]:
        """The counts, and their indices after empty rows and columns are dropped."""
        rows, columns, counts = self.cells
        if self.n_rows < len(self.row_sums):
            rows = ((self.row_sums > 0).cumsum() - 1)[rows]
        if self.n_columns < len(self.column_sums):
            columns = ((self.column_sums > 0).cumsum() - 1)[columns]
        return counts, (rows, columns)

    def count_pair_confusion(self) -> tuple[PairCount, PairCount, PairCount, PairCount]:
        """Ordered pairs together in neither labeling, the second only, the first only, both."""
        if self.total < _MAX_INT64_TOTAL and self.has_integer_weights:
            both = count_ordered_pairs(self.cells[2])
            first = count_ordered_pairs(self.row_sums)
            second = count_ordered_pairs(self.column_sums)
            n = int(self.total)
            return n * (n - 1) - first - second + both, second - both, first - both, both
        cells, rows, columns, total = self.exact_cells.sum_squares()
        together = self._count_pairs_within_cells(cells)
        return total - rows - columns + cells, columns - cells, rows - cells, together

    def _count_pairs_within_cells(self, squares: Fraction) -> Fraction:
        """A cell of total weight W holds ``W**2 - sum(w * min(w, 1))`` ordered pairs."""
        if self.has_integer_weights and self.total < 2**53:
            return squares - int(self.total)
        if self._weights is not None and not self.is_rescaled and self.total > 1e-100:
            weights = self._read_counted_weights()
            with np.errstate(under="ignore"):
                pairs = squares - Fraction((weights * np.minimum(weights, 1)).sum())
            if pairs > squares / 64:  # Otherwise the subtraction amplifies rounding errors.
                return pairs
        return self.exact_samples.sum_squares()[0] - self.exact_samples.self_pairs

    @property
    def needs_exact_information(self) -> bool:
        return not isinstance(self.get_information()[0], float)

    def get_information(self) -> Information:
        """The entropies of the rows and the columns, and their mutual information."""
        if self._information is None:
            self._information = self._compute_information()
        return self._information

    def _compute_information(self) -> Information:
        first: float | Fraction = (
            compute_entropy(self.row_sums, self.total) if self.n_rows > 1 else 0.0
        )
        second: float | Fraction = (
            compute_entropy(self.column_sums, self.total) if self.n_columns > 1 else 0.0
        )
        mutual: float | Fraction | None = None
        if (self.n_rows > 1 and first < _MIN_FLOAT_ENTROPY) or (
            self.n_columns > 1 and second < _MIN_FLOAT_ENTROPY
        ):
            first, second, mutual = self.exact_cells.compute_information()
        n_cells = len(self.cells[2])
        # Where one labeling refines the other, the answer is exactly an entropy.
        if self.is_bijective():
            mutual = second = first
        elif n_cells in (self.n_rows, self.n_columns):
            mutual = first if n_cells == self.n_columns else second
        elif mutual is None:
            mutual = compute_mutual_information(
                self.cells, self.row_sums, self.column_sums, self.total
            )
        return first, second, min(mutual, first, second) if mutual > 0 else type(first)(0)


def check_1d(column: Any, name: str) -> None:
    if len(column.shape) != 1:
        raise ValueError(f"{name} must be 1D: shape is {column.shape!r}")


def read_labels(
    labels: Any, name: str = "labels", n_jobs: int | None = None, *, allow_nan: bool = False
) -> LabelEncoding:
    if isinstance(labels, LabelEncoding):
        return labels
    column = as_label_column(labels)
    check_1d(column, name)
    return as_label_encoding(column, name, n_jobs, allow_nan=allow_nan)


def count_cells(
    a: LabelEncoding, b: LabelEncoding, weights: Array | None, n_jobs: int | None
) -> Cells:
    n_samples, shape = len(a.values), (len(a.categories), len(b.categories))
    n_entries = shape[0] * shape[1]
    if n_entries > 2 * n_samples + 4096:
        if n_samples > _MAX_SPARSE_BLOCK_SIZE:
            return _count_sparse_blocks(a, b, weights, n_jobs)
        return count_sparse_cells(a.values, a.min_value, b.values, b.min_value, weights, shape)
    dtype = np.int64 if weights is None else np.float64
    if n_samples * _ROW_COST < THREAD_COST and n_jobs is None:
        table = np.zeros(shape, dtype)
        count_pairs(a.values, a.min_value, b.values, b.min_value, weights, table)
        return extract_dense_cells(table)
    size = max(choose_block_size(n_samples, _ROW_COST), 16 * n_entries)

    def count_block(block: int) -> Array:
        rows = slice(block * size, (block + 1) * size)
        block_weights = None if weights is None else weights[rows]
        table = np.zeros(shape, dtype)
        count_pairs(a.values[rows], a.min_value, b.values[rows], b.min_value, block_weights, table)
        return table

    first, *rest = run_blocks(count_block, max(ceil_div(n_samples, size), 1), n_jobs)
    if not rest:
        return extract_dense_cells(first)
    with np.errstate(over="ignore"):  # `ContingencyTable` recounts a total that overflows.
        return extract_dense_cells(sum(rest, first))


def _count_sparse_blocks(
    a: LabelEncoding, b: LabelEncoding, weights: Array | None, n_jobs: int | None
) -> Cells:
    """`count_sparse_cells` of a range of classes at a time, so that Ctrl-C is prompt."""
    block_count = min(2 * len(a.values) // _MAX_SPARSE_BLOCK_SIZE, 32)
    sample = np.sort(a.values[:: len(a.values) // (64 * block_count) or 1])
    quantiles = sample[np.arange(1, block_count) * len(sample) // block_count]
    edges = np.unique([a.min_value, *quantiles, a.min_value + len(a.categories)]).tolist()

    def count_block(block: int) -> Cells:
        low, high = edges[block : block + 2]
        indices = np.flatnonzero((a.values >= low) & (a.values < high))
        block_weights = None if weights is None else as_readonly_array(weights[indices])
        first, second = as_readonly_array(a.values[indices]), as_readonly_array(b.values[indices])
        shape = high - low, len(b.categories)
        rows, columns, counts = count_sparse_cells(
            first, low, second, b.min_value, block_weights, shape
        )
        return rows + (low - a.min_value), columns, counts

    parts = run_blocks(count_block, len(edges) - 1, n_jobs, description="Counting")
    rows, columns, counts = map(np.concatenate, zip(*parts, strict=True))
    return rows, columns, counts


def _count_label_pairs(_: Chunk, true: Array, pred: Array, weights: Array | None) -> Cells:
    """The distinct pairs of labels in a chunk and their counts, which replace its rows."""
    # NaN remains a category, so that the merged table raises the error.
    a, b = (read_labels(labels, n_jobs=1, allow_nan=True) for labels in (true, pred))
    rows, columns, counts = count_cells(
        a, b, None if weights is None else as_readonly_array(weights), n_jobs=1
    )
    return a.categories[rows], b.categories[columns], counts


def _is_out_of_core(labels_true: Any, labels_pred: Any) -> bool:
    if type(labels_true) is type(labels_pred) is np.ndarray:
        return False
    pair = labels_true, labels_pred
    return any(map(is_dask, pair)) or all(
        isinstance(labels, np.memmap) and labels.size > _MEMMAP_CHUNK_SIZE for labels in pair
    )


def _count_chunks(
    labels_true: Any, labels_pred: Any, sample_weight: Any, n_jobs: int | None
) -> tuple[tuple[Array, ...], Array | None]:
    """The concatenated `_count_label_pairs` of all chunks, and the validated weights."""
    true, pred = (
        as_dask_array(labels) if is_dask(labels) else np.asarray(as_label_column(labels))
        for labels in (labels_true, labels_pred)
    )
    check_1d(true, "labels_true")
    check_1d(pred, "labels_pred")
    check_lengths(len(true), len(pred))
    weights = as_weights(sample_weight, len(true))
    if not len(true):
        return (np.empty(0),) * 3, weights
    # This cost gives chunks of about `_MEMMAP_CHUNK_SIZE` rows.
    chunked = split_into_chunks(
        pred if is_dask(pred) else true, BLOCK_COST / _MEMMAP_CHUNK_SIZE, n_jobs
    )
    parts = chunked.map(_count_label_pairs, aligned=(true, pred, weights), description="Counting")
    return tuple(map(np.concatenate, zip(*parts, strict=True))), weights


def compute_contingency_table(
    labels_true: Any,
    labels_pred: Any,
    sample_weight: Any = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
    *,
    allow_any_float: bool = False,
) -> ContingencyTable:
    """``allow_any_float`` accepts any float as a label."""
    weights = cell_counts = None
    if _is_out_of_core(labels_true, labels_pred):
        (true, pred, cell_counts), weights = _count_chunks(
            labels_true, labels_pred, sample_weight, n_jobs
        )
    else:
        true, pred = labels_true, labels_pred
    a = read_labels(true, "labels_true", n_jobs, allow_nan=allow_any_float)
    b = read_labels(pred, "labels_pred", n_jobs, allow_nan=allow_any_float)
    if not allow_any_float and (_is_continuous(a.categories) or _is_continuous(b.categories)):
        warn_caller(
            "Clustering metrics expects discrete values but received "
            f"{_describe_label_type(a.categories)} values for label, "
            f"and {_describe_label_type(b.categories)} values for target",
            UserWarning,
        )
    check_lengths(len(a.values), len(b.values))
    if cell_counts is None:
        weights = as_weights(sample_weight, len(a.values))
    cells = count_cells(
        a, b, weights if cell_counts is None else as_readonly_array(cell_counts), n_jobs
    )
    cell_count = len(cells[2])
    cells = _remove_noise(cells, a, b, noise_label)

    def read_samples() -> Cells:
        assert weights is not None
        first, second = a, b
        if cell_counts is not None:
            first = read_labels(labels_true, "labels_true", n_jobs, allow_nan=allow_any_float)
            second = read_labels(labels_pred, "labels_pred", n_jobs, allow_nan=allow_any_float)
        is_counted = weights > 0
        rows, columns = (
            first.values[is_counted] - first.min_value,
            second.values[is_counted] - second.min_value,
        )
        return _remove_noise((rows, columns, weights[is_counted]), first, second, noise_label)

    return ContingencyTable(
        cells,
        len(a.categories),
        len(b.categories),
        n_jobs,
        weights=weights,
        read_samples=None if weights is None else read_samples,
        has_noise=len(cells[2]) < cell_count,
    )


def _remove_noise(cells: Cells, a: LabelEncoding, b: LabelEncoding, noise_label: Any) -> Cells:
    rows, columns, counts = cells
    if noise_label is None or not len(counts):
        return cells
    is_included = ~(
        find_noise_categories(a.categories, noise_label)[rows]
        | find_noise_categories(b.categories, noise_label)[columns]
    )
    if not is_included.any():  # An empty table would score as a perfect match.
        raise ValueError("No rows are left after removing noise_label and zero sample_weight.")
    return rows[is_included], columns[is_included], counts[is_included]


def read_contingency_table(contingency: Any) -> ContingencyTable:
    """Read a dense or sparse matrix of counts."""
    matrix = as_matrix(contingency, "contingency", dtype=np.float64, accept_sparse=True)
    find_finite_max_abs(matrix, "contingency")
    if is_sparse(matrix):
        entries = matrix.tocoo()
        is_included = entries.data != 0
        rows, columns = (index[is_included].astype(np.intp) for index in entries.coords)
        cells = rows, columns, entries.data[is_included]
    else:
        cells = extract_dense_cells(matrix)
    if cells[2].min(initial=0) < 0:
        raise ValueError("contingency must not contain negative counts.")
    return ContingencyTable(cells, *matrix.shape)


def _is_continuous(names: Array) -> bool:
    return names.dtype.kind == "f" and bool((names != np.rint(names)).any())


def _describe_label_type(names: Array) -> str:
    return "continuous" if _is_continuous(names) else "multiclass" if len(names) > 2 else "binary"
