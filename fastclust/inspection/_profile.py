"""The features that set each cluster apart from the other rows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .._results import Table
from .._typing import Array
from .._validation.columns import Column
from .._validation.labels import Partition, encode_labels

MAX_CATEGORIES = 100
_BLOCK_VALUES = 1 << 21


class FeatureMeans(NamedTuple):
    """Arrays of shape (n_clusters, n_features). A category is a feature of zeros and ones."""

    mean: Array
    rest_mean: Array
    effect: Array


def _compare_with_rest(sums: Array, counts: Array, squares: Array) -> FeatureMeans:
    """From each cluster's sums and counts of values, and each feature's sum of squares."""
    total, total_count = sums.sum(axis=0), counts.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = sums / counts
        rest_mean = np.where(counts < total_count, (total - sums) / (total_count - counts), np.nan)
        deviation = np.sqrt(np.maximum(squares / total_count - (total / total_count) ** 2, 0))
        effect = (mean - rest_mean) / np.where(deviation > 0, deviation, np.inf)
    return FeatureMeans(mean, rest_mean, effect)


def _summarize_dense(values: Array, membership: Any) -> FeatureMeans:
    """NaN is skipped. Values are centered and scaled first, so that no sum loses digits."""
    values = values.astype(np.float64)
    is_present = ~np.isnan(values)
    sample = np.sort(values[:: 1 + len(values) // 64], axis=0)
    origin = np.nan_to_num(np.take_along_axis(sample, (sample == sample).sum(0)[None] // 2, 0)[0])
    values = np.where(is_present, values / 2 - origin / 2, 0)
    scale = np.maximum(np.abs(values).max(axis=0), np.finfo(np.float64).tiny)
    values /= scale
    squares = np.einsum("ij,ij->j", values, values)
    mean, rest_mean, effect = _compare_with_rest(
        membership @ values, membership @ is_present, squares
    )
    return FeatureMeans(origin + 2 * (scale * mean), origin + 2 * (scale * rest_mean), effect)


def _summarize_sparse(X: Any, membership: Any, sizes: Array) -> FeatureMeans:
    X = X.astype(np.float64)
    squares = np.asarray(X.multiply(X).sum(axis=0)).ravel()
    return _compare_with_rest((membership @ X).toarray(), sizes[:, None], squares)


def _summarize_categories(values: Array, partition: Partition) -> tuple[Array, FeatureMeans]:
    """The most frequent categories, and each one's fractions of the values that are present."""
    is_present = np.not_equal(values, np.array(None))
    codes, categories = encode_labels(values[is_present])
    frequencies = np.bincount(codes)
    selected = np.sort(np.argsort(-frequencies, kind="stable")[:MAX_CATEGORIES])
    shape = len(partition.sizes), len(categories)
    table = csr_array((np.ones(len(codes)), (partition.codes[is_present], codes)), shape)
    counts = table.sum(axis=1)[:, None]
    means = _compare_with_rest(table[:, selected].toarray(), counts, frequencies[selected])
    return categories[selected], means


def _summarize_features(
    features: Any, partition: Partition
) -> Iterator[tuple[Array, Array, FeatureMeans]]:
    """Yield blocks of feature indices, their categories (None if numeric) and their means."""
    codes, row_count = partition.codes, len(partition.codes)
    membership = csr_array((np.ones(row_count), (codes, np.arange(row_count))))
    if isinstance(features, list):
        for index, column in enumerate(features):
            if column.is_numeric:
                categories = np.array([None])
                means = _summarize_dense(column.values[:, None], membership)
            else:
                categories, means = _summarize_categories(column.values, partition)
            yield np.full(len(categories), index), categories.astype(object), means
        return
    indices, categories = np.arange(features.shape[1]), np.full(features.shape[1], None)
    if not isinstance(features, np.ndarray):
        yield indices, categories, _summarize_sparse(features, membership, partition.sizes)
        return
    step = max(_BLOCK_VALUES // row_count, 1)
    for start in range(0, len(indices), step):
        block = slice(start, start + step)
        yield indices[block], categories[block], _summarize_dense(features[:, block], membership)


def compute_profile(
    features: Array | list[Column], feature_names: Array, partition: Partition, clusters: Array
) -> Table:
    """A row for each cluster and feature, the greatest absolute effects first in each cluster."""
    indices, categories, means = zip(*_summarize_features(features, partition), strict=True)
    statistics = FeatureMeans(*map(np.hstack, zip(*means, strict=True)))
    # Rounding makes complementary categories tie, so that the enriched one is listed first.
    magnitude = np.nan_to_num(np.abs(statistics.effect), nan=-1).round(12)
    order = np.lexsort([statistics.effect < 0, -magnitude], axis=1)
    feature_count = order.shape[1]
    return {
        "cluster": clusters.repeat(feature_count),
        "size": partition.sizes.astype(np.int64).repeat(feature_count),
        "rank": np.tile(np.arange(1, feature_count + 1), len(clusters)),
        "feature": feature_names[np.concatenate(indices)[order]].ravel(),
        "category": np.concatenate(categories)[order].ravel(),
        **{
            name: np.take_along_axis(values, order, 1).ravel()
            for name, values in statistics._asdict().items()
        },
    }
