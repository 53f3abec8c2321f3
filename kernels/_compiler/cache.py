"""A disk cache for compiled kernels that cannot go stale, collide or stop a call.

Numba's own cache watches only the kernel's file, shares one index between signatures
(which races between processes), and cannot be read from a read-only directory. Here each
signature is one file, written atomically and named after all that determines its code.
"""

import os
import pickle
import re
import stat
import sysconfig
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import serialize, types
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.misc.appdirs import AppDirs

from .interrupts import defer_sigint
from .target import PRECOMPILED_TARGETS, TARGET
from .timer import compilation_timer

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_PACKAGE_NAME = __name__.rsplit(".", 2)[0]
_CONFIG: Any = numba.config
PRECOMPILED_DIRECTORY = _PACKAGE_DIRECTORY / "precompiled"
_HAS_PRECOMPILED = PRECOMPILED_DIRECTORY.is_dir()
# Each library keeps its binary interface within these components of its version.
_VERSIONS = (
    sysconfig.get_config_var("SOABI"),
    numba.__version__.split(".")[:2],
    llvmlite.__version__.split(".")[:2],
    np.__version__.split(".")[:1],
)
_DIGEST_SIZE = sha256().digest_size
_RELATIVE_IMPORT = re.compile(r"^ *from (\.[\w.]*) import (\([^)]*|.*)", re.MULTILINE)

# Read at import: a later upgrade on disk must not relabel the code that is loaded.
_SOURCES = {
    ".".join([_PACKAGE_NAME, *path.relative_to(_PACKAGE_DIRECTORY).with_suffix("").parts]): (
        path.read_text("utf-8")
    )
    for path in _PACKAGE_DIRECTORY.rglob("*.py")
}


@cache
def get_cache_directories() -> tuple[Path, ...]:
    """Directories to read from in turn; the first writable one takes new code."""
    if _CONFIG.CACHE_DIR:
        roots = [Path(_CONFIG.CACHE_DIR)]
    else:
        user_directory = AppDirs("fastclust", appauthor=False).user_cache_dir
        roots = [_PACKAGE_DIRECTORY / "__pycache__", Path(user_directory)]
    # With no home directory "~" stays unexpanded, and would land in the working directory.
    return tuple(root / "fastclust-kernels" for root in roots if not str(root).startswith("~"))


@cache
def _find_dependencies(module: str) -> frozenset[str]:
    """This module, and those of the package that it imports, directly or not."""
    dependencies = {module}
    for relative_name, imported in _RELATIVE_IMPORT.findall(_SOURCES[module]):
        parent = resolve_name(relative_name, module.rpartition(".")[0])
        candidates = {parent, *(f"{parent}.{name}" for name in re.findall(r"\w+", imported))}
        dependencies.update(*map(_find_dependencies, candidates & _SOURCES.keys()))
    return frozenset(dependencies)


def _find_classes(argument_types: Any) -> Iterator[type]:
    """The named tuples in a signature, whose methods are compiled into the kernel."""
    for argument_type in argument_types:
        if isinstance(argument_type, types.BaseNamedTuple):
            yield argument_type.instance_class
        if isinstance(argument_type, types.BaseTuple):
            yield from _find_classes(argument_type)


def _read_trusted(path: Path) -> bytes:
    """The file's content, or nothing if a user who cannot edit our source could write it."""
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        if os.name == "posix" and (
            status.st_uid not in (0, os.geteuid(), os.stat(__file__).st_uid)
            or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
        ):
            return b""
        return file.read()


def _compute_digest(file_name: str, payload: bytes) -> bytes:
    """It covers the name, so that a renamed entry cannot run as another kernel."""
    return sha256(file_name.encode() + payload).digest()


class KernelCache(NullCache):  # type: ignore[misc]
    """The cache of one kernel, in the form that Numba's dispatcher calls."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self._function = function
        self._options = str(options)

    def _get_file_name(self, signature: Any, target: str) -> str | None:
        """None if the code depends on a caller's class, whose edits we cannot detect."""
        definitions = [self._function, *_find_classes(getattr(signature, "args", signature))]
        modules = {definition.__module__ for definition in definitions}
        if not modules <= _SOURCES.keys():
            return None
        dependencies = sorted(set().union(*map(_find_dependencies, modules)))
        names = [(definition.__module__, definition.__qualname__) for definition in definitions]
        settings = (_CONFIG.BOUNDSCHECK, int(_CONFIG.OPT), _CONFIG.DEBUGINFO_DEFAULT, self._options)
        key = repr((names, str(signature), _VERSIONS, settings, target))
        digest = sha256("".join([key, *map(_SOURCES.__getitem__, dependencies)]).encode())
        return f"{self._function.__name__}-{digest.hexdigest()[:24]}.bin"

    def _read_entries(self, signature: Any) -> Iterator[tuple[str, bytes]]:
        if (name := self._get_file_name(signature, TARGET)) is None:
            return
        for directory in get_cache_directories():
            with suppress(OSError):
                yield name, _read_trusted(directory / name)
        # These are part of the package, and as trusted as its source.
        for target in PRECOMPILED_TARGETS if _HAS_PRECOMPILED else ():
            name = str(self._get_file_name(signature, target))
            with suppress(OSError):
                yield name, (PRECOMPILED_DIRECTORY / name).read_bytes()

    def _load(self, signature: Any, target_context: Any) -> Any:
        with defer_sigint():  # The first load imports Numba's registries.
            target_context.refresh()
            for name, stored in self._read_entries(signature):
                digest, payload = stored[:_DIGEST_SIZE], stored[_DIGEST_SIZE:]
                # LLVM aborts the process on damaged object code, so check it first.
                if _compute_digest(name, payload) == digest:
                    return CompileResult._rebuild(target_context, *pickle.loads(payload))
        return None

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if (result := self._load(sig, target_context)) is None:
            compilation_timer.start((self, sig))
        return result

    def save_overload(self, sig: Any, cres: Any) -> None:
        compilation_timer.stop((self, sig))
        name = self._get_file_name(sig, TARGET)
        if name is None or cres.library.has_dynamic_globals:  # Addresses in this process.
            return
        payload = serialize.dumps(cres._reduce())
        for directory in get_cache_directories():
            temporary_path = directory / f"{uuid.uuid4().hex}.tmp"
            try:
                directory.mkdir(parents=True, exist_ok=True)
                temporary_path.touch(0o644, exist_ok=False)
                temporary_path.write_bytes(_compute_digest(name, payload) + payload)
                os.replace(temporary_path, directory / name)
            except OSError:
                with suppress(OSError):
                    temporary_path.unlink()
            else:
                return
