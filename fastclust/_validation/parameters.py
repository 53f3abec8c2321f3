"""Reading seeds and checking options, with scikit-learn's errors imported on demand."""

import math
import threading
from numbers import Real
from typing import Any

import numpy as np

from .._imports import import_dependency


class _ThreadState(threading.local):
    random_state: np.random.RandomState | None = None


_state = _ThreadState()


def make_parameter_error(name: str, function: str, expected: str, value: Any) -> Exception:
    from .._sklearn import InvalidParameterError

    message = f"The {name!r} parameter of {function} must be {expected}. Got {value!r} instead."
    return InvalidParameterError(message)  # type: ignore[no-any-return]


def check_non_negative(name: str, function: str, value: Any) -> None:
    if not (isinstance(value, Real) and 0 <= float(value) < math.inf):
        raise make_parameter_error(name, function, "a float in the range [0.0, inf)", value)


def draw_seed(random_state: Any) -> int:
    """The seed of a kernel's random streams. Only None draws on NumPy's global state."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**63))
    if type(random_state) is int:  # Reseeding is 20 times as fast as a new RandomState.
        generator = _state.random_state = _state.random_state or np.random.RandomState()
        generator.seed(random_state)
    else:
        generator = import_dependency("sklearn.utils").check_random_state(random_state)
    return int(generator.randint(2**63, dtype=np.int64))
