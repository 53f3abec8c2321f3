"""``Tile``: a small matrix held in vector registers, with NumPy-like arithmetic.

Tiles broadcast against each other and against numbers, and the functions here also take
plain numbers, so one formula compiles for both. `memory` loads and stores them.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from .._compiler.target import VECTOR_BYTES as VECTOR_BYTES

type Tile = Any
type Emitter = Callable[..., Any]

# A distance tile is ROWS by two vectors, which is half of the CPU's vector registers.
ROWS = 8 if VECTOR_BYTES == 64 else 4
ROW_BYTES = 2 * VECTOR_BYTES

I32 = ir.IntType(32)
_FLOAT_FLAGS = ("contract",)


class TileType(types.Type):
    """``rows`` vectors of ``lanes`` values; with one lane, ``rows`` scalars."""

    def __init__(self, dtype: Any, rows: int, lanes: int) -> None:
        self.dtype, self.rows, self.lanes = dtype, rows, lanes
        super().__init__(f"Tile[{dtype}, {rows}x{lanes}]")

    @property
    def row_ir(self) -> Any:
        if isinstance(self.dtype, types.Float):
            element = ir.FloatType() if self.dtype.bitwidth == 32 else ir.DoubleType()
        else:
            element = ir.IntType(getattr(self.dtype, "bitwidth", 1))
        return element if self.lanes == 1 else ir.VectorType(element, self.lanes)


@register_model(TileType)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, tile: TileType) -> None:
        super().__init__(manager, tile, ir.ArrayType(tile.row_ir, tile.rows))


def shuffle(builder: Any, a: Any, b: Any, lanes: Sequence[int]) -> Any:
    mask = ir.Constant(ir.VectorType(I32, len(lanes)), list(lanes))
    return builder.shuffle_vector(a, b, mask)


def broadcast_scalar(builder: Any, scalar: Any, lanes: int) -> Any:
    zero_vector = ir.Constant(ir.VectorType(scalar.type, lanes), None)
    first = builder.insert_element(zero_vector, scalar, I32(0))
    return shuffle(builder, first, zero_vector, [0] * lanes)


def get_mangled_name(value_type: Any) -> str:
    """The suffix by which LLVM names an intrinsic's overload."""
    if isinstance(value_type, ir.VectorType):
        return f"v{value_type.count}{value_type.element.intrinsic_name}"
    return str(value_type.intrinsic_name)


def call_llvm(builder: Any, name: str, result: Any, args: Sequence[Any]) -> Any:
    value_type = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, value_type, name), args)


def convert(builder: Any, row: Any, source: Any, target: TileType) -> Any:
    """Cast one row from the dtype ``source`` to that of ``target``."""
    value_type, dtype = target.row_ir, target.dtype
    if source == dtype or row.type == value_type:
        return row
    signed = getattr(source, "signed", False)
    widens = dtype.bitwidth > getattr(source, "bitwidth", 1)
    if isinstance(source, types.Float):
        to_float = "fpext" if widens else "fptrunc"
        instruction = to_float if isinstance(dtype, types.Float) else "fptosi"
    elif isinstance(dtype, types.Float):
        instruction = "sitofp" if signed else "uitofp"
    else:
        instruction = ("sext" if signed else "zext") if widens else "trunc"
    return getattr(builder, instruction)(row, value_type)


def unpack_rows(builder: Any, tile: Any) -> list[Any]:
    return [builder.extract_value(tile, r) for r in range(tile.type.count)]


def _broadcast(context: Any, builder: Any, value: Any, value_type: Any, shape: TileType) -> Any:
    """The rows of a tile or number, stretched to ``shape``."""
    if isinstance(value_type, TileType):
        rows, lanes = unpack_rows(builder, value), value_type.lanes
    else:
        rows, lanes = [context.cast(builder, value, value_type, shape.dtype)], 1
    if lanes < shape.lanes:
        rows = [broadcast_scalar(builder, row, shape.lanes) for row in rows]
    return rows * (shape.rows // len(rows))


def lower_elementwise(
    emit: Emitter, operand_types: Sequence[Any], dtype: Any = None
) -> tuple[Any, Emitter]:
    """Type and lower ``emit(builder, dtype, *rows)`` over broadcast operands."""
    tiles = [value_type for value_type in operand_types if isinstance(value_type, TileType)]
    values = [
        value_type
        for value_type in tiles or operand_types
        if getattr(value_type, "dtype", value_type) != types.boolean
    ]
    first = (values or operand_types)[0]
    shape = TileType(
        types.unliteral(getattr(first, "dtype", first)),
        max((tile.rows for tile in tiles), default=1),
        max((tile.lanes for tile in tiles), default=1),
    )
    result = TileType(dtype or shape.dtype, shape.rows, shape.lanes)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = [
            _broadcast(context, builder, arg, value_type, shape)
            if value_type != types.boolean
            else [arg] * shape.rows
            for arg, value_type in zip(args, signature.args, strict=True)
        ]
        rows = [emit(builder, shape.dtype, *row) for row in zip(*operands, strict=True)]
        return cgutils.pack_array(builder, rows) if tiles else rows[0]

    return (result if tiles else result.dtype)(*operand_types), lower


def _define_operator(functions: Sequence[Any], emit: Emitter, dtype: Any = None) -> None:
    class Template(AbstractTemplate):
        def generic(self, args: Any, kws: Any) -> Any:
            if any(isinstance(arg, TileType) for arg in args):
                return lower_elementwise(emit, args, dtype)[0]
            return None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return lower_elementwise(emit, signature.args, dtype)[1](context, builder, signature, args)

    binary = [(TileType, TileType), (TileType, types.Number), (types.Number, TileType)]
    for function in functions:
        infer_global(function)(Template)
        for operands in [(TileType,)] if function is abs else binary:
            lower_builtin(function, *operands)(lower)


def _emit_arithmetic(name: str) -> Emitter:
    def emit(builder: Any, dtype: Any, a: Any, b: Any) -> Any:
        if isinstance(dtype, types.Float):
            return getattr(builder, f"f{name}")(a, b, flags=_FLOAT_FLAGS)
        return getattr(builder, name)(a, b)

    return emit


def _emit_comparison(symbol: str) -> Emitter:
    def emit(builder: Any, dtype: Any, a: Any, b: Any) -> Any:
        if isinstance(dtype, types.Float):
            compare = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        else:
            compare = builder.icmp_signed if dtype.signed else builder.icmp_unsigned
        return compare(symbol, a, b)

    return emit


def _emit_intrinsic(name: str) -> Emitter:
    return lambda builder, _, *rows: call_llvm(
        builder, f"llvm.{name}.{get_mangled_name(rows[0].type)}", rows[0].type, rows
    )


def _emit_extremum(symbol: str) -> Emitter:
    return lambda builder, dtype, a, b: builder.select(
        _emit_comparison(symbol)(builder, dtype, a, b), a, b
    )


def _get_operator_pair(name: str) -> list[Any]:
    return [getattr(operator, name), getattr(operator, "i" + name.rstrip("_"))]


for _name in ("add", "sub", "mul", "and_", "or_", "xor"):
    _define_operator(_get_operator_pair(_name), _emit_arithmetic(_name))
for _name, _instruction in {"truediv": "div", "lshift": "shl", "rshift": "ashr"}.items():
    _define_operator(_get_operator_pair(_name), _emit_arithmetic(_instruction))
for _name, _symbol in dict(lt="<", le="<=", gt=">", ge=">=", eq="==", ne="!=").items():
    _define_operator([getattr(operator, _name)], _emit_comparison(_symbol), types.boolean)
_define_operator([abs], _emit_intrinsic("fabs"))


def define_tile_intrinsic(typer: Callable[..., Any]) -> Callable[..., Tile]:
    """An intrinsic, as callers see it: without the typing context."""
    return intrinsic(typer)  # type: ignore[no-any-return]


@define_tile_intrinsic
def sqrt(_: Any, a: Any) -> Any:
    return lower_elementwise(_emit_intrinsic("sqrt"), [a])


@define_tile_intrinsic
def rint(_: Any, a: Any) -> Any:
    return lower_elementwise(_emit_intrinsic("rint"), [a])


@define_tile_intrinsic
def popcount(_: Any, a: Any) -> Any:
    return lower_elementwise(_emit_intrinsic("ctpop"), [a])


@define_tile_intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    """The lesser of each pair, or ``b`` where either is NaN."""
    return lower_elementwise(_emit_extremum("<"), [a, b])


@define_tile_intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """The greater of each pair, or ``b`` where either is NaN."""
    return lower_elementwise(_emit_extremum(">"), [a, b])


@define_tile_intrinsic
def where(_: Any, mask: Any, a: Any, b: Any) -> Any:
    return lower_elementwise(lambda builder, _, *rows: builder.select(*rows), [mask, a, b])


@define_tile_intrinsic
def zeros_like(_: Any, a: Any) -> Any:
    return lower_elementwise(lambda _, __, row: ir.Constant(row.type, None), [a])


@define_tile_intrinsic
def row_indices(_: Any, like: Any) -> Any:
    """A column that counts the rows of ``like``, in its dtype."""
    column = TileType(like.dtype, like.rows, 1)
    return column(like), lambda _, builder, *__: cgutils.pack_array(
        builder, [column.row_ir(r) for r in range(like.rows)]
    )


def _lower_dtype_conversion(a: Any, dtype: Any, emit: Emitter) -> Any:
    """Map the rows of ``a`` to the same shape in another dtype."""
    target = TileType(dtype, 1, getattr(a, "lanes", 1))
    return lower_elementwise(
        lambda builder, source, row: emit(builder, row, source, target), [a], dtype
    )


@define_tile_intrinsic
def astype(_: Any, a: Any, like: Any) -> Any:
    """Convert to a dtype, given as a NumPy scalar type, an array or a tile."""
    dtype = getattr(like, "dtype", like)
    typed, lower = _lower_dtype_conversion(a, dtype, convert)
    return typed.return_type(a, like), lambda context, builder, _, args: lower(
        context, builder, typed, args[:1]
    )


@define_tile_intrinsic
def reinterpret(_: Any, a: Any) -> Any:
    """The same bits as signed integers if ``a`` holds floats, and the other way round."""
    source = getattr(a, "dtype", a)
    family = "int" if isinstance(source, types.Float) else "float"
    return _lower_dtype_conversion(
        a,
        getattr(types, f"{family}{source.bitwidth}"),
        lambda builder, row, _, target: builder.bitcast(row, target.row_ir),
    )


def lower_constant(value: int, argument: Any) -> tuple[Any, Emitter]:
    """Type and lower a function whose result is fixed by the type of its argument."""
    return types.intp(argument), lambda context, *_: context.get_constant(types.intp, value)


@define_tile_intrinsic
def itemsize(_: Any, a: Any) -> Any:
    """Bytes per value of a tile, array or number, as a compile-time constant."""
    return lower_constant(getattr(a, "dtype", a).bitwidth // 8, a)


@define_tile_intrinsic
def lane_count(_: Any, tile: Any) -> Any:
    return lower_constant(tile.lanes, tile)


def _reduce_lanes(tile: TileType, emit: Emitter) -> tuple[Any, Emitter]:
    """Fold each row by halves; a single row gives a number."""

    def lower(_: Any, builder: Any, __: Any, args: Any) -> Any:
        rows, half = unpack_rows(builder, args[0]), tile.lanes // 2
        while half:
            parts = range(half), range(half, 2 * half)
            rows = [
                emit(builder, tile.dtype, *(shuffle(builder, row, row, p) for p in parts))
                for row in rows
            ]
            half //= 2
        scalars = [builder.extract_element(row, I32(0)) for row in rows]
        return cgutils.pack_array(builder, scalars) if tile.rows > 1 else scalars[0]

    return (TileType(tile.dtype, tile.rows, 1) if tile.rows > 1 else tile.dtype)(tile), lower


@define_tile_intrinsic
def sum_lanes(_: Any, tile: Any) -> Any:
    return _reduce_lanes(tile, _emit_arithmetic("add"))


@define_tile_intrinsic
def min_lanes(_: Any, tile: Any) -> Any:
    return _reduce_lanes(tile, _emit_extremum("<"))


@define_tile_intrinsic
def max_lanes(_: Any, tile: Any) -> Any:
    return _reduce_lanes(tile, _emit_extremum(">"))


@define_tile_intrinsic
def any_lanes(_: Any, mask: Any) -> Any:
    return _reduce_lanes(mask, _emit_arithmetic("or_"))


@define_tile_intrinsic
def lane_bits(_: Any, mask: Any) -> Any:
    """A one-row mask as an integer whose bit i is lane i."""

    def lower(_: Any, builder: Any, __: Any, args: Any) -> Any:
        bits = builder.bitcast(unpack_rows(builder, args[0])[0], ir.IntType(mask.lanes))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(mask), lower


def _reduce_rows(tile: TileType, emit: Emitter) -> tuple[Any, Emitter]:
    def lower(_: Any, builder: Any, __: Any, args: Any) -> Any:
        rows = unpack_rows(builder, args[0])
        while len(rows) > 1:
            pairs = zip(rows[::2], rows[1::2], strict=True)
            rows = [emit(builder, tile.dtype, a, b) for a, b in pairs]
        return cgutils.pack_array(builder, rows)

    return TileType(tile.dtype, 1, tile.lanes)(tile), lower


@define_tile_intrinsic
def sum_rows(_: Any, tile: Any) -> Any:
    return _reduce_rows(tile, _emit_arithmetic("add"))


@define_tile_intrinsic
def min_rows(_: Any, tile: Any) -> Any:
    return _reduce_rows(tile, _emit_extremum("<"))


@define_tile_intrinsic
def max_rows(_: Any, tile: Any) -> Any:
    return _reduce_rows(tile, _emit_extremum(">"))


@define_tile_intrinsic
def transpose(_: Any, tile: Any) -> Any:
    """Swap the axes of a tile whose lanes are a multiple of its rows."""
    size = tile.rows

    def square(builder: Any, rows: list[Any]) -> list[Any]:
        # Interleaving row r with row r + size/2, log2(size) times, transposes a square.
        half = size // 2
        low = [lane // 2 + size * (lane % 2) for lane in range(size)]
        orders = low, [lane + half for lane in low]
        for _ in range(size.bit_length() - 1):
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [shuffle(builder, a, b, order) for a, b in pairs for order in orders]
        return rows

    def lower(_: Any, builder: Any, __: Any, args: Any) -> Any:
        rows, columns = unpack_rows(builder, args[0]), []
        for first in range(0, tile.lanes, size):
            part = range(first, first + size)
            columns += square(builder, [shuffle(builder, row, row, part) for row in rows])
        return cgutils.pack_array(builder, columns)

    return TileType(tile.dtype, tile.lanes, size)(tile), lower
