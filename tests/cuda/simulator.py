"""Numba's CUDA simulator in the place of numba-cuda-mlir, and a stand-in for CuPy.

The simulator runs each CUDA thread as a Python thread, so blocks shrink to 4 by 4 threads.
"""

import importlib.util
import sys
import threading
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace

import numpy as np
from numba.cuda.simulator import kernel as simulated
from numba.cuda.simulator.cudadrv.devicearray import FakeCUDAArray

import fastclust.metrics._silhouette.cuda.sums  # noqa: F401 (Its constants are patched.)
from fastclust._execution import cuda as execution

MEMORY_BYTES = 1 << 26
SMALL_LAYOUT = {
    "LANES": 4,
    "THREAD_COUNT": 16,
    "PANEL_ROWS": 32,
    "CHUNK_SIZE": 64,
    "CHUNK_FEATURES": 2,
    "MIN_BLOCK_COUNT": 2,
}


def allocate(shape, dtype):
    """Memory whose unwritten elements would show in a result."""
    if np.prod(shape) * np.dtype(dtype).itemsize > MEMORY_BYTES:
        raise MemoryError("CUDA_ERROR_OUT_OF_MEMORY")
    return np.full(shape, np.nan if np.dtype(dtype).kind == "f" else 111, dtype)


def allocate_shared(shape, dtype, alignment=None):
    block = threading.current_thread()._manager
    return vars(block).setdefault(sys._getframe(1).f_lineno, allocate(shape, dtype))


def select_vector(array, index, size):
    *leading, start = index if isinstance(index, tuple) else (index,)
    assert start % size == 0 and 0 <= start <= array.shape[-1] - size
    return array[*leading, start : start + size]


def store_vector(array, index, vector, alignment):
    select_vector(array, index, len(vector))[:] = vector


def compile_function(function, device=False, **options):
    def run_thread(*arguments):
        with np.errstate(all="ignore"):
            function(*(a._item._ary if hasattr(a, "_item") else a for a in arguments))

    return function if device else simulated.FakeCUDAKernel(run_thread, device=False)


class SimulatedCuda:
    """What fastclust uses of ``numba_cuda_mlir.cuda``. The rest is the simulator's own."""

    local = SimpleNamespace(array=allocate)
    shared = SimpleNamespace(array=allocate_shared)
    vector = SimpleNamespace(
        load=lambda array, index, size, alignment: select_vector(array, index, size).copy(),
        store=store_vector,
    )

    def __getattr__(self, name):
        return getattr(simulated._get_kernel_context(), name)

    def jit(self, **options):
        return partial(compile_function, **options)

    def device_array(self, shape, dtype):
        return FakeCUDAArray(allocate(shape, dtype))

    def as_cuda_array(self, array, sync):
        assert array.data.flags.c_contiguous
        return FakeCUDAArray(array.data)

    def synchronize(self):
        pass

    def current_context(self):
        return SimpleNamespace(get_memory_info=lambda: SimpleNamespace(free=MEMORY_BYTES))


class CupyArray:
    """Like ``cupy.ndarray``, it has no implicit conversion to NumPy."""

    device = SimpleNamespace(id=0)

    def __init__(self, data):
        self.data, self.shape, self.dtype, self.ndim = data, data.shape, data.dtype, data.ndim

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __len__(self):
        return len(self.data)

    def __getitem__(self, index):
        return CupyArray(self.data[index.data if isinstance(index, CupyArray) else index])

    def __setitem__(self, index, value):
        self.data[index] = value

    @property
    def T(self):
        return CupyArray(self.data.T)

    def reshape(self, shape):
        return CupyArray(self.data.reshape(shape))

    def get(self):
        return self.data.copy()


CUPY = SimpleNamespace(
    ndarray=CupyArray,
    cuda=SimpleNamespace(Device=nullcontext),
    empty=lambda shape, dtype: CupyArray(allocate(shape, dtype)),
    asarray=lambda array, dtype=None, order=None: CupyArray(
        np.asarray(array.data if isinstance(array, CupyArray) else array, dtype, order)
    ),
    hstack=lambda arrays: CupyArray(np.hstack([array.data for array in arrays])),
)


def install(monkeypatch):
    """Make fastclust launch private copies of its kernels in the simulator."""
    cuda, modules = SimulatedCuda(), {}
    for name, module in list(sys.modules.items()):
        if name.startswith("fastclust.") and "cuda" in name:
            for constant in SMALL_LAYOUT.keys() & vars(module).keys():
                monkeypatch.setattr(module, constant, SMALL_LAYOUT[constant])
    with monkeypatch.context() as imports:
        imports.setitem(sys.modules, "numba_cuda_mlir", SimpleNamespace(cuda=cuda))
        for name in "decorators", "distances", "rows", "bounds":
            spec = importlib.util.find_spec(f"fastclust.kernels.cuda.{name}")
            modules[spec.name] = module = importlib.util.module_from_spec(spec)
            imports.setitem(sys.modules, spec.name, module)
            spec.loader.exec_module(module)
    modules["numba_cuda_mlir.cuda"] = cuda
    cuda.is_available = lambda: True
    monkeypatch.setattr(execution, "import_dependency", modules.__getitem__)
    monkeypatch.setitem(sys.modules, "cupy", CUPY)
