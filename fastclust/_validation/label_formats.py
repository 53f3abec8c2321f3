"""Labels, however users hold them, as integers in a small range."""

import math
import sys
from collections import defaultdict
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from .._execution.threads import run_ranges
from .._imports import import_dependency
from .._typing import Array
from ..kernels.arrays.labels import convert_to_integers, encode_keys, find_label_range, map_codes
from .arrays import as_readonly_array, check_finite, is_native_float
from .containers import read_integers
from .device_arrays import copy_to_host

_ROWS_PER_CALL = 1 << 20


class LabelEncoding(NamedTuple):
    """``categories[values - min_value]`` are the labels. They are sorted; some may be unused."""

    values: Array
    min_value: int
    categories: Array


def as_label_column(labels: Any) -> Any:
    """A NumPy array of any shape, unless the labels' own container reads them better."""
    if type(labels) is np.ndarray:
        return labels
    if hasattr(labels, "factorize"):
        return labels.to_numpy() if isinstance(labels.dtype, np.dtype) else labels
    if hasattr(labels, "to_physical") and not labels.dtype.is_numeric():
        return labels
    if isinstance(labels, list | tuple) and labels:
        if isinstance(labels[0], str):
            return np.fromiter(labels, object, len(labels))
        if (integers := read_integers(labels)) is not None:
            return integers
        array = np.asarray(labels)
        # NumPy turns a mix of types to strings, and one of huge integers to floats.
        kind = array.dtype.kind
        is_lossy = kind == "U" or (kind == "f" and 2**53 <= np.abs(array).max(initial=0) < np.inf)
        return np.array(labels, object) if is_lossy else array
    if isinstance(labels, np.ma.MaskedArray) and labels.mask.any():
        return np.where(labels.mask, np.array(None), labels.data)
    array = np.asarray(copy_to_host(labels))
    if array.ndim == 0:
        from .._sklearn import InvalidParameterError

        raise InvalidParameterError(f"Labels must be an array-like. Got {labels!r} instead.")
    return array


def as_label_encoding(
    column: Any, name: str = "", n_jobs: int | None = None, *, allow_nan: bool = False
) -> LabelEncoding:
    """Read a 1-D result of `as_label_column`. With ``allow_nan``, floats need not be finite."""
    if not len(column):
        return LabelEncoding(as_readonly_array((), np.intp), 0, np.empty(0))
    if not isinstance(column, np.ndarray):
        read = _read_pandas if hasattr(column, "factorize") else _read_polars
        codes, categories = read(column, name)
    elif column.dtype.kind in "biuf" and (encoding := _encode_small_integers(column, n_jobs)):
        return encoding
    elif column.dtype.kind in "iufUSmM" and column.itemsize:
        codes, categories = _hash_values(column)
    else:
        codes, categories = _hash_objects(column, name)
    if categories.dtype.kind == "f" and not (allow_nan or np.isfinite(categories).all()):
        check_finite(categories, name)
    if categories.dtype.kind in "mM" and np.isnat(categories).any():
        raise _make_missing_label_error(name)
    categories, code_map = _sort_categories(categories)
    values = as_readonly_array(codes)
    if code_map is not None:
        map_codes(values, 0, as_readonly_array(code_map), codes)
    return LabelEncoding(values, 0, categories)


def _make_missing_label_error(name: str) -> ValueError:
    return ValueError(" ".join(["Input", *name.split(), "contains NaN or another missing value."]))


def _encode_small_integers(column: Array, n_jobs: int | None) -> LabelEncoding | None:
    values = column
    if column.dtype.kind == "f":
        values = np.empty(len(column), np.intp)
        if not (is_native_float(column) and convert_to_integers(as_readonly_array(column), values)):
            return None
    values = as_readonly_array(values, np.intp)
    if len(values) < _ROWS_PER_CALL:
        low, high = find_label_range(values)
    else:
        ranges = run_ranges(lambda a, b: find_label_range(values[a:b]), len(values), 0.3, n_jobs)
        low, high = min(low for low, _ in ranges), max(high for _, high in ranges)
    has_overflowed = low < 0 and column.dtype.kind == "u"
    if has_overflowed or high - low > len(values) + 1000 or high == sys.maxsize:
        return None
    return LabelEncoding(values, low, np.arange(low, high + 1).astype(column.dtype, copy=False))


def _hash_values(column: Array) -> tuple[Array, Array]:
    """Number values by their bits. Equal values, such as 0.0 and -0.0, are merged later."""
    if column.itemsize % 4:
        kind, size = column.dtype.kind, column.itemsize
        column = column.astype(f"{kind}{size + -size % 4}")
    word_dtype = np.uint32 if column.itemsize % 8 else np.uint64
    keys = as_readonly_array(column).view(word_dtype).reshape(len(column), -1)
    codes, distinct = np.empty(len(keys), np.intp), keys[:0].copy()
    row_count = 0
    distinct_count = 0
    while row_count < len(keys):
        if distinct_count == len(distinct):
            # Small tables are kept nearly empty, as a collision costs a mispredicted branch.
            capacity = min(max(8 * distinct_count, 1024), len(keys))
            bit_count = (capacity * (8 if capacity < 10_000 else 2) - 1).bit_length()
            table, previous_keys = np.zeros(1 << bit_count, np.intp), distinct
            distinct = np.empty((capacity, keys.shape[1]), word_dtype)
            if distinct_count:
                unused = np.empty(distinct_count, np.intp)
                encode_keys(
                    as_readonly_array(previous_keys), unused, table, 64 - bit_count, distinct, 0
                )
        rows = slice(row_count, row_count + _ROWS_PER_CALL)
        encoded_count, distinct_count = encode_keys(
            keys[rows], codes[rows], table, 64 - bit_count, distinct, distinct_count
        )
        row_count += encoded_count
    return codes, distinct[:distinct_count].view(column.dtype).reshape(-1)


def _encode_objects(labels: list[Any]) -> tuple[Array, dict[Any, int]]:
    code_map: dict[Any, int] = defaultdict(count().__next__)
    return np.fromiter(map(code_map.__getitem__, labels), np.intp, len(labels)), code_map


def _is_array_type(label_type: type) -> bool:
    return hasattr(label_type, "item") and not issubclass(label_type, np.generic)


def _unwrap_scalar(label: Any, name: str) -> Any:
    if not _is_array_type(type(label)):
        return label
    if math.prod(label.shape) != 1:
        raise ValueError(f"Each label must be a scalar; got an array of shape {label.shape}.")
    if np.ma.is_masked(label):
        raise _make_missing_label_error(name)
    return label.item()


def _hash_objects(column: Array, name: str) -> tuple[Array, Array]:
    if column.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    labels = column.tolist()
    try:
        codes, code_map = _encode_objects(labels)
        has_arrays = any(map(_is_array_type, set(map(type, code_map))))
    except TypeError:
        has_arrays = True
    if has_arrays:  # Arrays are unhashable, and tensors hash by identity.
        codes, code_map = _encode_objects([_unwrap_scalar(label, name) for label in labels])
    pandas_missing = getattr(sys.modules.get("pandas"), "NA", None)
    if any(label is None or label is pandas_missing or label != label for label in code_map):
        raise _make_missing_label_error(name)
    return codes, np.fromiter(code_map, object, len(code_map))


def _read_pandas(column: Any, name: str) -> tuple[Array, Array]:
    array = getattr(column, "array", column)
    is_categorical = hasattr(array, "codes")
    codes, categories = (array.codes, array.categories) if is_categorical else array.factorize()
    if codes.min() < 0:
        raise _make_missing_label_error(name)
    return codes.astype(np.intp), np.asarray(categories)


def _read_polars(column: Any, name: str) -> tuple[Array, Array]:
    if column.null_count():
        raise _make_missing_label_error(name)
    polars = sys.modules["polars"]
    if column.dtype == polars.String:
        column = column.cast(polars.Enum(column.unique()))
    categories = column.unique()
    # Physical codes may come from a mapping shared by many series, so they can be sparse.
    encoding = as_label_encoding(column.to_physical().to_numpy(), name)
    code_map = np.zeros(len(encoding.categories), np.intp)
    indices = encoding.categories.searchsorted(categories.to_physical().to_numpy())
    code_map[indices] = np.arange(len(categories))
    codes = np.empty(len(column), np.intp)
    map_codes(encoding.values, encoding.min_value, as_readonly_array(code_map), codes)
    return codes, categories.to_numpy()


def _sort_categories(categories: Array) -> tuple[Array, Array | None]:
    """The distinct categories in order, and the map from the old codes if it is needed."""
    if categories.dtype.kind == "f":  # Only floats can be equal though their bits differ.
        return np.unique(categories, return_inverse=True)
    if categories.dtype.kind in "iu" and (categories[:-1] < categories[1:]).all():
        return categories, None
    if categories.dtype.kind != "O":
        order = categories.argsort()
    else:
        keys = categories.tolist()
        try:
            order = np.array(sorted(range(len(keys)), key=keys.__getitem__))
        except TypeError:  # Mixed types, such as cell types with -1 for noise, have no order.
            order = np.argsort([str(key) for key in keys], stable=True)
    code_map = np.empty_like(order)
    code_map[order] = np.arange(len(order))
    return categories[order], code_map


def flatten_label_column(labels: Any, name: str = "y") -> Any:
    """`as_label_column`, with an (n, 1) column flattened under scikit-learn's warning."""
    column = as_label_column(labels)
    if len(column.shape) == 1:
        return column
    return import_dependency("sklearn.utils").column_or_1d(column, input_name=name, warn=True)
