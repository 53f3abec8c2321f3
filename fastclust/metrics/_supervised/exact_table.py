"""A contingency table in Python integers, for weights that exceed float64's range or precision."""

import math
from collections import defaultdict
from fractions import Fraction
from typing import NamedTuple, Self

from ...kernels.scores.contingency import Cells

# Logarithms are fixed-point numbers that resolve the ratio of any two sums of float64 weights.
_LOG_BITS = 2400
_BATCH_SIZE = 1 << 16


def _compute_log_ratio(numerator: int, denominator: int) -> int:
    """``log(numerator / denominator) * 2**_LOG_BITS``, to float64's relative precision."""
    difference = numerator - denominator
    if abs(difference) << 60 < denominator:
        return (difference << _LOG_BITS) // denominator
    if abs(difference) * 2 < denominator:
        value = math.log1p(difference / denominator)
    elif abs(numerator.bit_length() - denominator.bit_length()) < 1000:
        value = math.log(numerator / denominator)
    else:
        value = math.log(numerator) - math.log(denominator)
    return int(math.ldexp(value, 128)) << (_LOG_BITS - 128)


class ExactTable(NamedTuple):
    """Counts are multiples of ``1 / scale``."""

    cells: dict[tuple[int, int], int]
    row_sums: dict[int, int]
    column_sums: dict[int, int]
    total: int
    scale: int
    self_pairs: Fraction  # The sum of w * min(w, 1) over the entries.
    sample_count: Fraction  # The sum of max(w, 1) over the entries.

    @classmethod
    def from_entries(cls, entries: Cells) -> Self:
        """Sum the rows, columns and positive weights of entries that may share a cell."""
        scale = 1 << max(53 - math.frexp(entries[2].min(initial=1))[1], 0)
        cells: dict[tuple[int, int], int] = defaultdict(int)
        self_pairs = sample_count = 0
        for start in range(0, len(entries[2]), _BATCH_SIZE):
            batch = (part[start : start + _BATCH_SIZE].tolist() for part in entries)
            for row, column, weight in zip(*batch, strict=True):
                numerator, denominator = weight.as_integer_ratio()
                count = numerator * (scale // denominator)
                cells[row, column] += count
                self_pairs += count * min(count, scale)
                sample_count += max(count, scale)
        row_sums: dict[int, int] = defaultdict(int)
        column_sums: dict[int, int] = defaultdict(int)
        for (row, column), count in cells.items():
            row_sums[row] += count
            column_sums[column] += count
        totals = Fraction(self_pairs, scale**2), Fraction(sample_count, scale)
        return cls(cells, row_sums, column_sums, sum(row_sums.values()), scale, *totals)

    def sum_squares(self) -> list[Fraction]:
        """The sums of squares of the cells, the row sums, the column sums and the total."""
        groups = self.cells.values(), self.row_sums.values(), self.column_sums.values()
        return [
            Fraction(sum(count * count for count in counts), self.scale**2)
            for counts in (*groups, [self.total])
        ]

    def compute_information(self) -> tuple[Fraction, Fraction, Fraction]:
        """The entropies of the rows and the columns, and their mutual information."""
        first, second = (
            sum(size * _compute_log_ratio(self.total, size) for size in margin.values())
            for margin in (self.row_sums, self.column_sums)
        )
        mutual = sum(
            count * _compute_log_ratio(count * self.total, self.row_sums[i] * self.column_sums[j])
            for (i, j), count in self.cells.items()
        )
        unit = Fraction(1, self.total << _LOG_BITS)
        return first * unit, second * unit, mutual * unit
