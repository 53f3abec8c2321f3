"""Dense rows out of a column-major matrix, as data frames hold their values, or a CSR one."""

import numpy as np

from .._compiler.decorators import kernel
from .._typing import Array
from ..simd.memory import load_like, store, zero_square
from ..simd.tile import ROWS, transpose

# Rows copied for each visit to a group of features, so that those written stay in cache.
_STRIP = 128


@kernel
def copy_column_major_rows(columns: Array, first: int, rows: Array) -> None:
    """``rows[:] = columns.T[first:first + len(rows)]``, from integers or floats."""
    n_features = len(columns)
    for top in range(0, len(rows), _STRIP):
        bottom = min(top + _STRIP, len(rows))
        if n_features < ROWS or bottom < ROWS:
            for f in range(n_features):
                for i in range(top, bottom):
                    rows[np.uintp(i), f] = columns[f, np.uintp(first + i)]
            continue
        for left in range(0, n_features, ROWS):
            f = min(left, n_features - ROWS)  # The last squares overlap their neighbours.
            for upper in range(top, bottom, ROWS):
                i = min(upper, bottom - ROWS)
                square = load_like(columns, (f, first + i), zero_square(rows))
                store(rows, (i, f), transpose(square))


@kernel
def densify_rows(data: Array, indices: Array, indptr: Array, rows: Array) -> None:
    """Fill ``rows`` from the first rows of a canonical CSR matrix."""
    for i in range(len(rows)):
        for f in range(rows.shape[1]):
            rows[i, f] = 0
        for entry in range(np.uintp(indptr[i]), np.uintp(indptr[i + 1])):
            rows[i, np.uintp(indices[entry])] = data[entry]
