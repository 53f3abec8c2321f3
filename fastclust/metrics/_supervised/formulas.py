"""The formula of each label score, given the contingency table."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, Literal

import numpy as np

from ..._imports import import_dependency
from ..._typing import Array
from ..._validation.arrays import as_readonly_array
from ...kernels.scores.matching import match_rows
from .contingency_table import ContingencyTable
from .expected_information import compute_expected_information

type AverageMethod = Literal["arithmetic", "geometric", "max", "min"]


def _compute_geometric_mean(a: float | Fraction, b: float | Fraction) -> float | Fraction:
    if a == b:
        return a
    if isinstance(a, float):
        return math.sqrt(a) * math.sqrt(b)
    numerator, denominator = (a * b).as_integer_ratio()
    return Fraction(math.isqrt(numerator * denominator << 128), denominator << 64)


AVERAGES: dict[str, Callable[[Any, Any], float | Fraction]] = {
    "arithmetic": lambda a, b: (a + b) / 2,
    "geometric": _compute_geometric_mean,
    "max": max,
    "min": min,
}
_MAX_DENSE_ENTRIES = 1 << 20
_MATCHING_STEPS_PER_CALL = 1 << 18


def compute_rand(table: ContingencyTable) -> float:
    neither, second, first, both = table.count_pair_confusion()
    return float((neither + both) / (neither + both + first + second)) if first or second else 1.0


def compute_adjusted_rand(table: ContingencyTable) -> float:
    neither, second, first, both = table.count_pair_confusion()
    if not (first or second):
        return 1.0
    scale = (both + first) * (first + neither) + (both + second) * (second + neither)
    return float(2 * (both * neither - first * second) / scale)


def compute_fowlkes_mallows(table: ContingencyTable) -> float:
    _, second, first, both = table.count_pair_confusion()
    if not both:
        return 0.0
    square = both * both / ((both + first) * (both + second))
    if isinstance(square, float):
        return math.sqrt(square)
    # The square may underflow where the score does not.
    return math.sqrt(square) if square > 1e-300 else math.ldexp(math.sqrt(square * 2**1200), -600)


def compute_mutual_info(table: ContingencyTable) -> float:
    return float(table.get_information()[2])


def compute_homogeneity(table: ContingencyTable) -> float:
    entropy, _, mutual = table.get_information()
    return float(mutual / entropy) if entropy else 1.0


def compute_completeness(table: ContingencyTable) -> float:
    _, entropy, mutual = table.get_information()
    return float(mutual / entropy) if entropy else 1.0


def compute_v_measure(table: ContingencyTable, beta: float = 1.0) -> float:
    h, c = compute_homogeneity(table), compute_completeness(table)
    if beta == 0:
        return h
    return min((1 + beta) * h * (c / (beta * h + c)), 1.0) if h and c else 0.0


def compute_normalized_mutual_info(
    table: ContingencyTable, average_method: AverageMethod = "arithmetic"
) -> float:
    if table.is_bijective():
        return 1.0
    first, second, mutual = table.get_information()
    return min(float(mutual / AVERAGES[average_method](first, second)), 1.0) if mutual else 0.0


def compute_adjusted_mutual_info(
    table: ContingencyTable, average_method: AverageMethod = "arithmetic"
) -> float:
    if table.is_bijective():
        return 1.0
    # With one cluster, or only singletons, every permutation has the same information.
    if {table.n_rows, table.n_columns} & {1, table.sample_count}:
        return 0.0
    first, second, mutual = table.get_information()
    expected_information = compute_expected_information(table)
    normalizer = AVERAGES[average_method](first, second)
    if (
        normalizer <= expected_information
    ):  # Possible only where the margins of fractional weights were rounded.
        return 0.0
    return min(float((mutual - expected_information) / (normalizer - expected_information)), 1.0)


def _match_sparse_table(table: ContingencyTable) -> Array:
    """The indices of the cells in the best matching, in calls short enough for Ctrl-C."""
    rows, columns, counts = table.cells
    cells = as_readonly_array(rows), as_readonly_array(columns), as_readonly_array(counts)
    height, width = len(table.row_sums), len(table.column_sums)
    starts = rows.searchsorted(np.arange(height + 1))
    matched_cells, prices = np.full(width, -1), np.zeros(width)
    row = 0
    while row < height:
        row = match_rows(cells, starts, matched_cells, prices, row, _MATCHING_STEPS_PER_CALL)
    return np.asarray(matched_cells[matched_cells >= 0])


def match_cells(table: ContingencyTable) -> Array:
    """The indices of the cells, one at most in each row and column, with the greatest sum."""
    shape = table.n_rows, table.n_columns
    if shape[0] * shape[1] > _MAX_DENSE_ENTRIES:
        return _match_sparse_table(table)
    counts, indices = table.drop_empty_margins()
    dense, cell_indices = np.zeros(shape), np.full(shape, -1)
    dense[indices] = counts
    cell_indices[indices] = np.arange(len(counts))
    assignment = import_dependency("scipy.optimize").linear_sum_assignment(dense, maximize=True)
    return np.asarray(cell_indices[assignment][dense[assignment] > 0])


def compute_accuracy(table: ContingencyTable) -> float:
    if table.is_bijective():
        return 1.0
    matched = table.cells[2][match_cells(table)]
    return min(float(matched.sum()) / table.total, 1.0)
