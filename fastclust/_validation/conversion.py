"""The general reader of matrices, for what `containers` cannot read, and its errors."""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from .._imports import import_dependency
from .._typing import Array
from .containers import is_instance_of


def fill_missing(values: Any) -> Any:
    """``values`` with NaN for masked entries and for NaT, which NumPy would read as numbers."""
    if isinstance(values, list | tuple) and np.ma.MaskedArray in set(map(type, values)):
        values = np.ma.stack(values)
    if not isinstance(values, np.ndarray):
        return values
    data, is_missing = np.ma.getdata(values), np.ma.getmask(values)
    if data.dtype.kind in "mM":
        data, is_missing = data.astype(np.float64), is_missing | np.isnat(data)
    return np.where(is_missing, np.nan, data) if is_missing.any() else data


def _is_frame(X: Any) -> bool:
    return is_instance_of(X, "pandas", "DataFrame") or is_instance_of(X, "polars", "DataFrame")


def _get_columns(frame: Any) -> list[tuple[Any, Array]]:
    columns = frame.items() if hasattr(frame, "iloc") else frame.to_dict().items()
    return [(name, column.to_numpy()) for name, column in columns]


def _check_columns(frame: Any, name: str) -> None:
    """Name the first column that holds no numbers. Dates are numbers only among dates."""
    columns = _get_columns(frame)
    only_dates = all(values.dtype.kind == "M" for _, values in columns)
    for column_name, values in columns:
        try:
            is_numeric = only_dates or values.dtype.kind != "M"
            values[~_find_missing(frame, values)].astype(np.float64)
        except TypeError, ValueError:
            is_numeric = False
        if not is_numeric:
            raise ValueError(
                f"Column {column_name!r} of {name} is not numeric: could not convert "
                f"{values[:1].tolist()[0]!r} to float. Drop the column, encode it as numbers, "
                "or use metric='gower' where a metric is accepted."
            )


def _find_missing(frame: Any, values: Array) -> Array:
    if hasattr(frame, "iloc"):
        return np.asarray(import_dependency("pandas").isna(values))
    return np.asarray(values != values)


def _convert_frame(frame: Any, name: str, accept_sparse: bool) -> Any:
    """A frame as an array, unless scikit-learn reads it as well or better."""
    if not math.prod(frame.shape):
        return frame
    fill_values = [getattr(dtype, "fill_value", None) for dtype in frame.dtypes]
    if accept_sparse and all(value == 0 for value in fill_values):
        return frame
    if all(getattr(dtype, "kind", "O") in "biuf" for dtype in frame.dtypes) and not any(
        value is not None for value in fill_values
    ):
        return frame
    _check_columns(frame, name)
    columns = []
    for _, values in _get_columns(frame):
        if values.dtype.kind == "O":
            values = np.where(_find_missing(frame, values), np.nan, values).astype(np.float64)
        columns.append(fill_missing(values))
    return np.column_stack(columns)


def convert_matrix(X: Any, name: str, accept_sparse: bool) -> Any:
    """A 2-D real array or CSR matrix. Errors have scikit-learn's types and messages."""
    if hasattr(type(X), "obsm"):
        raise TypeError(
            f"{name} must be a matrix; got {type(X).__name__}. "
            'Pass its .X, or an embedding such as .obsm["X_pca"].'
        )
    if is_instance_of(X, "xarray", "DataArray"):
        X = X.to_numpy()
    X = _convert_frame(X, name, accept_sparse) if _is_frame(X) else fill_missing(X)
    options = {"accept_sparse": accept_sparse and "csr", "ensure_all_finite": False}
    try:
        matrix = import_dependency("sklearn.utils").check_array(X, input_name=name, **options)
    except ValueError as error:
        if "1D array" in str(error) and len(X) and math.sqrt(8 * len(X) + 1).is_integer():
            _extend_message(error, "Expand condensed distances with scipy's squareform.")
        raise
    if matrix.dtype.kind not in "biuf":
        matrix = import_dependency("sklearn.utils").check_array(
            fill_missing(matrix), dtype=np.float64, input_name=name, **options
        )
    return matrix


def _extend_message(error: ValueError, sentence: str) -> None:
    error.args = (f"{error} {sentence}",)


def _name_nonfinite_column(error: ValueError, frame: Any) -> bool:
    for column_name, values in _get_columns(frame):
        if values.dtype.kind == "f" and np.isinf(values).any() and "infinity" in str(error):
            remedy = "Replace its infinite values, or drop those rows."
        elif _find_missing(frame, values).any() and "NaN" in str(error):
            remedy = "Impute it, drop those rows, or use metric='nan_euclidean' where it is taken."
        else:
            continue
        _extend_message(error, f"It is in column {column_name!r}. {remedy}")
        return True
    return False


def report_nonfinite_columns[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Make a public function's NaN and infinity errors name the column of its frame argument.

    Kernels find these values in blocks of an array, which has no column names.
    """

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return function(*args, **kwargs)
        except ValueError as error:
            if " contains " in str(error) and "It is in column" not in str(error):
                frames = filter(_is_frame, (*args, *kwargs.values()))
                any(_name_nonfinite_column(error, frame) for frame in frames)
            raise

    return call
