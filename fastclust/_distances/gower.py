"""The numeric encoding of a mixed table for Gower's distance."""

from collections.abc import Sequence
from typing import Any, Literal, TypedDict

import numpy as np

from .._typing import Array
from .._validation.columns import Column
from .missing import CATEGORY_UNIT

_MAX_ENCODED_NUMBER = CATEGORY_UNIT / 2


class ColumnEncoding(TypedDict):
    """What a fitted model keeps of a column. It is pickled, so it holds only built-in types."""

    name: str | None
    kind: Literal["numeric", "ordered", "nominal"]
    categories: list[Any]
    minimum: float  # Of the numbers, or of the indices of ordered categories.
    maximum: float


def _describe_column(name: str | None, index: int) -> str:
    return f"Column {index if name is None else name!r}"


def _convert_to_numbers(column: Column, encoding: ColumnEncoding, index: int) -> Array:
    """The column's numbers, or the indices of its categories; NaN where it is missing."""
    label = _describe_column(encoding["name"], index)
    if encoding["kind"] == "numeric":
        if not column.is_numeric:
            if any(value is not None for value in column.values):
                raise ValueError(f"{label} is numeric in one table and categorical in the other.")
            return np.full(len(column.values), np.nan)
        if np.isinf(column.values).any():
            raise ValueError(f"{label} contains infinity, so its range is undefined.")
        return column.values
    codes = {category: code for code, category in enumerate(encoding["categories"])}
    # An unseen category differs from every other.
    numbers = [
        np.nan if value is None or value != value else codes.setdefault(value, len(codes))
        for value in column.values.tolist()
    ]
    if encoding["kind"] == "ordered" and len(codes) > len(encoding["categories"]):
        raise ValueError(
            f"{label} contains {list(codes)[-1]!r}, which is not one of its ordered categories "
            f"{encoding['categories']}."
        )
    return np.array(numbers, np.float64)


def _fit_column(columns: Sequence[Column], index: int) -> ColumnEncoding:
    """From the same column of each table."""
    encoding = ColumnEncoding(
        name=columns[0].name, kind="numeric", categories=[], minimum=0.0, maximum=0.0
    )
    # A column without values has an arbitrary dtype.
    populated = [
        column
        for column in columns
        if any(value is not None and value == value for value in column.values)
    ]
    first = (populated or columns)[0]
    if first.levels is not None:
        encoding["kind"] = "ordered"
        encoding["categories"] = first.levels
    elif not first.is_numeric or not populated:
        values = (value for column in populated for value in column.values.tolist())
        encoding["kind"] = "nominal"
        encoding["categories"] = [
            value for value in dict.fromkeys(values) if value is not None and value == value
        ]
        return encoding
    if populated:
        numbers = np.concatenate([_convert_to_numbers(part, encoding, index) for part in populated])
        encoding["minimum"] = float(np.nanmin(numbers))
        encoding["maximum"] = float(np.nanmax(numbers))
    return encoding


def _align_columns(columns: list[Column], names: list[str | None]) -> list[Column]:
    """``columns`` in the order of ``names``, if both tables have names."""
    by_name = {column.name: column for column in columns}
    if None not in names and None not in by_name:
        if by_name.keys() != set(names):
            raise ValueError(f"Expected the columns {names}; got {list(by_name)}.")
        return [by_name[name] for name in names]
    if len(columns) != len(names):
        raise ValueError(
            f"Incompatible dimension: expected {len(names)} columns; got {len(columns)}."
        )
    return columns


def fit_gower_encoding(tables: Sequence[list[Column]]) -> list[ColumnEncoding]:
    """The ranges and categories of the rows of all ``tables``."""
    names = [column.name for column in tables[0]]
    aligned = zip(*(_align_columns(table, names) for table in tables), strict=True)
    return [_fit_column(columns, index) for index, columns in enumerate(aligned)]


@np.errstate(over="ignore")
def apply_gower_encoding(columns: list[Column], encodings: list[ColumnEncoding]) -> Array:
    columns = _align_columns(columns, [encoding["name"] for encoding in encodings])
    out = np.empty((len(columns[0].values), len(columns)))
    for index, (column, encoding) in enumerate(zip(columns, encodings, strict=True)):
        numbers = _convert_to_numbers(column, encoding, index)
        if encoding["kind"] == "nominal":
            out[:, index] = (numbers + 1) * CATEGORY_UNIT
            continue
        low, high = encoding["minimum"], encoding["maximum"]
        scale = 1.0 if high - low < np.inf else 0.5  # Halves have a finite difference.
        scaled = (numbers * scale - low * scale) / (high * scale - low * scale or 1)
        out[:, index] = scaled.clip(-_MAX_ENCODED_NUMBER, _MAX_ENCODED_NUMBER)
    return out
