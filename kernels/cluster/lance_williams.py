"""The Lance-Williams updates: the distances to a merged cluster, from those to its two parts.

Rounding decides between merges that tie in exact arithmetic. So average and Ward's linkage each
have a fast form, and one that rounds as SciPy does at each operation.
"""

from .._compiler.decorators import inline
from .._typing import Array
from ..simd.tile import Tile, maximum, minimum, reinterpret, sqrt
from ..simd.unfused import multiply_unfused

METHODS = {"average": 0, "complete": 1, "ward": 2}
AVERAGE, COMPLETE, WARD = METHODS.values()  # WARD updates squared distances.
SCIPY_AVERAGE = 3
SCIPY_WARD = 4  # Valid at any magnitude, so also the fallback where squares are out of range.

COEFFICIENT_COUNT = 3
_LOW_WEIGHT, _HIGH_WEIGHT, _DISTANCE = range(COEFFICIENT_COUNT)
_EXPONENT_MASK = 0x7FF << 52
_MAX_SCALE = 2.0**1022


@inline
def compute_binary_scale(magnitude: Tile) -> tuple[Tile, Tile]:
    """A power of two near ``magnitude``, and its inverse. Scaling by either is exact."""
    bits = reinterpret(minimum(maximum(magnitude, 1 / _MAX_SCALE), _MAX_SCALE)) & _EXPONENT_MASK
    return reinterpret(bits), reinterpret((2046 << 52) - bits)


@inline
def set_coefficients(
    linkage: int,
    coefficients: Array,
    merge: int,
    low_size: float,
    high_size: float,
    distance: float,
) -> None:
    scale = 1.0
    if linkage == AVERAGE:
        scale = low_size + high_size
    elif linkage == SCIPY_AVERAGE:  # Keeps the weighted sum from overflowing.
        scale = 2 * compute_binary_scale(low_size + high_size)[0]
    coefficients[merge, _LOW_WEIGHT] = low_size / scale
    coefficients[merge, _HIGH_WEIGHT] = high_size / scale
    coefficients[merge, _DISTANCE] = distance


@inline
def _multiply_square(weight: Tile, value: Tile) -> Tile:
    return multiply_unfused(weight * value, value)


@inline
def update_distances(
    linkage: int, coefficients: Array, merge: int, low: Tile, high: Tile, size: Tile
) -> Tile:
    """The distances from clusters of ``size``, which are at ``low`` and ``high`` from the parts."""
    if linkage == COMPLETE:
        return maximum(low, high)
    low_weight, high_weight = coefficients[merge, _LOW_WEIGHT], coefficients[merge, _HIGH_WEIGHT]
    if linkage == AVERAGE:
        return high + (low - high) * low_weight  # Exact if the two are equal.
    total_weight, distance = low_weight + high_weight, coefficients[merge, _DISTANCE]
    if linkage == WARD:
        total = (size + low_weight) * low + (size + high_weight) * high - size * distance
        return total / (size + total_weight)
    if linkage == SCIPY_AVERAGE:
        total = multiply_unfused(low, low_weight) + multiply_unfused(high, high_weight)
        return total / total_weight
    scale, inverse_scale = compute_binary_scale(maximum(low, high))
    inverse_size = 1 / (size + total_weight)
    return scale * sqrt(
        _multiply_square((size + low_weight) * inverse_size, low * inverse_scale)
        + _multiply_square((size + high_weight) * inverse_size, high * inverse_scale)
        - _multiply_square(size * inverse_size, distance * inverse_scale)
    )
