"""Maximum-weight matching of a sparse table's rows and columns, by shortest augmenting paths."""

from heapq import heappop, heappush

import numpy as np

from .._compiler.decorators import kernel
from .._typing import Array
from .contingency import Cells


@kernel
def match_rows(
    cells: Cells, starts: Array, matched_cells: Array, prices: Array, root: int, max_steps: int
) -> int:
    """Extend an optimal matching of the rows before ``root``; returns the next row to match.

    Row i has the cells ``starts[i]:starts[i + 1]``. For each column, ``matched_cells`` is its
    matched cell or -1, and ``prices`` is its dual variable. The call returns after the first
    search that brings the number of cells visited above ``max_steps``.
    """
    rows, columns, counts = cells
    distances, visited_by = np.empty(len(prices)), np.full(len(prices), -1)
    finalized_by, entry_cells = np.full(len(prices), -1), np.empty(len(prices), np.intp)
    parents, finalized = np.empty(len(prices), np.intp), np.empty(len(prices), np.intp)
    steps = 0
    while root < len(starts) - 1 and steps < max_steps:
        # A path ends at a free column, or at a column whose row becomes unmatched.
        best_distance, last_column = 0.0, -1
        row, column, row_distance = root, -1, 0.0
        finalized_count = 0
        heap = [(np.inf, steps, column)]
        while True:
            for cell in range(starts[row], starts[row + 1]):
                steps += 1
                target = columns[cell]
                distance = row_distance + prices[target] - counts[cell]
                if distance >= best_distance or finalized_by[target] == root:
                    continue
                if visited_by[target] != root or distance < distances[target]:
                    visited_by[target], distances[target] = root, distance
                    entry_cells[target], parents[target] = cell, column
                    if matched_cells[target] < 0:
                        best_distance, last_column = distance, target
                    else:  # Ties are visited breadth first, which finds short paths.
                        heappush(heap, (distance, steps, target))
            distance, _, column = heappop(heap)
            while distance < best_distance and finalized_by[column] == root:
                distance, _, column = heappop(heap)
            if distance >= best_distance:
                break
            finalized_by[column], finalized[finalized_count] = root, column
            finalized_count += 1
            row = rows[matched_cells[column]]
            row_distance = distance + counts[matched_cells[column]] - prices[column]
            if row_distance < best_distance:
                best_distance, last_column = row_distance, column
        for index in range(finalized_count):
            prices[finalized[index]] += best_distance - distances[finalized[index]]
        while last_column >= 0:
            matched_cells[last_column] = entry_cells[last_column]
            last_column = parents[last_column]
        root += 1
    return root
