"""The range of an array's magnitudes, and the dtype and scale at which kernels can take it."""

import math
from functools import partial
from typing import Any, NamedTuple

from .._execution.threads import run_ranges
from .._validation.arrays import as_readonly_array, check_finite, is_sparse
from ..kernels.arrays.magnitude import find_magnitude_range

# Binary exponents of values whose squared differences, and weighted sums of those, are normal.
FLOAT32_EXPONENTS = -39, 50
SQUARE_EXPONENTS = -400, 400
LINEAR_EXPONENTS = -800, 800  # For a metric that takes no squares.


class MagnitudeRange(NamedTuple):
    """``smallest`` ignores zeros, and is infinite if there is nothing else."""

    smallest: float
    largest: float

    def select_exponent(self, limits: tuple[int, int]) -> int | None:
        """The e that puts ``ldexp(values, -e)`` within ``limits``: 0 if possible, None if none."""
        low, high = math.frexp(self.smallest)[1], math.frexp(self.largest)[1]
        if limits[0] <= low and high <= limits[1]:
            return 0
        return (low + high) // 2 if high - low < limits[1] - limits[0] else None


def compute_magnitude_range(arrays: list[Any], n_jobs: int | None) -> MagnitudeRange:
    """Of [X] or [X, Y] as `as_floats` returns them. Raises for NaN and infinity."""
    smallest, largest = math.inf, 0.0
    for array, name in zip(arrays, "XY", strict=False):
        values = as_readonly_array(array.data) if is_sparse(array) else array.reshape(-1)
        for low, high in run_ranges(
            partial(find_magnitude_range, values), values.size, 0.1, n_jobs
        ):
            if math.isnan(high):
                check_finite(array, name)
            smallest, largest = min(smallest, low), max(largest, high)
    return MagnitudeRange(smallest, largest)
