"""Thread-local settings."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any, Literal, TypedDict, Unpack, cast


class Settings(TypedDict, total=False):
    n_jobs: int | None
    working_memory: float | None
    threading: Literal["auto", "threads", "prange"]
    progress: bool | Literal["auto"]
    client: Any
    device: Literal["cpu", "cuda"]


_DEFAULTS: dict[str, Any] = {
    "n_jobs": None,
    "working_memory": None,
    "threading": "auto",
    "progress": "auto",
    "client": None,
    "device": "cpu",
}
_RULES: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "n_jobs": (
        "None or a non-zero int",
        lambda v: v is None or (isinstance(v, Integral) and v != 0),
    ),
    "working_memory": (
        "None or a number of MiB",
        lambda v: v is None or (isinstance(v, Real) and float(v) >= 0),
    ),
    "threading": ("'auto', 'threads' or 'prange'", lambda v: v in ("auto", "threads", "prange")),
    "progress": ("'auto', True or False", lambda v: v in ("auto", True, False)),
    "client": ("None or a Dask client", lambda v: v is None or hasattr(v, "scatter")),
    "device": ("'cpu' or 'cuda'", lambda v: v in ("cpu", "cuda")),
}


class _State(threading.local):
    settings = _DEFAULTS


_state = _State()


def check_setting(name: str, value: Any) -> None:
    if name not in _RULES:
        raise TypeError(f"Unknown setting {name!r}. The settings are {', '.join(_RULES)}.")
    expected, accepts = _RULES[name]
    if not accepts(value):
        raise ValueError(f"{name} must be {expected}. Got {value!r} instead.")


def get_setting(name: str) -> Any:
    return _state.settings[name]


def get_config() -> Settings:
    """Return this thread's settings, as described in `set_config`."""
    return cast(Settings, dict(_state.settings))


def set_config(**settings: Unpack[Settings]) -> None:
    """Change settings for this thread. Those not named keep their values.

    Parameters
    ----------
    **settings
        - ``n_jobs``: threads for calls that do not give their own. None uses the
          available cores; -2 leaves one free.
        - ``working_memory``: MiB for optional temporaries. None follows scikit-learn's
          setting, which is 1024 by default, up to a quarter of the memory limit.
        - ``threading``: "auto" runs consensus resamples under ``prange`` where that cannot
          harm the calling program; "threads" never does; "prange" does on any of Numba's
          threading layers, including GNU OpenMP, which is unsafe before a ``fork``.
        - ``progress``: "auto" shows a bar on long calls in a terminal or notebook;
          True shows it anywhere and False never.
        - ``client``: a Dask client for exact silhouettes and consensus resamples.
        - ``device``: "cuda" runs silhouettes, distance matrices and nearest-row searches of
          arrays in host memory on the GPU. The default is "cpu".
    """
    for name, value in settings.items():
        check_setting(name, value)
    _state.settings = {**_state.settings, **settings}


@contextmanager
def config_context(**settings: Unpack[Settings]) -> Iterator[None]:
    """Apply `set_config` within a ``with`` block.

    Examples
    --------
    >>> from fastclust import config_context, get_config
    >>> with config_context(n_jobs=1):
    ...     get_config()["n_jobs"]
    1
    """
    previous_settings = _state.settings
    set_config(**settings)
    try:
        yield
    finally:
        _state.settings = previous_settings


# For a clusterer's calls of the public distance functions. A GPU rounds differently, so a
# clusterer that followed ``device`` would give labels that depend on it.
force_cpu = config_context(device="cpu")
