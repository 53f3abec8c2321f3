"""What every result shares: conversion to a frame, and its text and HTML views."""

import html
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import numpy as np

from ._imports import import_dependency
from ._typing import Array

type Table = dict[str, Array]
type Axis = Literal["sample", "cluster", "feature"]
type Backend = Literal["pandas", "polars"]

MAX_DISPLAYED_ROWS = 25


def read_sample_names(X: Any) -> tuple[Array | None, tuple[Any, ...]]:
    """The index of a pandas frame or series, and the names of its levels."""
    if not hasattr(X, "iloc") or hasattr(X, "__dask_graph__"):
        return None, ()
    return X.index.to_numpy(copy=True), tuple(X.index.names)


def _create_frame(
    table: Mapping[Any, Array], row_names: Array | None, level_names: tuple[Any, ...], backend: str
) -> Any:
    if backend == "pandas":
        pandas = import_dependency("pandas")
        if row_names is None:
            return pandas.DataFrame(table)
        index = pandas.Index(row_names.tolist() if len(level_names) > 1 else row_names)
        return pandas.DataFrame(table, index.set_names(list(level_names)))
    columns = {str(name): values for name, values in table.items()}
    if row_names is not None:  # Polars has no index, so the names become the first columns.
        levels = zip(*row_names, strict=True) if len(level_names) > 1 else [row_names]
        for number, (name, level) in reversed(
            list(enumerate(zip(level_names, levels, strict=True)))
        ):
            default_name = f"level_{number}" if len(level_names) > 1 else "sample"
            columns = {default_name if name is None else str(name): level} | columns
    narwhals = import_dependency("narwhals")
    series = {name: _as_homogeneous(values) for name, values in columns.items()}
    return narwhals.from_dict(series, backend=backend).to_native()


def _as_homogeneous(values: Any) -> Any:
    """Polars needs one type in a column, so mixed labels become text."""
    if isinstance(values, np.ndarray) and values.dtype != object:
        return values
    items = [item.item() if isinstance(item, np.generic) else item for item in values]
    if len({type(item) for item in items if item is not None}) > 1:
        return [None if item is None else str(item) for item in items]
    return items


class FrameMixin:
    """Adds `to_frame`. ``_frame_axes`` names the axes of each array; a table has none, or rows."""

    _frame_axes: ClassVar[dict[str, tuple[Axis, ...]]]

    def _get_axis_names(self, axis: Axis) -> tuple[Array | None, tuple[Any, ...]]:
        """The names along an axis, if it has any, and the names of their levels."""
        if axis == "sample":
            return getattr(self, "sample_names", None), getattr(self, "_index_names", ())
        attribute = "clusters" if axis == "cluster" else "feature_names_in_"
        return getattr(self, attribute, None), (axis,)

    def to_frame(self, attribute: str, backend: Backend = "pandas") -> Any:
        """Return an array or table of this result as a frame, with the input's names.

        Parameters
        ----------
        attribute : str
            The name of the attribute.
        backend : {"pandas", "polars"}
            Row names are the index in pandas, and the first column in polars.
        """
        if attribute not in self._frame_axes:
            raise ValueError(f"attribute must be one of {[*self._frame_axes]}; got {attribute!r}.")
        if backend not in ("pandas", "polars"):
            raise ValueError(f"backend must be 'pandas' or 'polars'; got {backend!r}.")
        values = getattr(self, attribute)
        axes = self._frame_axes[attribute]
        row_names, level_names = self._get_axis_names(axes[0]) if axes else (None, ())
        if isinstance(values, Mapping):
            table = values
        elif len(axes) == 1:
            table = {attribute.rstrip("_"): np.asarray(values)}
        else:
            values = np.asarray(values)
            names = self._get_axis_names(axes[1])[0]
            column_names = range(values.shape[1]) if names is None else names.tolist()
            table = dict(zip(column_names, values.T, strict=True))
        return _create_frame(table, row_names, level_names or (None,), backend)


def _format_cell(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return f"{value:.4g}"
    return "" if value is None else str(value)


def _format_rows(table: Table) -> list[list[str]]:
    """The header and the first rows."""
    columns = [values[:MAX_DISPLAYED_ROWS] for values in table.values()]
    rows = [
        list(map(str, table)),
        *(list(map(_format_cell, row)) for row in zip(*columns, strict=True)),
    ]
    if (hidden_count := len(next(iter(table.values()))) - MAX_DISPLAYED_ROWS) > 0:
        rows.append([f"... {hidden_count:,} more", *[""] * (len(table) - 1)])
    return rows


class ReportMixin(FrameMixin):
    """Adds a summary for ``print`` and for notebooks."""

    def _summarize(self) -> tuple[str, Table, tuple[str, ...]]:
        """A title, the main table, and notes."""
        raise NotImplementedError

    def __str__(self) -> str:
        title, table, notes = self._summarize()
        rows = _format_rows(table)
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths, strict=True)).rstrip() for row in rows]
        return "\n".join([title, *lines, *notes])

    def _repr_html_(self) -> str:
        title, table, notes = self._summarize()
        rows = [
            "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
            for index, row in enumerate(_format_rows(table))
            for tag in ["td" if index else "th"]
        ]
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        paragraphs = "".join(f"<p>{html.escape(note)}</p>" for note in notes)
        # The classes stop MathJax from reading names such as "$5 to $10" as formulas.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{html.escape(title)}</b></p>'
            f"<table>{body}</table>{paragraphs}</div>"
        )
