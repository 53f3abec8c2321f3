"""Lazy modules that stand in for scikit-learn's."""

from typing import Any

from .._imports import ModuleAttributes, attach_lazy_names, import_dependency


def attach_forwarded_names(original: str, file: str) -> ModuleAttributes:
    """``__getattr__``, ``__dir__`` and ``__all__`` for the names in ``file``'s stub."""
    get_own_attribute, list_names, names = attach_lazy_names(str(__package__), file)

    def get_attribute(name: str) -> Any:
        if name in names:
            return get_own_attribute(name)
        # The import system probes for dunders and for our own private modules.
        if name.startswith("_"):
            raise AttributeError(f"fastclust's {original} has no attribute {name!r}")
        return getattr(import_dependency(original), name)

    return get_attribute, list_names, names
