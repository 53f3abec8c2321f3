"""Products that are rounded before they are added, as in code built without fused multiply-adds."""

from typing import Any

from .tile import define_tile_intrinsic, lower_elementwise


@define_tile_intrinsic
def multiply_unfused(_: Any, a: Any, b: Any) -> Any:
    # Numba adds `contract` to every instruction that has no flag. `arcp` only affects divisions.
    return lower_elementwise(lambda builder, _, *rows: builder.fmul(*rows, flags=("arcp",)), [a, b])
