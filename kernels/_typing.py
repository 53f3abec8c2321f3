"""Type aliases that need no import of Numba."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
