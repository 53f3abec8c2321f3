"""Redirecting scikit-learn's metrics to ours.

The functions are changed in place rather than rebound. So a tool that imported or stored one
earlier is redirected too, and pickling and scikit-learn's tests of identity still work.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache, partial, update_wrapper
from importlib import import_module
from types import CodeType, FunctionType
from typing import Any

from joblib.parallel import BatchedCalls

from . import metrics
from .kernels._compiler.interrupts import defer_sigint

_lock = threading.Lock()
_active_tokens: set[object] = set()  # One for each `patch_sklearn` call that is not yet undone.
_patched_functions: list[Any] = []
_reduce_batch = BatchedCalls.__reduce__


class _PatchedBatch(BatchedCalls):  # type: ignore[misc]
    """A batch of joblib tasks that patches its worker while it runs: workers are reused."""

    def __call__(self) -> Any:
        with patch_sklearn():
            return super().__call__()


def _reduce_patched_batch(batch: Any) -> tuple[Any, ...]:
    return _PatchedBatch, *_reduce_batch(batch)[1:]


def _find_targets() -> Iterator[Any]:
    """The functions of scikit-learn's that we have too, some more than once."""
    for suffix in ("cluster", "pairwise"):
        sklearn_names = vars(import_module(f"sklearn.metrics.{suffix}"))
        yield from (
            sklearn_names[name]
            for name in getattr(metrics, suffix).__all__
            if name in sklearn_names
        )


@cache
def _make_forwarding_code(template: CodeType) -> CodeType:
    """Code that calls ``_route``, with the free variables that a function's closure demands."""
    free_variables, scope = ", ".join(template.co_freevars), dict[str, Any]()
    body = f"lambda *a, _route, **k: (_route(a, k), {free_variables})[0]"
    source = f"def outer({free_variables}): return {body}"
    exec(compile(source, __file__, "exec"), scope)
    code: CodeType = scope["outer"](*template.co_freevars).__code__
    return code.replace(co_name=template.co_name)


def _route(original: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    caller = sys._getframe(1).f_back
    package = str(caller and caller.f_globals.get("__name__")).partition(".")[0]
    if package == "sklearn" or sys.modules["sklearn"].get_config()["array_api_dispatch"]:
        return original(*args, **kwargs)
    name = original.__name__
    module = metrics.cluster if name in vars(metrics.cluster)["__all__"] else metrics.pairwise
    return getattr(module, name)(*args, **kwargs)


def _redirect(function: Any) -> None:
    code = function.__code__
    original = FunctionType(
        code, function.__globals__, None, function.__defaults__, function.__closure__
    )
    original.__kwdefaults__ = function.__kwdefaults__
    function.sklearn_original = update_wrapper(original, function)
    # Another thread may be calling it, so the code changes last, and first on the way back.
    function.__kwdefaults__ = {
        **(function.__kwdefaults__ or {}),
        "_route": partial(_route, original),
    }
    function.__code__ = _make_forwarding_code(code)


def patch_sklearn() -> ExitStack:
    """Make scikit-learn's distances and clustering scores run fastclust's.

    It reaches every thread, joblib's worker processes, and tools that were imported earlier.
    Calls made by scikit-learn itself, or with its array API dispatch on, are left as they were.

    Returns
    -------
    context manager
        Leaving it undoes this call. The patch ends when no other call still holds it.

    Examples
    --------
    >>> from sklearn.metrics import silhouette_score
    >>> from fastclust import patch_sklearn
    >>> with patch_sklearn():
    ...     round(silhouette_score([[1.7e9 + x] for x in (0, 1, 4, 5)], [0, 0, 1, 1]), 3)
    0.746
    """
    token = object()
    with defer_sigint():
        targets = set(_find_targets())
        with _lock:
            if not _active_tokens:
                for function in targets:
                    _redirect(function)
                _patched_functions.extend(targets)
                BatchedCalls.__reduce__ = _reduce_patched_batch
            _active_tokens.add(token)
    undo = ExitStack()
    undo.callback(_release_tokens, {token})
    return undo


def _release_tokens(tokens: set[object]) -> None:
    with _lock:
        _active_tokens.difference_update(tokens)
        if _active_tokens:
            return
        BatchedCalls.__reduce__ = _reduce_batch
        while _patched_functions:
            function = _patched_functions.pop()
            function.__code__ = function.sklearn_original.__code__
            function.__kwdefaults__ = function.sklearn_original.__kwdefaults__
            del function.sklearn_original


def unpatch_sklearn() -> None:
    """Undo every `patch_sklearn` call."""
    _release_tokens(_active_tokens.copy())
