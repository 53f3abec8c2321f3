"""CPU and memory limits of this process, including those of its Linux control groups."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from .._config import get_setting
from ..kernels._compiler.runtime import get_layer_thread_count

_PROCESS_DIRECTORY = Path("/proc/self")
# Smaller allocations skip the check: importing NumPy and Numba already needs more.
_MEMORY_CHECK_THRESHOLD = 2**26
# NumPy's OpenBLAS is built for at most 64 threads, so that count is not a user's limit.
_MAX_BLAS_THREADS = 64


def _read_lines(path: Path) -> list[str]:
    try:
        return os.fsdecode(path.read_bytes()).splitlines()
    except OSError:
        return []


def _find_cgroup_directories(controller: str) -> Iterator[Path]:
    """Yield this process's cgroup and its ancestors, whose limits also apply (v1 and v2)."""
    memberships = [line.split(":", 2) for line in _read_lines(_PROCESS_DIRECTORY / "cgroup")]
    for mount in _read_lines(_PROCESS_DIRECTORY / "mountinfo"):
        if " - cgroup" not in mount:
            continue
        fields = mount.split()
        root, mount_point = fields[3:5]
        for _, controllers, cgroup in memberships:
            if " - cgroup2 " in mount:
                is_match = not controllers
            else:
                is_match = controller in set(controllers.split(",")) & set(fields[-1].split(","))
            if is_match:
                # A container mounts its own cgroup, so `root` is a prefix of the path.
                relative_path = Path(cgroup.removeprefix(root).lstrip("/"))
                for ancestor in (relative_path, *relative_path.parents):
                    yield mount_point / ancestor


def _read_integers(directory: Path, *file_names: str) -> list[int]:
    """Return the positive integers in the files; "max" and -1 mean no limit."""
    words = " ".join(line for name in file_names for line in _read_lines(directory / name)).split()
    return [int(word) for word in words if word.isdigit() and int(word) > 0]


@cache
def get_cpu_quota() -> int:
    """Return the cgroup CPU quota in cores, rounded up; ``sys.maxsize`` if there is none.

    ``joblib.cpu_count`` is slow to import, and reads only the root of the hierarchy.
    """
    core_count = sys.maxsize
    for directory in _find_cgroup_directories("cpu"):
        match _read_integers(directory, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period]:
                core_count = min(core_count, math.ceil(quota / period))
    return core_count


@lru_cache(maxsize=1)
def _find_thread_pools(module_count: int) -> list[Any]:
    """Return threadpoolctl's controllers. Only a new ``module_count`` repeats the slow search."""
    from threadpoolctl import ThreadpoolController

    return [
        pool
        for pool in ThreadpoolController().lib_controllers
        if getattr(pool, "threading_layer", None) not in ("disabled", "sequential")
    ]


def _get_thread_limits(core_count: int) -> Iterator[int]:
    """Yield the limits set by the environment, threadpoolctl and ``numba.set_num_threads``."""
    for name in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        limit = os.environ.get(name, "").partition(",")[0].strip()
        if limit.isdigit():
            yield int(limit)
    if "threadpoolctl" in sys.modules:
        for pool in _find_thread_pools(len(sys.modules)):
            thread_count = pool.num_threads or 0
            if thread_count >= core_count:
                continue
            # A variable such as OPENBLAS_NUM_THREADS is a limit on that library alone.
            variable = os.environ.get(f"{pool.internal_api.upper()}_NUM_THREADS")
            if pool.user_api != "blas" or (
                thread_count < _MAX_BLAS_THREADS and str(thread_count) != variable
            ):
                yield thread_count
    if layer_thread_count := get_layer_thread_count():
        yield layer_thread_count


def count_available_cores() -> int:
    """Return the cores that affinity, the cgroup quota and the caller's thread limits allow."""
    core_count = min(os.process_cpu_count() or 1, get_cpu_quota())
    return min([core_count, *(limit for limit in _get_thread_limits(core_count) if limit > 0)])


@cache
def get_memory_limit() -> int:
    """Return the least of physical memory and the cgroup memory limits, in bytes."""
    limits = [sys.maxsize]
    with suppress(AttributeError):  # Windows has no sysconf.
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for directory in _find_cgroup_directories("memory"):
        limits += _read_integers(directory, "memory.max", "memory.limit_in_bytes")
    return min(limits)


def require_memory(n_bytes: int, description: str) -> None:
    """Raise MemoryError if ``n_bytes`` exceeds the memory limit, before the process is killed."""
    if n_bytes > _MEMORY_CHECK_THRESHOLD and n_bytes > (limit := get_memory_limit()):
        raise MemoryError(
            f"{description} needs {n_bytes / 2**30:,.1f} GiB, "
            f"but the memory limit of this machine or container is {limit / 2**30:,.1f} GiB."
        )


def get_working_memory_bytes() -> int:
    """The budget for optional temporaries."""
    mebibytes = get_setting("working_memory")
    if mebibytes is None:
        # Nobody can have changed scikit-learn's setting without importing it.
        sklearn_config = getattr(sys.modules.get("sklearn"), "get_config", None)
        mebibytes = sklearn_config()["working_memory"] if sklearn_config else 1024
        # The default of 1024 MiB is all that a small container has.
        mebibytes = min(mebibytes, get_memory_limit() / 2**20 / 4)
    return int(min(mebibytes * 2**20, sys.maxsize))
