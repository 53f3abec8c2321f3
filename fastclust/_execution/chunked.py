"""`ChunkedArray`: functions mapped over chunks of rows, wherever the rows are stored.

The functions and their arguments may be sent to a Dask worker, so they must be picklable, and
a kernel must be called from a module-level function: a pickled kernel loses its disk cache.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from .._typing import Array
from ..kernels._compiler.arithmetic import ceil_div
from .limits import require_memory
from .threads import BLOCK_COST, THREAD_COST, get_thread_count, run_blocks

# The trailing shape and the dtype of a result that has one entry per row.
type OutputSpec = tuple[tuple[int, ...], Any]

MAX_PENDING_RESULTS = 64
_ROW_ALIGNMENT = 32  # A multiple of the panel width on every CPU.
_BASE_CHUNK_COUNT = 16
# More chunks than `_BASE_CHUNK_COUNT` need this many rows each, or merging their results dominates.
_MIN_EXTRA_CHUNK_SIZE = 2048


def choose_chunk_size(row_count: int, row_cost: float, min_cost: float) -> int:
    """Rows per chunk, such that a chunk takes from ``min_cost`` to `BLOCK_COST` nanoseconds."""
    total = row_count * row_cost
    extra_count = row_count // _MIN_EXTRA_CHUNK_SIZE
    count = int(min(total // min_cost, max(extra_count, _BASE_CHUNK_COUNT), MAX_PENDING_RESULTS))
    if count > _BASE_CHUNK_COUNT:
        count -= count % _BASE_CHUNK_COUNT
    count = max(count, int(total // BLOCK_COST), 1)
    count += count % 2  # An even number of equal chunks keeps two threads busy.
    return ceil_div(row_count, count * _ROW_ALIGNMENT) * _ROW_ALIGNMENT


@dataclass(slots=True)
class Chunk:
    """``source[rows]``, which are the rows of the array from index ``start``.

    They are not sliced in advance, because a slice of a column-major or sparse matrix is slow
    to read. ``cache`` is the value that `ChunkedArray.map_and_cache` stored.
    """

    source: Any
    rows: slice
    start: int
    weights: Array | None = None
    cache: Any = None

    @property
    def X(self) -> Any:
        return self.source[self.rows]


class ChunkedArray(ABC):
    """An array and optional row weights, in chunks of rows that do not depend on ``n_jobs``.

    ``aligned`` arrays have an entry for each row, or are None. A function receives their
    slices after the chunk.
    """

    is_local: ClassVar[bool]
    array: Any
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    chunk_count: int
    n_jobs: int | None
    weights: Array | None = None  # Must be set before the first pass.

    @abstractmethod
    def map[T](
        self,
        function: Callable[..., T],
        *args: Any,
        aligned: Sequence[Any] = (),
        description: str | None = None,
    ) -> Iterator[T]:
        """Yield ``function(chunk, *aligned_slices, *args)`` for each chunk, in row order."""

    @abstractmethod
    def reduce[T](
        self,
        accumulate: Callable[..., None],
        create_accumulator: Callable[[], T],
        combine: Callable[[list[T]], T],
        *args: Any,
        aligned: Sequence[Any] = (),
        max_accumulators: int = 1,
        description: str | None = None,
    ) -> T:
        """Call ``accumulate(chunk, *aligned_slices, *args, accumulator)`` for each chunk.

        ``max_accumulators`` bounds the memory, and so the threads, of one process. ``combine``
        merges accumulators in a fixed order, and must not modify them.
        """

    @abstractmethod
    def take(self, indices: Array) -> Array:
        """Return a dense copy of the rows at ``indices``."""

    @abstractmethod
    def map_and_cache[T](self, function: Callable[..., T], *args: Any) -> Iterator[T]:
        """`map` for a function that sets ``chunk.cache``, which later passes receive."""

    @abstractmethod
    def map_cached[T](self, function: Callable[..., T], *args: Any) -> Iterator[T]:
        """Yield ``function(chunk.cache, *args)`` for each chunk, without reading its rows."""

    @abstractmethod
    def fill(
        self, function: Callable[..., None], outputs: Sequence[OutputSpec], *args: Any
    ) -> list[Array]:
        """Return new arrays that are filled by ``function(chunk, *args, *output_slices)``.

        They are lazy unless `is_local`.
        """

    @abstractmethod
    def convert(self, function: Callable[[Array], Array], dtype: np.dtype[Any]) -> Self:
        """Apply a row-wise ``function`` that returns a new C-contiguous array of ``dtype``."""

    @abstractmethod
    def gather(self, *arrays: Any) -> tuple[Array, ...]:
        """Load `array`, results of `fill` or slices of them into memory."""


class LocalChunkedArray(ChunkedArray):
    """A NumPy array, memmap or CSR matrix. ``row_cost`` is nanoseconds per row and pass."""

    is_local = True

    def __init__(
        self, array: Any, row_cost: float, n_jobs: int | None, min_chunk_cost: float = THREAD_COST
    ) -> None:
        self.array = array
        self.shape = array.shape
        self.dtype = array.dtype
        self.row_cost = row_cost
        self.min_chunk_cost = min_chunk_cost
        self.n_jobs = n_jobs
        self._chunks: list[Chunk] = []
        row_count = self.shape[0]
        if row_count * row_cost < 2 * THREAD_COST:
            self.chunk_size = row_count
            self.chunk_count = 1
        else:
            self.chunk_size = choose_chunk_size(row_count, row_cost, min_chunk_cost)
            self.chunk_count = ceil_div(row_count, self.chunk_size)

    @property
    def chunks(self) -> list[Chunk]:
        if not self._chunks:
            for start in range(0, self.shape[0], self.chunk_size):
                rows = slice(start, min(start + self.chunk_size, self.shape[0]))
                weights = None if self.weights is None else self.weights[rows]
                self._chunks.append(Chunk(self.array, rows, start, weights))
        return self._chunks

    def map[T](
        self,
        function: Callable[..., T],
        *args: Any,
        aligned: Sequence[Any] = (),
        description: str | None = None,
    ) -> Iterator[T]:
        chunks = self.chunks
        if len(chunks) == 1:
            yield function(chunks[0], *aligned, *args)
            return

        def process_batch(batch: list[Chunk]) -> list[T]:
            return run_blocks(
                lambda i: function(batch[i], *_slice_rows(aligned, batch[i].rows), *args),
                len(batch),
                self.n_jobs,
                description=description,
            )

        batch_size = len(chunks)  # A progress bar covers one batch.
        if description is None and batch_size > MAX_PENDING_RESULTS:
            batch_size = max(MAX_PENDING_RESULTS, 4 * get_thread_count(self.n_jobs))
        for first in range(0, len(chunks), batch_size):
            yield from process_batch(chunks[first : first + batch_size])

    def reduce[T](
        self,
        accumulate: Callable[..., None],
        create_accumulator: Callable[[], T],
        combine: Callable[[list[T]], T],
        *args: Any,
        aligned: Sequence[Any] = (),
        max_accumulators: int = 1,
        description: str | None = None,
    ) -> T:
        chunks = self.chunks
        count = min(max(max_accumulators, 1), len(chunks))
        accumulators = [create_accumulator() for _ in range(count)]
        run_blocks(
            lambda i: accumulate(
                chunks[i], *_slice_rows(aligned, chunks[i].rows), *args, accumulators[i % count]
            ),
            len(chunks),
            self.n_jobs,
            get_dependencies=lambda i: [i - count] if i >= count else [],
            description=description,
        )
        return accumulators[0] if count == 1 else combine(accumulators)

    def take(self, indices: Array) -> Array:
        if isinstance(self.array, np.ndarray):
            if self.array.flags.c_contiguous:  # Otherwise `take` would copy the whole array.
                return self.array.take(indices, axis=0)
            return np.asarray(self.array[indices])
        return np.asarray(self.array[indices].toarray())

    def map_and_cache[T](self, function: Callable[..., T], *args: Any) -> Iterator[T]:
        return self.map(function, *args)

    def map_cached[T](self, function: Callable[..., T], *args: Any) -> Iterator[T]:
        if self.shape[0] < THREAD_COST:  # A cache is read in about a nanosecond per row.
            return (function(chunk.cache, *args) for chunk in self.chunks)
        return self.map(lambda chunk: function(chunk.cache, *args))

    def fill(
        self, function: Callable[..., None], outputs: Sequence[OutputSpec], *args: Any
    ) -> list[Array]:
        row_count = self.shape[0]
        row_bytes = sum(np.dtype(dtype).itemsize * sum(tail or (1,)) for tail, dtype in outputs)
        require_memory(row_count * row_bytes, f"A result for {row_count:,} rows")
        arrays = [np.empty((row_count, *tail), dtype) for tail, dtype in outputs]
        chunks = self.chunks
        if len(chunks) == 1:
            function(chunks[0], *args, *arrays)
        else:
            run_blocks(
                lambda i: function(chunks[i], *args, *_slice_rows(arrays, chunks[i].rows)),
                len(chunks),
                self.n_jobs,
            )
        return arrays

    def convert(self, function: Callable[[Array], Array], dtype: np.dtype[Any]) -> Self:
        array = function(self.array)
        array.setflags(write=False)
        converted = type(self)(array, self.row_cost, self.n_jobs, self.min_chunk_cost)
        converted.weights = self.weights
        return converted

    def gather(self, *arrays: Any) -> tuple[Array, ...]:
        return arrays


def _slice_rows(arrays: Sequence[Any], rows: slice) -> list[Any]:
    return [None if array is None else array[rows] for array in arrays]
