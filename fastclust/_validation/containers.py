"""Quick reads of the usual containers. Each gives None for what needs a general reader."""

import math
import struct
import sys
from itertools import chain, starmap
from typing import Any

import numpy as np

from .._typing import Array

# ``struct`` reads Python numbers two to three times as fast as NumPy, and refuses what a
# format cannot hold exactly, such as text, a float among integers, or a ragged row.
_FORMATS = {float: "d", int: "q", bool: "B"}
_VALUES_PER_BLOCK = 4096


def is_instance_of(value: Any, module: str, class_name: str) -> bool:
    """``isinstance`` for a class of an optional library, without importing the library."""
    return isinstance(value, getattr(sys.modules.get(module), class_name, ()))


def is_missing_value(value: Any) -> bool:
    """Whether a scalar is None, NaN, NaT, ``pandas.NA`` or ``numpy.ma.masked``."""
    is_unequal = value != value  # The last two give themselves.
    return value is None or not isinstance(is_unequal, bool | np.bool_) or bool(is_unequal)


def read_integers(values: list[Any] | tuple[Any, ...]) -> Array | None:
    if type(values[0]) is not int:
        return None
    try:
        return np.frombuffer(struct.Struct(f"{len(values)}q").pack(*values), np.int64)
    except struct.error, TypeError:
        return None


def _read_nested(rows: list[Any] | tuple[Any, ...]) -> Array | None:
    if set(map(type, rows)) not in ({list}, {tuple}) or not rows[0]:
        return None
    if not (code := _FORMATS.get(type(rows[0][0]))):
        return None
    width = len(rows[0])
    pack = struct.Struct(f"{width}{code}").pack
    step = math.ceil(_VALUES_PER_BLOCK / width)
    matrix = np.empty((len(rows), width), code)
    try:
        for first in range(0, len(rows), step):
            row_block = rows[first : first + step]
            # A NumPy complex number would be packed as a float, but it changes the type of a sum.
            if code == "d" and type(sum(chain.from_iterable(row_block), 0.0)) is not float:
                return None
            packed = np.frombuffer(b"".join(starmap(pack, row_block)), code)
            matrix[first : first + step] = packed.reshape(-1, width)
    except struct.error, ArithmeticError, TypeError, ValueError:
        return None
    return matrix.view(bool) if code == "B" and matrix.max() <= 1 else matrix


def read_table(X: Any) -> Any:
    """Nested lists or a dense numeric data frame as an array, which may be of any dtype."""
    if type(X) in (list, tuple):
        return _read_nested(X)
    if is_instance_of(X, "polars", "DataFrame"):
        dtypes: set[Any] = set(map(type, X.dtypes))
        return None if any(dtype.is_temporal() for dtype in dtypes) else X.to_numpy()
    if is_instance_of(X, "pandas", "DataFrame"):
        return X.to_numpy() if all(isinstance(t, np.dtype) for t in set(X.dtypes.values)) else None
    return None
