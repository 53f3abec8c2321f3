"""Lazy imports that tolerate Ctrl-C, ``fork`` on another thread and interpreter shutdown."""

import os
import sys
import threading
import time
from collections.abc import Callable
from functools import cache
from importlib import import_module
from types import FrameType
from typing import Any

import lazy_loader

from .kernels._compiler.interrupts import defer_sigint
from .kernels._compiler.runtime import get_compiler_lock

type ModuleAttributes = tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]

# Bounds the wait for an import that itself waits for the forking thread.
_FORK_TIMEOUT_SECONDS = 30
_EXECUTOR_MODULES = ("concurrent.futures.thread", "concurrent.futures.process")
_threading: Any = threading  # For its shutdown state, which has no public API.
_shutdown_lock = threading.Lock()
_fork_state = threading.local()


@cache
def import_dependency(name: str) -> Any:
    """Import a module within a call. Ctrl-C is deferred, because a retry could fail."""
    with defer_sigint():
        _import_executors_after_shutdown()
        return import_module(name)


def attach_lazy_names(package: str, file: str) -> ModuleAttributes:
    """Return ``__getattr__``, ``__dir__`` and ``__all__`` for the names in ``file``'s stub."""
    import_attribute, list_names, names = lazy_loader.attach_stub(package, file)

    @cache
    def get_attribute(name: str) -> Any:
        if name not in names:
            return import_attribute(name)  # Raises AttributeError.
        with defer_sigint():
            _import_executors_after_shutdown()
            return import_attribute(name)

    return get_attribute, list_names, names


def _import_executors_after_shutdown() -> None:
    """Once the main thread has ended, import the executor modules that our dependencies need.

    Each registers an exit callback, which raises RuntimeError by then. Calling it at once
    leaves the module in the state that an earlier import would have.
    """
    if not _threading._SHUTTING_DOWN or sys.modules.keys() >= set(_EXECUTOR_MODULES):
        return
    with _shutdown_lock:
        register_atexit = _threading._register_atexit
        _threading._register_atexit = lambda callback: callback()
        try:
            for name in _EXECUTOR_MODULES:
                import_module(name)
        finally:
            _threading._register_atexit = register_atexit


def _import_executors_at_exit() -> None:
    if threading.active_count() > 1:
        _import_executors_after_shutdown()


def _is_importing(frame: FrameType | None) -> bool:
    """Whether the stack that ends at ``frame`` is importing on behalf of fastclust."""
    in_import = False
    while frame is not None:
        code = frame.f_code
        in_import |= code.co_name == "<module>" or "importlib._bootstrap" in code.co_filename
        if in_import and str(frame.f_globals.get("__name__")).partition(".")[0] == __package__:
            return True
        frame = frame.f_back
    return False


def _wait_before_fork() -> None:
    """Wait until no other thread compiles or imports for fastclust.

    The child would inherit locks that no thread releases, and incomplete modules.
    """
    deadline = time.monotonic() + _FORK_TIMEOUT_SECONDS
    while True:
        if compiler_lock := get_compiler_lock():
            compiler_lock.acquire()
            _fork_state.lock = compiler_lock
        frames = sys._current_frames()
        del frames[threading.get_ident()]
        if not any(map(_is_importing, frames.values())) or time.monotonic() > deadline:
            return
        _release_compiler_lock()  # The import may need it.
        time.sleep(0.01)


def _release_compiler_lock() -> None:
    if lock := vars(_fork_state).pop("lock", None):
        lock.release()


def install_process_hooks() -> None:
    """Register the ``fork`` and shutdown callbacks."""
    if _threading._SHUTTING_DOWN:
        _import_executors_after_shutdown()
    else:
        _threading._register_atexit(_import_executors_at_exit)
    if hasattr(os, "register_at_fork"):
        # This module and `logging` take locks before a fork, which imports also need.
        # Callbacks run in reverse order of registration, so ours must be registered later.
        import_module("concurrent.futures.thread")
        os.register_at_fork(
            before=_wait_before_fork,
            after_in_parent=_release_compiler_lock,
            after_in_child=_release_compiler_lock,
        )
