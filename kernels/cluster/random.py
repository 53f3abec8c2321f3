"""Counter-based random numbers (SplitMix64), so that no state is shared or carried.

A stream is a seed, and a draw is a pure function of that seed and its position.
"""

import numpy as np

from .._compiler.decorators import inline

_SPLITMIX_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MIX = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MIX = np.uint64(0x94D049BB133111EB)


@inline
def derive_seed(seed: int, index: int) -> int:
    """63 random bits, which serve as the seed of an independent stream."""
    bits = np.uint64(seed) + np.uint64(index + 1) * _SPLITMIX_INCREMENT
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST_MIX
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND_MIX
    return np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(1))  # type: ignore[return-value]


@inline
def draw_uniform(seed: int, position: int) -> float:
    """A draw from [0, 1)."""
    return (derive_seed(seed, position) >> 10) * 2.0**-53


@inline
def draw_integer(seed: int, position: int, bound: int) -> int:
    """A draw from ``range(bound)``."""
    return int(draw_uniform(seed, position) * bound)
