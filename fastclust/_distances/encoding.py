"""The step before validation for a metric that reads tables of mixed types.

An encoded table is a float64 array with one column for each feature. It comes with the name
of an internal metric, which keeps the fitted ranges on any subset of its rows or columns.
"""

from typing import Any

from .._validation.columns import read_columns
from .gower import ColumnEncoding, apply_gower_encoding, fit_gower_encoding
from .metric_specs import get_metric_spec

type Encoding = list[ColumnEncoding]


def encode_tables(inputs: list[Any], metric: Any) -> tuple[list[Any], Any, Encoding | None]:
    """`encode_samples` for [X] or [X, Y], fitted to the rows of both."""
    spec = get_metric_spec(metric)
    if spec is None or spec.encoded_name is None:
        return inputs, metric, None
    columns = [read_columns(table, name, metric) for table, name in zip(inputs, "XY", strict=False)]
    encoding = fit_gower_encoding(columns)
    return [apply_gower_encoding(table, encoding) for table in columns], spec.encoded_name, encoding


def encode_samples(X: Any, metric: Any) -> tuple[Any, Any, Encoding | None]:
    """X and ``metric`` as the rest of the package takes them, and the state for new rows.

    For a metric of numeric input, these are the arguments themselves and None.
    """
    inputs, metric, encoding = encode_tables([X], metric)
    return inputs[0], metric, encoding


def encode_new_samples(X: Any, encoding: Encoding | None) -> Any:
    """X under the ranges and categories that `encode_samples` fitted."""
    if encoding is None:
        return X
    return apply_gower_encoding(read_columns(X, "X", "gower"), encoding)
