"""Moving tiles between registers and C-contiguous arrays.

An index is a full tuple of non-negative integers. A tile's lanes run along the last axis
and its rows along the one before. Accesses honor ``NUMBA_BOUNDSCHECK``.
"""

import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model
from numba.np.arrayobj import populate_array

from .tile import (
    I32,
    ROW_BYTES,
    ROWS,
    TileType,
    broadcast_scalar,
    call_llvm,
    convert,
    define_tile_intrinsic,
    get_mangled_name,
    unpack_rows,
)


def _count_lanes(array: Any) -> int:
    return int(ROW_BYTES * 8 // array.dtype.bitwidth)


class _Cursor:
    """Emits the addresses of tile rows, counted from ``array[index]``."""

    def __init__(self, context: Any, builder: Any, signature: Any, args: Any) -> None:
        value_type, index_type = signature.args[:2]
        if value_type.layout != "C":
            raise TypeError(f"Tiles need a C-contiguous array, not {value_type}.")
        self.context, self.builder = context, builder
        self.array = context.make_array(value_type)(context, builder, args[0])
        self.shape = cgutils.unpack_tuple(builder, self.array.shape)
        if isinstance(index_type, types.BaseTuple):
            parts = zip(cgutils.unpack_tuple(builder, args[1]), index_type, strict=True)
        else:
            parts = zip([args[1]], [index_type], strict=True)
        self.index = [context.cast(builder, i, t, types.intp) for i, t in parts]
        self.offset = self.index[0]
        for extent, i in zip(self.shape[1:], self.index[1:], strict=True):
            self.offset = builder.add(builder.mul(self.offset, extent), i)

    def check_bounds(self, position: Any, extent: Any) -> None:
        if self.context.enable_boundscheck:
            cgutils.do_boundscheck(self.context, self.builder, position, extent)

    def _row_exists(self, r: int) -> Any:
        number = self.builder.add(self.index[-2], self.offset.type(r))
        return self.builder.icmp_signed("<", number, self.shape[-2])

    def get_row_pointer(self, r: int, tile: TileType, *, unclipped: bool = True) -> Any:
        builder, intp = self.builder, self.offset.type
        # A one-lane tile in a vector is a column whose entries lie side by side.
        step = self.shape[-1] if len(self.shape) > 1 else intp(1)
        offset = builder.add(self.offset, builder.mul(step, intp(r)))
        if unclipped:
            self.check_bounds(offset, self.array.nitems)
            self.check_bounds(builder.add(offset, intp(tile.lanes - 1)), self.array.nitems)
            self.check_bounds(builder.add(self.index[-1], intp(tile.lanes - 1)), self.shape[-1])
        elif len(self.shape) > 1:
            # Even with every lane masked, an address in an unmapped page is very slow.
            offset = builder.select(self._row_exists(r), offset, intp(0))
        return builder.bitcast(builder.gep(self.array.data, [offset]), tile.row_ir.as_pointer())

    def get_bounds_mask(self, r: int, lanes: int) -> Any:
        """The mask of the lanes of row ``r`` that lie within the array."""
        builder, intp = self.builder, self.offset.type
        remaining = builder.sub(self.shape[-1], self.index[-1])
        remaining = builder.select(
            builder.icmp_signed("<", remaining, intp(lanes)), remaining, intp(lanes)
        )
        if len(self.shape) > 1:
            remaining = builder.select(self._row_exists(r), remaining, intp(0))
        positions = ir.Constant(ir.VectorType(I32, lanes), list(range(lanes)))
        return builder.icmp_signed(
            "<", positions, broadcast_scalar(builder, builder.trunc(remaining, I32), lanes)
        )


def _define_load(array: Any, like: Any, *, clipped: bool = False) -> tuple[TileType, Any]:
    rows, lanes = (like.rows, like.lanes) if like else (1, _count_lanes(array))
    tile = TileType(array.dtype, rows, lanes)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cursor, value_type = _Cursor(context, builder, signature, args), tile.row_ir

        def read(r: int) -> Any:
            pointer = cursor.get_row_pointer(r, tile, unclipped=not clipped)
            if not clipped:
                return builder.load(pointer, align=1)
            operands = [
                pointer,
                I32(1),
                cursor.get_bounds_mask(r, lanes),
                ir.Constant(value_type, None),
            ]
            return call_llvm(
                builder, f"llvm.masked.load.{get_mangled_name(value_type)}.p0", value_type, operands
            )

        return cgutils.pack_array(builder, [read(r) for r in range(rows)])

    return tile, lower


@define_tile_intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """One row of ``ROW_BYTES``, starting at ``array[index]``."""
    tile, lower = _define_load(array, None)
    return tile(array, index), lower


@define_tile_intrinsic
def load_like(_: Any, array: Any, index: Any, like: Any) -> Any:
    """A tile with the shape of ``like`` and the dtype of ``array``."""
    tile, lower = _define_load(array, like)
    return tile(array, index, like), lower


@define_tile_intrinsic
def load_clipped(_: Any, array: Any, index: Any, like: Any) -> Any:
    """``load_like``, with zeros for whatever lies beyond the last two axes."""
    tile, lower = _define_load(array, like, clipped=True)
    return tile(array, index, like), lower


def _define_prefetch(array: Any, index: Any, n_bytes: int) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cursor = _Cursor(context, builder, signature, args)
        offset = builder.add(cursor.offset, cursor.offset.type(n_bytes * 8 // array.dtype.bitwidth))
        address = builder.bitcast(builder.gep(cursor.array.data, [offset]), cgutils.voidptr_t)
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), [address, I32(0), I32(3), I32(1)])
        return context.get_dummy_value()

    return types.none(array, index), lower


@define_tile_intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Hint that ``array[index]`` will soon be read. It may lie past the end."""
    return _define_prefetch(array, index, 0)


@define_tile_intrinsic
def prefetch_ahead(_: Any, array: Any, index: Any) -> Any:
    """Hint that a stream now at ``array[index]`` goes on."""
    return _define_prefetch(array, index, 1024)


def _define_store(array: Any, index: Any, tile: Any, *, clipped: bool) -> Any:
    stored = TileType(array.dtype, tile.rows, tile.lanes)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cursor = _Cursor(context, builder, signature, args)
        for r, row in enumerate(unpack_rows(builder, args[2])):
            value = convert(builder, row, tile.dtype, stored)
            pointer = cursor.get_row_pointer(r, stored, unclipped=not clipped)
            if clipped:
                operands = [value, pointer, I32(1), cursor.get_bounds_mask(r, tile.lanes)]
                name = f"llvm.masked.store.{get_mangled_name(value.type)}.p0"
                call_llvm(builder, name, ir.VoidType(), operands)
            else:
                builder.store(value, pointer, align=1)
        return context.get_dummy_value()

    return (types.none(array, index, tile), lower) if array.mutable else None


@define_tile_intrinsic
def store(_: Any, array: Any, index: Any, tile: Any) -> Any:
    """Write a tile at ``array[index]``, converted to the array's dtype."""
    return _define_store(array, index, tile, clipped=False)


@define_tile_intrinsic
def store_clipped(_: Any, array: Any, index: Any, tile: Any) -> Any:
    """``store``, dropping whatever lies beyond the last two axes."""
    return _define_store(array, index, tile, clipped=True)


def _define_literal_intrinsic(typer: Any) -> Any:
    return intrinsic(prefer_literal=True)(typer)


@_define_literal_intrinsic
def zeros(_: Any, like: Any, rows: Any) -> Any:
    """A constant number of rows of ``ROW_BYTES``, in the dtype of an array or scalar type."""
    if not isinstance(rows, types.IntegerLiteral):
        return None
    tile = TileType(like.dtype, rows.literal_value, _count_lanes(like))
    return tile(like, rows), lambda context, *_: context.get_constant_null(tile)


@define_tile_intrinsic
def zero_square(_: Any, like: Any) -> Any:
    """A tile of ``ROWS`` by ``ROWS``, the unit of transposition."""
    tile = TileType(like.dtype, ROWS, ROWS)
    return tile(like), lambda context, *_: context.get_constant_null(tile)


@_define_literal_intrinsic
def allocate_scratch(_: Any, like: Any, rows: Any, columns: Any) -> Any:
    """An aligned, uninitialized matrix of constant shape on the caller's stack."""
    if not all(isinstance(extent, types.IntegerLiteral) for extent in (rows, columns)):
        return None
    value_type = types.Array(like.dtype, 2, "C")
    shape, size = (rows.literal_value, columns.literal_value), like.dtype.bitwidth // 8

    def lower(context: Any, builder: Any, *_: Any) -> Any:
        element, array = context.get_data_type(value_type.dtype), context.make_array(value_type)
        with builder.goto_entry_block():
            memory = builder.alloca(ir.ArrayType(element, shape[0] * shape[1]))
        memory.align = 64
        data = builder.bitcast(memory, element.as_pointer())
        extents, strides = (
            [context.get_constant(types.intp, value) for value in values]
            for values in (shape, (shape[1] * size, size))
        )
        filled = populate_array(array(context, builder), data, extents, strides, size, None)
        return filled._getvalue()

    return value_type(like, rows, columns), lower


class _SamplesType(types.Type):
    """Several samples, indexed like one: ``samples[f]`` is the tile of their feature f."""

    def __init__(self, tile: TileType) -> None:
        self.tile = tile
        super().__init__(f"Samples[{tile}]")


@register_model(_SamplesType)
class _SamplesModel(models.StructModel):
    def __init__(self, manager: Any, value_type: _SamplesType) -> None:
        starts = types.UniTuple(types.CPointer(value_type.tile.dtype), value_type.tile.rows)
        fields = [("starts", starts), ("step", types.intp), ("length", types.intp)]
        super().__init__(manager, value_type, fields)


@infer_global(operator.getitem)
class _Feature(AbstractTemplate):
    def generic(self, args: Any, kws: Any) -> Any:
        return args[0].tile(args[0], types.intp) if isinstance(args[0], _SamplesType) else None


@infer_global(len)
class _Length(AbstractTemplate):
    def generic(self, args: Any, kws: Any) -> Any:
        return types.intp(*args) if isinstance(args[0], _SamplesType) else None


@lower_builtin(operator.getitem, _SamplesType, types.intp)
def _lower_feature(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    samples = context.make_helper(builder, signature.args[0], args[0])
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, args[1], samples.length)
    offset, pointer = builder.mul(args[1], samples.step), signature.return_type.row_ir.as_pointer()
    addresses = [builder.gep(start, [offset]) for start in unpack_rows(builder, samples.starts)]
    rows = [builder.load(builder.bitcast(address, pointer), align=1) for address in addresses]
    return cgutils.pack_array(builder, rows)


@lower_builtin(len, _SamplesType)
def _lower_length(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return context.make_helper(builder, signature.args[0], args[0]).length


def _define_samples(array: Any, tile: TileType) -> tuple[_SamplesType, Any]:
    """Samples of a matrix (n, d) or of panels (n / lanes, d, lanes)."""
    value_type, packed = _SamplesType(tile), array.ndim == 3

    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        source = context.make_array(array)(context, builder, args[0])
        count, length = cgutils.unpack_tuple(builder, source.shape)[:2]
        first, intp = args[1], args[1].type
        step = intp(_count_lanes(array) if packed else 1)
        if context.enable_boundscheck:
            end = builder.add(first, intp(tile.rows * tile.lanes - 1 if packed else 0))
            cgutils.do_boundscheck(context, builder, end, builder.mul(count, step))
        if packed:
            lane = builder.urem(first, step)
            base = builder.add(builder.mul(builder.sub(first, lane), length), lane)
            offsets = [builder.add(base, intp(r)) for r in range(tile.rows)]
        else:
            last = builder.sub(count, intp(1))
            requested = [builder.add(first, intp(r)) for r in range(tile.rows)]
            rows = [builder.select(builder.icmp_signed("<", i, last), i, last) for i in requested]
            offsets = [builder.mul(row, length) for row in rows]
        samples = context.make_helper(builder, value_type)
        starts = [builder.gep(source.data, [offset]) for offset in offsets]
        samples.starts = cgutils.pack_array(builder, starts)
        samples.step, samples.length = step, length
        return samples._getvalue()

    if array.layout != "C":
        raise TypeError(f"Tiles need a C-contiguous array, not {array}.")
    return value_type, lower


@_define_literal_intrinsic
def broadcast_samples(_: Any, array: Any, first: Any, rows: Any) -> Any:
    """A constant number of samples from ``first`` on, one to each row of a tile.

    A matrix repeats its last sample past the end. In panels ``first`` is a multiple of
    ``rows``.
    """
    if not isinstance(rows, types.IntegerLiteral) or rows.literal_value > ROWS:
        return None
    value_type, lower = _define_samples(array, TileType(array.dtype, rows.literal_value, 1))
    return value_type(array, types.intp, rows), lower


@define_tile_intrinsic
def load_panel(_: Any, panels: Any, first: Any) -> Any:
    """The panel that starts with sample ``first``, one sample to each lane of a tile."""
    value_type, lower = _define_samples(panels, TileType(panels.dtype, 1, _count_lanes(panels)))
    return value_type(panels, types.intp), lower
