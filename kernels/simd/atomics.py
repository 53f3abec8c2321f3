"""Atomic loads and stores, by which kernels on different threads signal each other."""

from typing import Any

from numba.core import cgutils, types

from .tile import define_tile_intrinsic


def _get_pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, args[0])
    return cgutils.get_item_pointer(context, builder, kind, array, [args[1]])


@define_tile_intrinsic
def load_acquire(_: Any, array: Any, index: Any) -> Any:
    """``array[index]`` of an int64 vector; later reads see the writes before its release."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_get_pointer(context, builder, signature, args), "acquire", 8)

    return types.int64(array, types.intp), lower


@define_tile_intrinsic
def store_release(_: Any, array: Any, index: Any, value: Any) -> Any:
    """``array[index] = value`` for an int64 vector, after all earlier reads and writes."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store_atomic(args[2], _get_pointer(context, builder, signature, args), "release", 8)
        return context.get_dummy_value()

    return types.none(array, types.intp, types.int64), lower
