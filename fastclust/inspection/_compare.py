"""How the clusters of one labeling map to those of another."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._results import Axis, ReportMixin, Table, read_sample_names
from .._typing import Array
from .._validation.arrays import check_lengths
from .._validation.labels import encode_labels
from ..metrics._supervised.contingency_table import compute_contingency_table
from ..metrics._supervised.formulas import compute_adjusted_rand, match_cells


@dataclass(frozen=True, eq=False)
class ClusteringComparison(ReportMixin):
    """The result of `compare_clusterings`.

    Attributes
    ----------
    mapping : dict
        The one-to-one map from labels of a to labels of b under which the most rows agree.
        A label with no partner is absent.
    transitions : dict of str to ndarray
        A row for each pair of labels that occurs: ``label_a``, ``label_b``, ``count``, and the
        count's ``fraction_a`` of its cluster in a and ``fraction_b`` of its cluster in b.
    retention : dict of str to ndarray
        A row for each cluster of a: ``label_a``, its partner ``label_b`` or None, ``size``,
        the ``count`` of its rows in that partner, and their fraction ``retention``.
    sample_similarity : ndarray of shape (n_compared,)
        Each row's element-centric similarity, in a's order: the rows that its two clusters
        share, over the size of the larger.
    accuracy, adjusted_rand : float
        The fraction of rows that agree under ``mapping``, and the adjusted Rand index.
    sample_names : ndarray of shape (n_compared,) or None
        The index of the compared rows, if either labeling is a pandas Series.
    only_in_a, only_in_b : ndarray
        The index values that only one of two Series has. Those rows are not compared.
    """

    mapping: dict[Any, Any]
    transitions: Table = field(repr=False)
    retention: Table = field(repr=False)
    sample_similarity: NDArray[np.float64] = field(repr=False)
    accuracy: float
    adjusted_rand: float
    sample_names: Array | None = field(repr=False)
    only_in_a: Array = field(repr=False)
    only_in_b: Array = field(repr=False)
    _index_names: tuple[Any, ...] = field(repr=False)

    _frame_axes: ClassVar[dict[str, tuple[Axis, ...]]] = {
        "transitions": (),
        "retention": (),
        "sample_similarity": ("sample",),
    }

    def _summarize(self) -> tuple[str, Table, tuple[str, ...]]:
        title = (
            f"{self.accuracy:.1%} of {len(self.sample_similarity):,} rows keep their cluster "
            f"(adjusted Rand index {self.adjusted_rand:.3f})"
        )
        unmatched = {"labels_a": self.only_in_a, "labels_b": self.only_in_b}
        notes = (
            f"Only in {name}: {len(rows):,} rows." for name, rows in unmatched.items() if len(rows)
        )
        return title, self.retention, tuple(notes)


def _join_on_index(a: Any, b: Any) -> tuple[Any, Any, Array, Array]:
    """The shared rows of two Series in a's order, and the index values of the other rows."""
    if not (hasattr(a, "iloc") and hasattr(b, "iloc")) or a.index.equals(b.index):
        return a, b, np.empty(0, object), np.empty(0, object)
    for name, series in ("labels_a", a), ("labels_b", b):
        if series.index.has_duplicates:
            raise ValueError(
                f"The index of {name} repeats {series.index[series.index.duplicated()][0]!r}, so "
                "the labelings cannot be joined on it. Pass arrays to compare by position."
            )
    indices = b.index.get_indexer(a.index)
    is_shared = indices >= 0
    if not is_shared.any():
        raise ValueError(
            "labels_a and labels_b share no index value. Pass arrays to compare by position."
        )
    only_in_b = b.index.delete(indices[is_shared]).to_numpy()
    return a.iloc[is_shared], b.iloc[indices[is_shared]], a.index[~is_shared].to_numpy(), only_in_b


def compare_clusterings(labels_a: ArrayLike, labels_b: ArrayLike) -> ClusteringComparison:
    """Match the clusters of two labelings, and find the rows that moved.

    Parameters
    ----------
    labels_a, labels_b : array-like of shape (n_samples,)
        Labels of any type; noise is one more label. Two pandas Series are joined on their
        index, and anything else is compared by position.

    Returns
    -------
    ClusteringComparison

    Examples
    --------
    >>> from fastclust import compare_clusterings
    >>> comparison = compare_clusterings(["x", "x", "y", "y"], [1, 1, 1, 0])
    >>> comparison.mapping
    {'x': 1, 'y': 0}
    >>> comparison.retention["retention"]
    array([1. , 0.5])
    """
    a, b, only_in_a, only_in_b = _join_on_index(labels_a, labels_b)
    codes_a, classes_a = encode_labels(a, "labels_a")
    codes_b, classes_b = encode_labels(b, "labels_b")
    check_lengths(len(codes_a), len(codes_b))
    if not len(codes_a):
        raise ValueError("labels_a and labels_b are empty.")
    table = compute_contingency_table(codes_a, codes_b)
    rows, columns, counts = table.cells
    sizes_a, sizes_b = table.row_sums, table.column_sums
    matched = np.sort(match_cells(table))
    partners = np.full(len(classes_a), None)
    partners[rows[matched]] = classes_b[columns[matched]]
    retained_counts = np.zeros(len(classes_a), np.int64)
    retained_counts[rows[matched]] = counts[matched]
    cell_keys = rows * len(classes_b) + columns
    order = cell_keys.argsort()
    sample_cells = order[cell_keys.searchsorted(codes_a * len(classes_b) + codes_b, sorter=order)]
    sample_names, index_names = read_sample_names(a if hasattr(a, "iloc") else b)
    return ClusteringComparison(
        mapping=dict(zip(classes_a[rows[matched]].tolist(), partners[rows[matched]], strict=True)),
        transitions={
            "label_a": classes_a[rows[order]],
            "label_b": classes_b[columns[order]],
            "count": counts[order].astype(np.int64),
            "fraction_a": (counts / sizes_a[rows])[order],
            "fraction_b": (counts / sizes_b[columns])[order],
        },
        retention={
            "label_a": classes_a,
            "label_b": partners,
            "size": sizes_a.astype(np.int64),
            "count": retained_counts,
            "retention": retained_counts / sizes_a,
        },
        sample_similarity=(counts / np.maximum(sizes_a[rows], sizes_b[columns]))[sample_cells],
        accuracy=float(retained_counts.sum() / len(codes_a)),
        adjusted_rand=compute_adjusted_rand(table),
        sample_names=sample_names,
        only_in_a=only_in_a,
        only_in_b=only_in_b,
        _index_names=index_names,
    )
