"""Deferring Ctrl-C during steps that cannot be repeated after an interruption."""

import ctypes
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_SIGACTION_BYTES = 256  # An upper bound on sizeof(struct sigaction).


@contextmanager
def _preserve_native_handler() -> Iterator[None]:
    """Restore an extension's own SIGINT handler, which ``signal.signal`` would discard."""
    if os.name != "posix":
        yield
        return
    sigaction = ctypes.CDLL(None).sigaction
    action = ctypes.create_string_buffer(_SIGACTION_BYTES)
    sigaction(signal.SIGINT, None, action)
    try:
        yield
    finally:
        sigaction(signal.SIGINT, action, None)


@contextmanager
def defer_sigint() -> Iterator[None]:
    """Run the SIGINT handler after the block, if the signal arrives within it.

    An interrupted import of NumPy, Numba or Numba's registries fails on every retry.
    """
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    pending_frames: list[FrameType | None] = []
    with _preserve_native_handler():
        signal.signal(signal.SIGINT, lambda _, frame: pending_frames.append(frame))
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, handler)
            if pending_frames:
                handler(signal.SIGINT, pending_frames[0])
