"""The mutual information that two random labelings with a table's margins have on average."""

import math
from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from functools import partial

import numpy as np

from ..._execution.threads import run_ranges
from ..._typing import Array
from ...kernels.scores.information import (
    count_distinct_sizes,
    sum_expected_divergences,
    sum_expected_information,
)
from .contingency_table import ContingencyTable

# The vector kernel's time grows with the square root of the sample count.
_MAX_VECTOR_SAMPLE_COUNT = 2**32
# Beyond this size, only a cluster's fraction of the total affects the result.
_MAX_SIZE = 10**300
_CLUSTER_PAIR_COST = 20_000


def compute_expected_information(table: ContingencyTable) -> float | Fraction:
    """With fractional weights, the margins are scaled to the sample count and rounded."""
    if table.sample_count > _MAX_VECTOR_SAMPLE_COUNT or table.needs_exact_information:
        return _compute_for_extreme_margins(table)
    total = float(round(table.sample_count))
    margins = [table.row_sums, table.column_sums]
    if not table.has_integer_weights:
        margins = [np.rint(sums / table.total * float(table.sample_count)) for sums in margins]
    a, b = (count_distinct_sizes(np.sort(sums)) for sums in margins)
    if len(a[0]) > len(b[0]):  # The sizes in b fill the vector lanes.
        a, b = b, a
    terms = 10 + 20 * math.sqrt(a[0][len(a[0]) // 2] / total * b[0][-1])
    task = partial(sum_expected_information, *a, *b, total)
    cost = 2 * terms * (len(b[0]) + 8)
    return math.fsum(run_ranges(task, len(a[0]), cost, table.n_jobs, description="Adjusted MI"))


def _compute_for_extreme_margins(table: ContingencyTable) -> Fraction:
    exact = table.exact_cells if table.sample_count < 2**50 else table.exact_samples
    sample_count = Fraction(table.sample_count)
    total = round(sample_count)

    def describe_sizes(margin: Iterable[int]) -> Array:
        rows = []
        for size, repeats in Counter(round(sample_count * s / exact.total) for s in margin).items():
            smaller = min(size, total - size)
            row = min(size, _MAX_SIZE), size / total, min(smaller, _MAX_SIZE), smaller / total
            rows.append((*row, repeats))
        return np.array(rows, np.float64)

    a, b = describe_sizes(exact.row_sums.values()), describe_sizes(exact.column_sums.values())
    task = partial(sum_expected_divergences, a, b, 1 / total)
    parts = run_ranges(
        task, len(a) * len(b), _CLUSTER_PAIR_COST, table.n_jobs, description="Adjusted MI"
    )
    return Fraction(math.fsum(parts)) / total
