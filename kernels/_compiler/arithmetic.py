"""Integer arithmetic for both Python and kernels."""

from .decorators import inline


@inline
def ceil_div(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)
