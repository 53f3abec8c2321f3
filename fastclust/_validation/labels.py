"""Labels of any type as small integers."""

from typing import Any, NamedTuple

import numpy as np

from .._typing import Array
from ..kernels.arrays.labels import count_labels, map_codes
from .arrays import as_readonly_array, as_weights, check_lengths
from .label_formats import LabelEncoding, as_label_encoding, flatten_label_column


class Labels(NamedTuple):
    """``classes[codes]`` are the labels; ``classes`` are sorted and all in use."""

    codes: Array
    classes: Array


def _read_encoding(labels: Any, name: str) -> LabelEncoding:
    return as_label_encoding(flatten_label_column(labels, name), name)


def _sum_category_weights(encoding: LabelEncoding, weights: Array | None) -> Array:
    totals = np.zeros(len(encoding.categories), np.int64 if weights is None else np.float64)
    count_labels(encoding.values, encoding.min_value, weights, totals)
    return totals


def _compact_codes(encoding: LabelEncoding, totals: Array) -> Array:
    """Number the categories with a nonzero total from 0, and give the rest -1."""
    if encoding.min_value == 0 and np.count_nonzero(totals) == len(totals):
        return encoding.values
    used_indices = totals.nonzero()[0]
    codes = np.empty(len(encoding.values), np.intp)
    code_map = np.full(len(totals), -1)
    code_map[used_indices] = np.arange(len(used_indices))
    map_codes(encoding.values, encoding.min_value, as_readonly_array(code_map), codes)
    return as_readonly_array(codes)


def encode_labels(labels: Any, name: str = "labels") -> Labels:
    encoding = _read_encoding(labels, name)
    totals = _sum_category_weights(encoding, None)
    return Labels(_compact_codes(encoding, totals), encoding.categories[totals > 0])


def _normalize_label(label: Any) -> str:
    """The same text for -1, -1.0, "-1" and b"-1"."""
    text = label.decode(errors="replace") if isinstance(label, bytes) else str(label)
    return text.strip().removesuffix(".0")


def find_noise_categories(categories: Array, noise_label: Any) -> Array:
    if np.ndim(noise_label):
        raise ValueError(f"noise_label must be a single label. Got {noise_label!r} instead.")
    matches = np.asarray(categories == noise_label)
    has_text = categories.dtype.kind in "OSUT" or isinstance(noise_label, str | bytes)
    if has_text and not matches.any():
        spelling = _normalize_label(noise_label)
        for label in categories.tolist():
            if _normalize_label(label) == spelling and (
                isinstance(label, str) != isinstance(noise_label, str)
                or isinstance(label, bytes) != isinstance(noise_label, bytes)
            ):
                raise ValueError(
                    f"noise_label={noise_label!r} is of type {type(noise_label).__name__}, but the "
                    f"label {label!r} is of type {type(label).__name__}. Pass that label."
                )
    return matches


class Partition(NamedTuple):
    """Rows' clusters. A row that is excluded, as noise or for zero weight, has the code -1."""

    codes: Array
    sizes: Array  # float64: each cluster's total weight, always positive.
    weights: Array | None
    n_included: int


def as_partition(
    labels: Any,
    n_samples: int,
    sample_weight: Any = None,
    noise_label: Any = None,
) -> Partition:
    encoding = _read_encoding(labels, "y")
    check_lengths(n_samples, len(encoding.values))
    weights = as_weights(sample_weight, n_samples)
    totals = _sum_category_weights(encoding, weights)
    if noise_label is not None:
        totals[find_noise_categories(encoding.categories, noise_label)] = 0
    codes = _compact_codes(encoding, totals)
    sizes = as_readonly_array(totals[totals.nonzero()], np.float64)
    if weights is None:
        n_included = n_samples if noise_label is None else int(totals.sum())
        return Partition(codes, sizes, None, n_included)
    if np.count_nonzero(weights) < n_samples:
        codes = as_readonly_array(np.where(weights > 0, codes, -1))
    return Partition(codes, sizes, weights, int(np.count_nonzero(codes >= 0)))


def has_enough_clusters(partition: Partition) -> bool:
    """scikit-learn's rule for scores that compare clusters, counting a weight as repeats."""
    n_clusters = len(partition.sizes)
    return n_clusters > 1 and (n_clusters < partition.n_included or partition.sizes.max() > 1)


def check_cluster_count(partition: Partition) -> None:
    if not has_enough_clusters(partition):
        n_clusters = len(partition.sizes)
        raise ValueError(
            f"Number of labels is {n_clusters}. Valid values are 2 to n_samples - 1 (inclusive)"
        )


def select_included_rows(partition: Partition) -> tuple[Array | None, Partition]:
    """The rows that are not noise (None for all), and their partition."""
    codes, sizes, weights, n_included = partition
    if n_included == len(codes):
        return None, partition
    included_indices = np.flatnonzero(codes >= 0)
    return included_indices, Partition(
        as_readonly_array(codes[included_indices]),
        sizes,
        None if weights is None else as_readonly_array(weights[included_indices]),
        n_included,
    )
