"""The decorators that compile every CUDA kernel, and the only place that sets their options."""

from collections.abc import Callable
from typing import Any, cast

from numba_cuda_mlir import cuda

from .layout import THREAD_COUNT

type DeviceArray = Any


def kernel(function: Callable[..., None], **options: Any) -> Any:
    """Compile lazily, with IEEE arithmetic and a disk cache."""
    return cuda.jit(cache=True, annotations_as_signatures=False, **options)(function)


def tile_kernel(function: Callable[..., None]) -> dict[int, Any]:
    """A kernel for each item size. In float32, registers allow two blocks per multiprocessor.

    Here ``fastmath`` reorders nothing. In float32 alone, it flushes subnormal numbers to zero
    and takes square roots in one instruction, with a relative error of at most 2**-23.
    """
    return {
        itemsize: kernel(function, fastmath=True, launch_bounds=(THREAD_COUNT, block_count))
        for itemsize, block_count in ((4, 2), (8, 1))
    }


def inline[F: Callable[..., Any]](function: F) -> F:
    """Compile into the calling kernel."""
    options = {"device": True, "forceinline": True, "annotations_as_signatures": False}
    return cast(F, cuda.jit(**options)(function))
