"""Square roots that do not wait for the divider, which would cost more than 16 features."""

from typing import Any

from llvmlite import ir
from numba.core import types

from .._compiler.decorators import inline
from .tile import (
    VECTOR_BYTES,
    Tile,
    TileType,
    call_llvm,
    define_tile_intrinsic,
    itemsize,
    lower_elementwise,
    minimum,
    shuffle,
    sqrt,
)


def _has_estimate(value_type: Any) -> bool:
    return (
        isinstance(value_type, TileType)
        and value_type.lanes * value_type.dtype.bitwidth == 16 * VECTOR_BYTES == 1024
    )


@define_tile_intrinsic
def _can_estimate(_: Any, a: Any) -> Any:
    return types.boolean(a), lambda *_: ir.IntType(1)(_has_estimate(a))


@define_tile_intrinsic
def _estimate_inverse_sqrt(_: Any, a: Any) -> Any:
    """AVX-512's, good to 14 bits."""

    def emit(builder: Any, dtype: Any, row: Any) -> Any:
        if not _has_estimate(a):
            return row
        half = a.lanes // 2
        name = f"llvm.x86.avx512.rsqrt14.p{'d' if dtype.bitwidth == 64 else 's'}.512"
        vectors = [shuffle(builder, row, row, range(start, start + half)) for start in (0, half)]
        low, high = (
            call_llvm(builder, name, v.type, [v, v, ir.IntType(half)(-1)]) for v in vectors
        )
        return shuffle(builder, low, high, range(a.lanes))

    return lower_elementwise(emit, [a])


@inline
def fast_sqrt(x: Tile) -> Tile:
    """The root of finite ``x``: within 0.9 of the last place, and exact for perfect squares."""
    if not _can_estimate(x):
        return sqrt(x)
    # The cap makes the root of zero come out as zero.
    inverse = minimum(_estimate_inverse_sqrt(x), 1e170 if itemsize(x) == 8 else 1e30)
    root, half_inverse = x * inverse, inverse * 0.5
    if itemsize(x) == 8:  # Each Newton step doubles the bits.
        residual = 0.5 - root * half_inverse
        root += root * residual
        half_inverse += half_inverse * residual
    return root + (x - root * root) * half_inverse
