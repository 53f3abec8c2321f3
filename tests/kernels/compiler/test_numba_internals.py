"""Private Numba names that are set or probed, whose removal would otherwise go unnoticed."""

import numba
from numba.core.caching import NullCache
from numba.np.ufunc import parallel

from fastclust.kernels._compiler import runtime
from fastclust.kernels._compiler.cache import KernelCache
from fastclust.kernels._compiler.decorators import kernel


def test_dispatcher_calls_the_cache(monkeypatch):
    assert isinstance(numba.njit(lambda: 0)._cache, NullCache)
    calls = []
    for name in "load_overload", "save_overload":
        monkeypatch.setattr(KernelCache, name, lambda *_, name=name: calls.append(name))
    assert kernel(lambda: 1)() == 1
    assert calls == ["load_overload", "save_overload"]


def test_probed_state_exists():
    assert isinstance(parallel._is_initialized, bool)
    assert runtime.get_compiler_lock() is not None
