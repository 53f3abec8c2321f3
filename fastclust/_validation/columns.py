"""Reading a table of mixed types, one column at a time."""

from datetime import date, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._imports import import_dependency
from .._typing import Array
from .arrays import as_numeric, is_dask, is_numeric_ndarray, is_sparse
from .containers import is_instance_of, is_missing_value
from .conversion import fill_missing


class Column(NamedTuple):
    name: str | None  # None unless the table is a frame whose column names are all strings.
    # float64 with NaN, for numbers, booleans and times (in seconds); else objects with None.
    values: Array
    levels: list[Any] | None = None  # The categories, if they are ordered.

    @property
    def is_numeric(self) -> bool:
        return self.values.dtype != object


def _convert_values(values: Array) -> Array:
    """A 1-D array as `Column.values`. Objects are numbers if all that are present are."""
    if values.dtype.kind == "M":
        values = values - np.datetime64("1970-01-01")
    if values.dtype.kind == "m":
        values = values / np.timedelta64(1, "s")
    if values.dtype.kind in "biuf":
        return np.asarray(fill_missing(values), np.float64)
    items = [None if is_missing_value(item) else item for item in values.tolist()]
    item_types = set(map(type, items)) - {type(None)}
    if all(issubclass(item_type, Real | Decimal | np.bool_) for item_type in item_types):
        return np.array(items, np.float64)
    for time_type, dtype in (date, "datetime64[us]"), (timedelta, "timedelta64[us]"):
        if all(issubclass(item_type, time_type) for item_type in item_types):
            return _convert_values(np.array(items, dtype))
    return np.fromiter(items, object, len(items))


def _read_series(series: Any, name: str | None) -> Column:
    narwhals = import_dependency("narwhals")
    dtype = series.dtype
    if dtype.is_nested():
        raise TypeError(f"Column {series.name!r} has dtype {dtype}; expected scalar values.")
    if dtype not in (narwhals.String, narwhals.Categorical, narwhals.Enum):
        return Column(name, _convert_values(series.to_numpy()))
    values = np.fromiter(series.to_list(), object, len(series))
    values[series.is_null().to_numpy()] = None
    return Column(name, values, list(dtype.categories) if dtype == narwhals.Enum else None)


def _read_frame(frame: Any) -> list[Column]:
    has_names = all(isinstance(name, str) for name in frame.columns)
    return [
        _read_series(series, series.name if has_names else None) for series in frame.iter_columns()
    ]


def read_columns(X: Any, name: str, metric: str) -> list[Column]:
    """The columns of a data frame, an array or nested lists. ``metric`` is for messages."""
    if is_sparse(X):
        raise TypeError(f"metric={metric!r} requires dense input; got a sparse matrix.")
    if is_dask(X) or is_instance_of(X, "polars", "LazyFrame"):
        raise TypeError(f"metric={metric!r} requires {name} in memory; got a lazy collection.")
    if not is_numeric_ndarray(X, 2):
        frame = import_dependency("narwhals").from_native(X, eager_only=True, pass_through=True)
        if hasattr(frame, "iter_columns") and 0 not in frame.shape:
            return _read_frame(frame)
        is_list = isinstance(X, list | tuple)
        table = np.array(fill_missing(X), object) if is_list else np.asanyarray(X)
        X = table if table.ndim == 2 and table.size and table.dtype.kind != "c" else as_numeric(X)
    return [
        Column(None, _convert_values(values)) for values in (X.A if type(X) is np.matrix else X).T
    ]
