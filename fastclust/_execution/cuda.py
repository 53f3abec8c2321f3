"""The CUDA device: its memory, and launches short enough for Ctrl-C.

Nothing here imports CUDA, CuPy or PyTorch before a call needs the GPU.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._imports import import_dependency
from .._typing import Array
from ..kernels._compiler.arithmetic import ceil_div
from ..kernels._compiler.interrupts import defer_sigint
from ..kernels.cuda.layout import MIN_BLOCK_COUNT, THREAD_COUNT
from .progress import Progress

type DeviceArray = Any  # Of numba-cuda-mlir.
type NativeArray = Any  # Of the library that allocated it.

MIN_SCRATCH_BYTES, MAX_SCRATCH_BYTES = 1 << 25, 1 << 30
_LAUNCH_SECONDS = 0.1
# A term is one feature of one pair. The slowest GPUs take half a second for this many.
FIRST_LAUNCH_TERMS = 1 << 35
_MAX_LAUNCH_GROWTH = 32


def import_cuda() -> Any:
    try:
        cuda = import_dependency("numba_cuda_mlir.cuda")
    except ModuleNotFoundError as error:
        raise ImportError(
            "device='cuda' and CUDA arrays require numba-cuda-mlir. "
            "Install it with: pip install 'fastclust[cuda]'"
        ) from error
    if not cuda.is_available():
        raise RuntimeError(
            "device='cuda' requires an NVIDIA GPU and its driver, but CUDA found no device. "
            "Check nvidia-smi and CUDA_VISIBLE_DEVICES, or set device='cpu'."
        )
    return cuda


def import_kernels(module: str) -> Any:
    return import_dependency(f"fastclust.kernels.cuda.{module}")


class Device:
    """The current GPU, for input in host memory. Subclasses use the allocator of X's library."""

    def __init__(self) -> None:
        self.cuda = import_cuda()

    def _select(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def _allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NativeArray:
        return self.cuda.device_array(shape, dtype)

    def _is_out_of_memory(self, error: Exception) -> bool:
        return "OUT_OF_MEMORY" in str(error)

    def view(self, array: NativeArray) -> DeviceArray:
        return array

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Select the GPU. Its queued work ends before and after, on whichever stream."""
        with self._select():
            self.cuda.synchronize()
            try:
                yield
            finally:
                self.cuda.synchronize()

    def get_free_bytes(self) -> int:
        return int(self.cuda.current_context().get_memory_info().free)

    def get_scratch_bytes(self) -> int:
        """The budget for one batch. Memory that the allocator has cached is not reported free."""
        return min(max(self.get_free_bytes() // 4, MIN_SCRATCH_BYTES), MAX_SCRATCH_BYTES)

    def allocate(self, shape: tuple[int, ...], dtype: DTypeLike, what: str) -> NativeArray:
        try:
            return self._allocate(shape, np.dtype(dtype))
        except Exception as error:
            if not self._is_out_of_memory(error):
                raise
        size = math.prod(shape) * np.dtype(dtype).itemsize
        raise MemoryError(
            f"{what} needs {size / 2**30:,.2f} GiB, "
            f"but the GPU has {self.get_free_bytes() / 2**30:,.2f} GiB free."
        )

    def empty(
        self, shape: tuple[int, ...], dtype: DTypeLike, what: str = "A temporary array"
    ) -> DeviceArray:
        return self.view(self.allocate(shape, dtype, what))

    def upload(self, array: Array, what: str = "A temporary array") -> DeviceArray:
        copy = self.empty(array.shape, array.dtype, what)
        copy.copy_to_device(np.ascontiguousarray(array))
        return copy

    def launch(self, kernel: Any, block_count: int, *arguments: Any) -> None:
        """Extra blocks do nothing, and avoid Numba's warning about a small grid."""
        with defer_sigint():  # The first launch compiles.
            kernel[max(block_count, MIN_BLOCK_COUNT), THREAD_COUNT](*arguments)

    def launch_threads(self, kernel: Any, thread_count: int, *arguments: Any) -> None:
        self.launch(kernel, ceil_div(thread_count, THREAD_COUNT), *arguments)

    def run_ranges(
        self,
        task: Callable[[int, int], None],
        n_items: int,
        item_terms: int,
        max_size: int,
        description: str,
    ) -> None:
        """Call ``task(start, stop)`` on ranges of items, each sized by the time of the last.

        Results must not depend on the ranges. ``item_terms`` is an upper bound for one item.
        """
        start = 0
        size = min_size = max(FIRST_LAUNCH_TERMS // item_terms, 1)
        with Progress(n_items, description) as progress:
            while start < n_items:
                stop, start_time = min(start + min(size, max_size), n_items), perf_counter()
                task(start, stop)
                self.cuda.synchronize()
                growth = min(_LAUNCH_SECONDS / (perf_counter() - start_time), _MAX_LAUNCH_GROWTH)
                progress.advance(stop - start)
                start, size = stop, max(int((stop - start) * growth), min_size)
