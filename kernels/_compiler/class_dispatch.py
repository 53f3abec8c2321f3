"""Telling apart named tuples that have the same name.

For a call from Python, Numba identifies a named tuple by its class's name and fields, for the
whole process. A redefined class, or a caller's class named as ours, would run the other's code.
"""

import inspect
from collections.abc import Callable
from typing import Any

from numba.core.registry import CPUDispatcher


def qualify_class_names(namespace: dict[str, Any]) -> None:
    """Give the named tuples that a module defines names that no caller's class has."""
    for value in namespace.values():
        if hasattr(value, "_fields") and value.__module__ == namespace["__name__"]:
            value.__name__ = f"fastclust.{value.__name__}"


class _ClassDispatcher(CPUDispatcher):  # type: ignore[misc]
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not any(map(_is_callers_tuple, (*args, *kwargs.values()))):
            return super().__call__(*args, **kwargs)
        bound = inspect.signature(self.py_func).bind(*args, **kwargs)
        bound.apply_defaults()
        return self.compile(tuple(map(self.typeof_pyval, bound.args)))(*bound.args)


def _is_callers_tuple(value: Any) -> bool:
    return isinstance(value, tuple) and not type(value).__name__.startswith("fastclust.")


def dispatch_on_class[F: Callable[..., Any]](dispatcher: F) -> F:
    """Make a kernel that takes a caller's named tuple select its code by the class itself."""
    dispatcher.__class__ = _ClassDispatcher
    return dispatcher
