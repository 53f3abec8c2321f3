"""The time that this process has spent compiling kernels."""

from collections.abc import Callable, Hashable
from time import monotonic


class CompilationTimer:
    """Numba's compiler lock serializes its calls. A kernel's callees compile within it."""

    def __init__(self) -> None:
        self.listeners: list[Callable[[float], None]] = []  # Each takes the total seconds.
        self._total_seconds = 0.0
        self._active: set[Hashable] = set()
        self._last_event = 0.0

    def start(self, key: Hashable) -> None:
        self._update()
        self._active.add(key)

    def stop(self, key: Hashable) -> None:
        self._update()
        self._active.discard(key)

    def _update(self) -> None:
        now = monotonic()
        if self._active:
            self._total_seconds += now - self._last_event
        self._last_event = now
        for listener in self.listeners:
            listener(self._total_seconds)


compilation_timer = CompilationTimer()
