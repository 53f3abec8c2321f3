"""The state of Numba's compiler and threading layer, read without starting either."""

import sys
from importlib import import_module
from typing import Any


def get_compiler_lock() -> Any:
    """The reentrant lock that compilation holds, or None before Numba is imported."""
    module = sys.modules.get("numba.core.compiler_lock")
    lock = getattr(module, "global_compiler_lock", None)  # The import may be under way.
    return lock and lock._lock


def get_layer_thread_count() -> int | None:
    """``numba.get_num_threads()``, or None where that call would start the threading layer."""
    parallel: Any = sys.modules.get("numba.np.ufunc.parallel")
    return parallel._get_num_threads() if getattr(parallel, "_is_initialized", False) else None


def is_tbb_usable() -> bool:
    try:
        import_module("numba.np.ufunc.parallel")._check_tbb_version_compatible()
        import_module("numba.np.ufunc.tbbpool")
    except ImportError:
        return False
    return True


def get_openmp_vendor() -> str | None:
    """The vendor of the OpenMP layer, or None if Numba has none."""
    try:
        return str(import_module("numba.np.ufunc.omppool").openmp_vendor)
    except ImportError:
        return None
