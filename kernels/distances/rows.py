"""Row sources: one row of a distance matrix at a time, for linkage and spanning trees.

A source covers a sequence of samples. A position in that sequence is a *slot*.
"""

from typing import Any, NamedTuple

import numpy as np

from .._compiler.decorators import dispatch_on_type, kernel
from .._typing import Array
from ..simd.tile import ROW_BYTES, Tile, sqrt, zeros_like
from ..simd.unfused import multiply_unfused
from .metrics import Euclidean, Samples

type RowSource = Any

LANES = ROW_BYTES // 8  # Rows are float64, padded to a multiple of this length.
NO_REQUEST = -1
NONFINITE_MESSAGE = "The condensed distance matrix must contain only finite values."  # As in SciPy.


class UnfusedEuclidean(Euclidean):
    """Rounded as SciPy's is at each operation, so that the same distances tie."""

    def from_squared(self, squared: Tile) -> Tile:
        return sqrt(squared)

    def distance(self, x: Samples, y: Samples) -> Tile:
        total = zeros_like(x[0] - y[0])
        for f in range(len(x)):
            total += multiply_unfused(x[f] - y[f], x[f] - y[f])
        return sqrt(total)


@dispatch_on_type
def load_row(self: RowSource, slot: int, buffers: Array, buffer: int) -> Any:
    """Write the distances from ``slot`` to ``buffers[buffer]``; return False if deferred."""


class MatrixRows(NamedTuple):
    """The samples ``indices`` of a symmetric matrix, which the caller checked to be finite."""

    matrix: Array
    indices: Array

    def load_row(self, slot: int, buffers: Array, buffer: int) -> bool:
        row = np.uintp(self.indices[slot])
        for j in range(len(self.indices)):
            buffers[np.uintp(buffer), j] = self.matrix[row, np.uintp(self.indices[j])]
        return True


class TriangleRows(NamedTuple):
    """The ascending samples ``indices`` of an upper triangle, condensed or in a square matrix.

    For slots i < j, the distance is ``values[offsets[i] + indices[j]]``.
    """

    values: Array
    offsets: Array
    indices: Array

    def load_row(self, slot: int, buffers: Array, buffer: int) -> bool:
        index, offset = self.indices[slot], self.offsets[slot]
        for j in range(np.uintp(slot)):
            buffers[np.uintp(buffer), j] = self.values[np.uintp(self.offsets[j] + index)]
        buffers[buffer, slot] = 0
        for j in range(np.uintp(slot + 1), np.uintp(len(self.indices))):
            buffers[np.uintp(buffer), j] = self.values[np.uintp(offset + self.indices[j])]
        return True


class DeferredRows(NamedTuple):
    """Rows that Python computes: the kernel returns with a slot in ``request[0]``.

    The caller writes that slot's distances to ``row``, and calls the kernel again.
    """

    request: Array
    row: Array

    def load_row(self, slot: int, buffers: Array, buffer: int) -> bool:
        if self.request[0] != slot:
            self.request[0] = slot
            return False
        self.request[0] = NO_REQUEST
        for j in range(len(self.row)):
            buffers[np.uintp(buffer), j] = self.row[j]
        return True


@kernel
def copy_to_triangle(block: Array, top: int, left: int, offsets: Array, values: Array) -> None:
    """Store the entries above the diagonal of a block whose corner is at (``top``, ``left``)."""
    for i in range(len(block)):
        start = offsets[top + i] + left
        for j in range(max(top + i + 1 - left, 0), block.shape[1]):
            values[np.uintp(start + j)] = block[i, np.uintp(j)]
