"""What a bug report needs."""

import platform
import sys
from importlib import metadata

from ._config import get_setting
from ._execution.threads import get_thread_count
from .kernels._compiler.cache import PRECOMPILED_DIRECTORY, get_cache_directories
from .kernels._compiler.target import CPU_NAME, VECTOR_BYTES

_PACKAGES = ("fastclust", "numba", "llvmlite", "numpy", "scipy", "scikit-learn", "dask")


def _get_version(package: str) -> str:
    versions = (distribution.version for distribution in metadata.distributions(name=package))
    return next(versions, "not installed")


def show_versions() -> None:
    """Print versions, the CPU and its vector width, threads, and the cache directories."""
    entries = [
        ("python", " ".join(sys.version.split())),
        ("platform", platform.platform()),
        *((package, _get_version(package)) for package in _PACKAGES),
        ("cpu", CPU_NAME),
        ("vector width", f"{8 * VECTOR_BYTES} bits"),
        ("threads", f"{get_thread_count(None)} (threading={get_setting('threading')!r})"),
        ("precompiled", f"{len(list(PRECOMPILED_DIRECTORY.glob('*.bin')))} kernels"),
        *(
            ("cache", f"{directory} ({len(list(directory.glob('*.bin')))} kernels)")
            for directory in get_cache_directories()
        ),
    ]
    print("\n".join(f"{name:>12}: {value}" for name, value in entries))
