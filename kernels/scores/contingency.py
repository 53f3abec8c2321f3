"""The contingency table of two labelings.

A label's row or column is its value minus ``low``. A table's *cells* are the rows, columns
and float64 counts of its non-zero entries, in row-major order.
"""

import numpy as np

from .._compiler.decorators import kernel
from .._typing import Array
from ..arrays.labels import get_weight, group_rows

type Cells = tuple[Array, Array, Array]


@kernel
def count_pairs(
    a: Array, low_a: int, b: Array, low_b: int, weights: Array | None, table: Array
) -> None:
    """Add each row's weight to a dense table. Values outside the table are excluded."""
    height, width = np.uintp(table.shape[0]), np.uintp(table.shape[1])
    for i in range(len(a)):
        row, column = np.uintp(a[i] - low_a), np.uintp(b[i] - low_b)
        if row < height and column < width:
            table[row, column] += get_weight(weights, i)


@kernel
def extract_dense_cells(table: Array) -> Cells:
    size = 1  # The loop below writes one entry ahead, to need no branch.
    for row in range(table.shape[0]):
        for column in range(table.shape[1]):
            size += table[row, column] != 0
    rows, columns, counts = np.empty(size, np.intp), np.empty(size, np.intp), np.empty(size)
    cell = 0
    for row in range(table.shape[0]):
        for column in range(table.shape[1]):
            rows[cell], columns[cell], counts[cell] = row, column, table[row, column]
            cell += table[row, column] != 0
    return rows[:cell], columns[:cell], counts[:cell]


@kernel
def count_sparse_cells(
    a: Array, low_a: int, b: Array, low_b: int, weights: Array | None, shape: tuple[int, int]
) -> Cells:
    """The cells of a table too large to hold, in linear time: one column at a time."""
    members, starts = group_rows(b, low_b, shape[1])
    rows, columns = np.empty(len(a), np.intp), np.empty(len(a), np.intp)
    counts, latest, size = np.empty(len(a)), np.zeros(shape[0], np.intp), 0
    for member in range(len(members)):  # On their own, these cache misses overlap.
        rows[member] = a[np.uintp(members[member])] - low_a
    for column in range(shape[1]):
        first = size
        for member in range(starts[column], starts[column + 1]):
            row, weight = rows[member], get_weight(weights, members[member])
            if latest[row] > first:
                counts[latest[row] - 1] += weight
            elif weight:
                rows[size], columns[size], counts[size] = row, column, weight
                size += 1
                latest[row] = size
    order = group_rows(rows[:size], 0, shape[0])[0]
    cells = np.empty(size, np.intp), np.empty(size, np.intp), np.empty(size)
    for cell in range(size):
        index = np.uintp(order[cell])
        cells[0][cell], cells[1][cell], cells[2][cell] = rows[index], columns[index], counts[index]
    return cells


@kernel
def compute_margins(cells: Cells, height: int, width: int) -> tuple[Array, Array, float]:
    """The row sums, the column sums and the total."""
    rows, columns, counts = cells
    row_sums, column_sums, total = np.zeros(height), np.zeros(width), 0.0
    for cell in range(len(counts)):
        row_sums[np.uintp(rows[cell])] += counts[cell]
        column_sums[np.uintp(columns[cell])] += counts[cell]
    for row in range(height):
        total += row_sums[row]
    return row_sums, column_sums, total


@kernel
def count_ordered_pairs(sizes: Array) -> int:
    """The sum of ``n * (n - 1)`` over integers; it must fit int64."""
    pairs = np.int64(0)
    for group in range(len(sizes)):
        size = np.int64(sizes[group])
        pairs += size * (size - 1)
    return int(pairs)
