"""Genie (Gagolewski, Bartoszuk and Cena 2016): single linkage with a limit on size inequality."""

import numpy as np

from .._compiler.decorators import inline, kernel
from .._typing import Array


@inline
def _sum_size_differences(sizes: Array, size: int) -> int:
    total = 0
    for other in range(len(sizes)):
        total += abs(sizes[other] - size) if sizes[other] > 0 else 0
    return total


@kernel
def fill_genie_labels(sources: Array, targets: Array, max_gini: float, labelings: Array) -> None:
    """Merge along spanning-tree edges, sorted by weight; ``labelings[k]`` gets k clusters.

    While the Gini index of the sizes exceeds ``max_gini``, only an edge that touches a smallest
    cluster may merge. A label is a row's index. Time is quadratic in the number of rows.
    """
    row_count = len(sources) + 1
    labels, sizes = np.empty(row_count, np.intp), np.empty(row_count, np.intp)
    for row in range(row_count):
        labels[row], sizes[row] = row, 1
    difference_sum = 0
    for cluster_count in range(row_count, 1, -1):
        max_size = row_count
        if difference_sum > max_gini * (cluster_count - 1) * row_count:
            for row in range(row_count):
                max_size = min(max_size, sizes[row] if sizes[row] > 0 else row_count)
        first = second = 0
        for edge in range(len(sources)):
            first, second = labels[np.uintp(sources[edge])], labels[np.uintp(targets[edge])]
            if first != second and min(sizes[first], sizes[second]) <= max_size:
                break
        merged_size = sizes[first] + sizes[second]
        for cluster in (first, second):
            difference_sum -= _sum_size_differences(sizes, sizes[cluster])
            sizes[cluster] = 0
        difference_sum += _sum_size_differences(sizes, merged_size)
        sizes[first] = merged_size
        for row in range(row_count):
            labels[row] = first if labels[row] == second else labels[row]
        if cluster_count <= len(labelings):
            for row in range(row_count):
                labelings[cluster_count - 1, row] = labels[row]
