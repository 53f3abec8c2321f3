"""The `ChunkedArray` of a Dask array, whose chunks are processed where they are stored."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate as accumulate_sums
from itertools import repeat
from typing import Any, Self

import dask
import dask.array as da
import numpy as np

from .._config import get_setting
from .._typing import Array
from .chunked import Chunk, ChunkedArray, LocalChunkedArray, OutputSpec

_FAN_IN = 8


def compute_dask_tasks(tasks: Any) -> Any:
    """Run on the ``client`` setting, or else on Dask's default scheduler."""
    return dask.compute(tasks, scheduler=get_setting("client"))[0]


def _wrap_as_delayed(value: Any) -> Any:
    """A value that is in the graph once, however many tasks use it."""
    return dask.delayed(value, traverse=False)


def _as_readonly(values: Array, dtype: np.dtype[Any] | None) -> Array:
    view = np.require(values, dtype, ["C", "A", "E"]).view()
    view.setflags(write=False)
    return view


def _call_on_chunk(
    job: tuple[Any, ...], X: Array, weights: Array | None, start: int, cached: Any, *aligned: Any
) -> Any:
    dtype, function, args = job
    chunk = Chunk(
        np.asarray(X) if dtype is None else _as_readonly(X, dtype),
        slice(0, len(X)),
        start,
        None if weights is None else _as_readonly(weights, None),
        None if cached is None else cached[1],
    )
    return function(chunk, *aligned, *args)


def _reduce_chunk(chunk: Chunk, *aligned_and_job: Any) -> Any:
    *aligned, (row_cost, functions, args) = aligned_and_job
    # Dask already runs a chunk on each of its threads.
    local = LocalChunkedArray(chunk.source, row_cost, n_jobs=1)
    local.weights = chunk.weights
    return local.reduce(*functions, *args, aligned=aligned)


def _call_and_cache(chunk: Chunk, function: Callable[..., Any], *args: Any) -> tuple[Any, Any]:
    return function(chunk, *args), chunk.cache


def _call_on_cache(job: tuple[Any, ...], cached: tuple[Any, Any]) -> Any:
    function, args = job
    return function(cached[1], *args)


def _fill_chunk(
    chunk: Chunk, function: Callable[..., None], outputs: Sequence[OutputSpec], *args: Any
) -> list[Array]:
    arrays = [np.empty((len(chunk.source), *tail), dtype) for tail, dtype in outputs]
    function(chunk, *args, *arrays)
    return arrays


class DaskChunkedArray(ChunkedArray):
    """A Dask array whose chunks hold complete rows and have known sizes.

    With a ``dtype``, each chunk is converted to a read-only C-contiguous array of it.
    """

    is_local = False

    def __init__(
        self, array: Any, row_cost: float, n_jobs: int | None, dtype: np.dtype[Any] | None = None
    ) -> None:
        self.array = array
        self.shape = array.shape
        self.dtype = array.dtype if dtype is None else dtype
        self.row_cost = row_cost
        self.n_jobs = n_jobs
        self._chunk_dtype = dtype
        self._sizes = [size for size in array.chunks[0] if size]
        self._starts = list(accumulate_sums(self._sizes[:-1], initial=0))
        self.chunk_count = len(self._sizes)
        self._cached: Sequence[Any] = ()

    def _align(self, array: Any) -> Any:
        chunks = (self.array.chunks[0], *array.shape[1:])
        if isinstance(array, da.Array):
            return array.rechunk(chunks)
        return da.from_array(array, chunks, name=False)

    def _split(self, array: Any) -> list[Any]:
        """The delayed slice of ``array`` for each chunk that has rows."""
        if array is None:
            return [None] * self.chunk_count
        slices = zip(self._align(array).to_delayed().ravel(), self.array.chunks[0], strict=True)
        return [delayed for delayed, size in slices if size]

    @cached_property
    def _chunks(self) -> list[Any]:
        return self._split(self.array)

    @cached_property
    def _persisted_weights(self) -> Any:
        """Sent once. The workers keep them for as long as this reference exists."""
        if self.weights is None:
            return None
        return self._align(self.weights).persist(scheduler=get_setting("client"))

    def _create_tasks(
        self,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        aligned: Sequence[Any] = (),
        *,
        is_lazy: bool = False,
    ) -> list[Any]:
        job = _wrap_as_delayed((self._chunk_dtype, function, args))
        # A lazy result may outlive the client that holds the weights and the caches.
        weights = self._split(None if is_lazy else self._persisted_weights)
        caches = self._cached if self._cached and not is_lazy else repeat(None)
        columns = self._chunks, weights, self._starts, caches, *map(self._split, aligned)
        return [dask.delayed(_call_on_chunk)(job, *row) for row in zip(*columns, strict=False)]

    def map[T](
        self,
        function: Callable[..., T],
        *args: Any,
        aligned: Sequence[Any] = (),
        description: str | None = None,
    ) -> Iterator[T]:
        yield from compute_dask_tasks(self._create_tasks(function, args, aligned))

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
        job = self.row_cost, (accumulate, create_accumulator, combine), args
        tasks = self._create_tasks(_reduce_chunk, (job,), aligned)
        while len(tasks) > 1:
            groups = (tasks[first : first + _FAN_IN] for first in range(0, len(tasks), _FAN_IN))
            tasks = [dask.delayed(combine)(group) for group in groups]
        result: T = compute_dask_tasks(tasks[0])
        return result

    def take(self, indices: Array) -> Array:
        order = np.argsort(indices, stable=True)
        groups = np.split(indices[order], indices[order].searchsorted(self._starts[1:]))
        tasks = [
            chunk[group - start]
            for chunk, group, start in zip(self._chunks, groups, self._starts, strict=True)
            if len(group)
        ]
        rows = np.empty((len(indices), *self.shape[1:]), self.dtype)
        if tasks:
            rows[order] = np.concatenate(compute_dask_tasks(tasks))
        return rows

    def map_and_cache[T](self, function: Callable[..., T], *args: Any) -> Iterator[T]:
        # The workers keep each result and its cache until the next call.
        self._cached = ()
        tasks = self._create_tasks(_call_and_cache, (function, *args))
        self._cached = dask.persist(*tasks, scheduler=get_setting("client"))
        yield from compute_dask_tasks([pair[0] for pair in self._cached])

    def map_cached[T](self, function: Callable[..., T], *args: Any) -> Iterator[T]:
        job = _wrap_as_delayed((function, args))
        yield from compute_dask_tasks(
            [dask.delayed(_call_on_cache)(job, pair) for pair in self._cached]
        )

    def fill(
        self, function: Callable[..., None], outputs: Sequence[OutputSpec], *args: Any
    ) -> list[Array]:
        tasks = self._create_tasks(_fill_chunk, (function, outputs, *args), is_lazy=True)
        parts = list(zip(tasks, self._sizes, strict=True))
        return [
            da.concatenate([da.from_delayed(task[i], (size, *tail), dtype) for task, size in parts])
            for i, (tail, dtype) in enumerate(outputs)
        ]

    def convert(self, function: Callable[[Array], Array], dtype: np.dtype[Any]) -> Self:
        array = self.array.map_blocks(function, meta=np.empty((0, 0), dtype))
        converted = type(self)(array, self.row_cost, self.n_jobs, dtype)
        converted.weights = self.weights
        return converted

    def gather(self, *arrays: Any) -> tuple[Array, ...]:
        return tuple(compute_dask_tasks(arrays))
