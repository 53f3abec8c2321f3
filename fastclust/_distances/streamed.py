"""Many rows against a few, preprocessed a block at a time so that they stay in cache."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from .._execution.threads import run_blocks
from .._typing import Array
from .._validation.arrays import (
    as_floats,
    get_float_dtype,
    is_c_array_of,
    is_sparse,
    read_row_block,
)
from ..kernels._compiler.arithmetic import ceil_div
from .base import PairwiseDistances
from .preprocessing import ConstantRowError, DistanceRequest
from .spec import MetricSpec

_BLOCK_VALUES = 1 << 18
# Against more rows, the distances cost far more than the preprocessing.
_MAX_SHORT_ROWS = 128


def _is_faster_dense(X: Any) -> bool:
    """Whether dense blocks of X are quicker to process than its stored entries."""
    n_rows, n_features = X.shape
    return not is_sparse(X) or bool(n_rows * (n_features - 16) <= 4 * X.nnz)


def should_stream(X: Any, Y: Any, spec: MetricSpec) -> bool:
    n_short, n_long = sorted((X.shape[0], Y.shape[0]))
    return (
        n_short <= _MAX_SHORT_ROWS
        and n_long >= 8 * max(n_short, 64)
        and n_long * X.shape[1] >= _BLOCK_VALUES
        and spec.is_streamable
        and _is_faster_dense(X if X.shape[0] == n_long else Y)
    )


class StreamedDistances(NamedTuple):
    """One `PairwiseDistances` for each block of the longer array, validated as it is read."""

    request: DistanceRequest
    shape: tuple[int, int]
    dtype: np.dtype[Any]

    @classmethod
    def from_request(cls, request: DistanceRequest) -> Self:
        X, Y = (as_floats(array) if is_sparse(array) else array for array in request.arrays)
        return cls(request._replace(arrays=[X, Y]), (X.shape[0], Y.shape[0]), request.dtype)

    def _read_rows(self, array: Any, rows: slice) -> Array:
        if self.request.spec.should_pack_bits(array) or is_c_array_of(array, array.dtype):
            return np.asarray(array[rows])
        return read_row_block(array, rows, get_float_dtype(array))

    def _create_block(self, rows: slice, columns: slice) -> PairwiseDistances:
        X, Y = self.request.arrays
        arrays = [self._read_rows(X, rows), self._read_rows(Y, columns)]
        try:
            distances = self.request._replace(arrays=arrays, n_jobs=1).preprocess()
        except ConstantRowError as error:
            row, name = error.args
            raise ConstantRowError(row + (rows if name == "X" else columns).start, name) from None
        assert distances is not None
        return distances

    def map_blocks[T](
        self,
        task: Callable[[PairwiseDistances, slice, slice], T],
        start: int,
        stop: int,
        n_jobs: int | None,
    ) -> list[T]:
        """``task(block, rows, columns)`` over rows ``start:stop``; ``rows`` count from start."""
        n_rows, n_columns = self.shape
        n_items = stop - start if n_rows > n_columns else n_columns
        # Each block preprocesses the shorter array again, so it is several times as long.
        n_features = self.request.arrays[0].shape[1]
        size = min(max(_BLOCK_VALUES // n_features, 4 * min(self.shape)), n_items // 2)
        size += 64 - size % 64

        def run_block(index: int) -> T:
            items = slice(index * size, min((index + 1) * size, n_items))
            if n_rows > n_columns:
                rows, columns = items, slice(0, n_columns)
            else:
                rows, columns = slice(0, stop - start), items
            block = self._create_block(slice(start + rows.start, start + rows.stop), columns)
            return task(block, rows, columns)

        return run_blocks(run_block, ceil_div(n_items, size), n_jobs, description="Distances")
