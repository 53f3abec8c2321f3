"""Running one kernel body under ``prange``, or on plain threads where that is unsafe."""

import ctypes
import multiprocessing
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import numba
import numpy as np

from .._config import get_setting
from ..kernels._compiler.interrupts import defer_sigint
from ..kernels._compiler.parallel import get_compiled_address, run_workers_in_prange
from ..kernels._compiler.runtime import get_openmp_vendor, is_tbb_usable
from .threads import run_blocks

_FORKED_WITHOUT_EXEC = 0x40  # A flag that Linux keeps for each process.
_IMPORT_PID = os.getpid()


@cache
def _is_child_process(pid: int) -> bool:
    """GNU OpenMP kills or hangs a forked child, and a pool's workers share the cores."""
    if pid != _IMPORT_PID or multiprocessing.current_process().name != "MainProcess":
        return True
    # The fork may have come before this module was imported.
    with suppress(OSError):
        flags = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]
        return bool(int(flags) & _FORKED_WITHOUT_EXEC)
    return False


@cache
def _load_tbb() -> bool:
    """Load the ``tbb`` wheel's library, which is off the search path; return if TBB is usable."""
    with suppress(metadata.PackageNotFoundError, OSError):
        for file in metadata.files("tbb") or ():
            if file.name == "libtbb.so.12":
                ctypes.CDLL(str(file.locate()))
    return is_tbb_usable()


def _get_layer() -> str | None:
    """Return Numba's threading layer, or None if it has not started."""
    try:
        return str(numba.threading_layer())
    except ValueError:
        return None


def _would_start_safe_layer() -> bool:
    """Whether the layer that Numba would choose tolerates both ``fork`` and other threads."""
    requested = str(numba.config.THREADING_LAYER).lower()
    if requested == "default":
        candidates = numba.config.THREADING_LAYER_PRIORITY
    else:
        candidates = ["tbb"] if requested.endswith("safe") else [requested]
    for layer in candidates:
        if layer == "workqueue" or (layer == "omp" and sys.platform == "linux"):
            return False
        if layer == "tbb" and _load_tbb():
            return True
        if layer == "omp" and (vendor := get_openmp_vendor()):
            return vendor != "GNU"
    return False


def _start_layer() -> None:
    # Starting the layer fixes multiprocessing's start method, which is the caller's to choose.
    is_unset = multiprocessing.get_start_method(allow_none=True) is None
    numba.get_num_threads()
    if is_unset:
        multiprocessing.set_start_method(None, force=True)


def _prepare_prange() -> bool:
    """Return whether to use ``prange`` now, and start the threading layer if so."""
    mode = get_setting("threading")
    is_main_thread = threading.current_thread() is threading.main_thread()
    if mode == "threads" or not is_main_thread or _is_child_process(os.getpid()):
        return False
    if _get_layer() is None:
        if not _would_start_safe_layer() and mode == "auto":
            return False
        with defer_sigint():
            _start_layer()
    # Concurrent regions abort the workqueue layer, and native threads cannot be detected.
    return _get_layer() != "workqueue" or (mode == "prange" and threading.active_count() == 1)


def run_workers(
    kernel: Callable[..., None], thread_count: int, *args: Any, workers_per_thread: int = 1
) -> None:
    """Call ``kernel(*args, worker_index, worker_count)`` for each worker, on several threads.

    With more than one worker per thread, a thread that starts late or is slow runs fewer.
    """
    worker_count = thread_count * workers_per_thread if thread_count > 1 else 1
    pending = np.ones(worker_count, bool)
    if thread_count > 1 and _prepare_prange():
        # Numba's own thread count ignores n_jobs and container limits.
        previous_count = numba.get_num_threads()
        try:
            numba.set_num_threads(min(thread_count, numba.config.NUMBA_NUM_THREADS))
            with numba.parallel_chunksize(1):
                run_workers_in_prange(get_compiled_address(kernel, args), args, pending)
        finally:
            numba.set_num_threads(previous_count)
    # An exception cannot leave ``prange``, so a worker that raised one runs again here.
    if worker_indices := pending.nonzero()[0].tolist():
        run_blocks(
            lambda i: kernel(*args, worker_indices[i], worker_count),
            len(worker_indices),
            thread_count,
        )
