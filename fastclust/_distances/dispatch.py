"""The one dispatcher between a reduction's generic version and its fused ones."""

from collections.abc import Callable
from functools import update_wrapper
from typing import Any, Concatenate


class Reduction[**P, T]:
    """Decorates the generic version of a reduction, which reads only blocks of distances.

    A call runs the last registered version that applies to its arguments, else the generic one.
    """

    def __init__(self, generic: Callable[Concatenate[Any, P], T]) -> None:
        self.generic = generic
        self._versions: list[tuple[type, Callable[..., bool] | None, Callable[..., T]]] = []
        update_wrapper(self, generic)

    def register[F: Callable[..., Any]](
        self, distances_type: type, *, when: Callable[..., bool] | None = None
    ) -> Callable[[F], F]:
        """Decorate a version for ``distances_type``. ``when`` tests the call's arguments."""

        def add_version(version: F) -> F:
            self._versions.insert(0, (distances_type, when, version))
            return version

        return add_version

    def __call__(self, distances: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        for distances_type, applies, version in self._versions:
            if isinstance(distances, distances_type) and (
                applies is None or applies(distances, *args, **kwargs)
            ):
                return version(distances, *args, **kwargs)
        return self.generic(distances, *args, **kwargs)
