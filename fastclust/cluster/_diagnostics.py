"""Messages about results that have weak support."""

import math
from typing import Any, Literal

import numpy as np

from .._distances import get_metric_spec
from .._typing import Array

MIN_STABILITY = 0.6
_SAMPLE_VALUES = 2**16
_MIN_SAMPLE_ROWS = 12
# A column dominates if it has this fraction of the variance, and this ratio to the others' mean.
_DOMINANT_FRACTION = 0.9
_DOMINANT_RATIO = 100


def _compute_relative_variances(columns: Array) -> Array:
    """The variance of each row of ``columns``, without NaN, in units that cannot overflow."""
    is_missing = np.isnan(columns)
    counts = np.maximum(columns.shape[1] - is_missing.sum(axis=1), 1)
    columns /= np.fmax.reduce(np.abs(columns), axis=None) or 1
    columns -= np.fmax.reduce(columns, axis=1)[:, None]  # A constant column becomes exactly 0.
    columns[is_missing] = 0
    columns -= (columns.sum(axis=1) / counts)[:, None]
    columns[is_missing] = 0
    return np.asarray(np.einsum("ij,ij->i", columns, columns) / counts)


def describe_dominant_column(X: Any, metric: Any, names: Array | None) -> str | None:
    """A message if one column alone determines the distances, as an ID column does."""
    spec = get_metric_spec(metric)
    if not isinstance(X, np.ndarray) or X.shape[1] < 2 or spec is None:
        return None
    if spec.fitted_option or spec.ranks_rows or spec.is_discrete or spec.degree == 0:
        return None
    sample = X[:: math.ceil(len(X) / max(_SAMPLE_VALUES // X.shape[1], _MIN_SAMPLE_ROWS))]
    # NumPy is fast only if the longer axis is contiguous.
    order: Literal["C", "F"] = "C" if len(sample) > X.shape[1] else "F"
    variances = _compute_relative_variances(sample.T.astype(np.float64, order=order))
    column = int(variances.argmax())
    largest, total = variances[column], variances.sum()
    other_count = np.count_nonzero(variances) - 1  # Any scaling ignores constant columns.
    if other_count < 1 or largest * other_count < _DOMINANT_RATIO * (total - largest):
        return None
    if (fraction := largest / total) < _DOMINANT_FRACTION:
        return None
    return (
        f"Column {column if names is None else names[column]!r} of X has {fraction:.1%} of the "
        "variance, so it alone determines the clusters. Standardize X, or drop it if it is an ID."
    )


def describe_top_of_range(k: int) -> str:
    return f"K={k} is the top of the range tried. A larger K may be better."


def describe_low_stability(k: int, stability: float) -> str | None:
    if not stability < MIN_STABILITY:
        return None
    return (
        f"The stability at K={k} is {stability:.2f}, under {MIN_STABILITY}: the clusters do not "
        "recur in resamples, and X may have none."
    )
