"""A progress bar that costs nothing until a call has run for a while."""

import sys
import threading
from functools import cache
from time import monotonic
from typing import Any, Self

from .._config import get_setting
from .._imports import import_dependency
from ..kernels._compiler.timer import compilation_timer

DELAY_SECONDS = 2.0
_state = threading.local()


@cache
def _get_bar_class() -> Any:
    tqdm = import_dependency("tqdm.auto").tqdm

    # tqdm's own lock would fix multiprocessing's start method, and its monitor
    # thread would outlive the call.
    return type("Bar", (tqdm,), {"monitor_interval": 0, "_lock": threading.RLock()})


def _is_interactive() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class CompilationNotice:
    """Writes one line once compilation has taken `DELAY_SECONDS`, where a bar would show."""

    def __init__(self) -> None:
        self._is_written = False

    def __call__(self, total_seconds: float) -> None:
        if self._is_written or total_seconds <= DELAY_SECONDS or sys.stderr is None:
            return
        show = get_setting("progress")
        if show is True or (show and _is_interactive()):
            self._is_written = True
            sys.stderr.write(
                "fastclust is compiling kernels; they are cached for later calls "
                "(see fastclust.warmup).\n"
            )


compilation_timer.listeners.append(CompilationNotice())


class Progress:
    """A context that counts work done. Only a thread's outermost one shows a bar.

    ``show`` is True (at once), False, or "auto" to follow the ``progress`` setting.
    """

    def __init__(self, total: int, description: str | None, show: bool | str = "auto") -> None:
        self._total, self._description, self._done = total, description, 0
        self._show = get_setting("progress") if show == "auto" else show
        self._show_time = monotonic() + (0 if show is True else DELAY_SECONDS)
        self._bar: Any = None

    def __enter__(self) -> Self:
        self._is_outermost = self._description is not None and not getattr(_state, "bar", False)
        if self._is_outermost:
            _state.bar = True
        return self

    def advance(self, steps: int = 1) -> None:
        self._done += steps
        if self._bar is not None:
            self._bar.update(steps)
        elif self._is_outermost and self._show and monotonic() >= self._show_time:
            self._show = self._show is True or _is_interactive()
            if self._show:
                self._bar = _get_bar_class()(
                    total=self._total, initial=self._done, desc=self._description, leave=False
                )

    def __exit__(self, *_: object) -> None:
        if self._is_outermost:
            _state.bar = False
        if self._bar is not None:
            self._bar.close()
