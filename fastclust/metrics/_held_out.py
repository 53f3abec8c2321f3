"""Scores of test rows, given only their distances to the training rows.

Cross-validation slices a precomputed matrix to that shape, so the distances between test rows
are not available.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._typing import Array
from .._validation.labels import Partition


class HeldOutDistances(NamedTuple):
    """``codes`` and ``train_codes`` use one numbering, in which noise is -1."""

    distances: Array
    codes: Array
    train_codes: Array
    partition: Partition  # Of the test rows.


def _reduce_clusters(
    held_out: HeldOutDistances, reduce_block: Callable[[Array, Array], Array]
) -> tuple[Array, Array]:
    """Each included test row's value for its own cluster, and its minimum over the others."""
    distances, codes, train_codes, partition = held_out
    rows = np.flatnonzero(partition.codes >= 0)
    own, other = np.zeros(len(rows)), np.full(len(rows), np.inf)
    for cluster in np.unique(train_codes[train_codes >= 0]):
        block = distances[np.ix_(rows, np.flatnonzero(train_codes == cluster))]
        is_member = codes[rows] == cluster
        values = reduce_block(block, is_member)
        own[is_member] = values[is_member]
        np.minimum(other, values, out=other, where=~is_member)
    return own, other


def score_held_out_silhouette(held_out: HeldOutDistances) -> float:
    own, other = _reduce_clusters(
        held_out, lambda block, _: (block / block.shape[1]).sum(axis=1, dtype=np.float64)
    )
    scale = np.maximum(own, other)
    values = np.divide(other - own, scale, out=np.zeros(len(own)), where=scale > 0)
    if held_out.partition.weights is None:
        return float(values.mean())
    weights = held_out.partition.weights[held_out.partition.codes >= 0]
    return float(np.average(values, weights=weights / weights.max()))


def score_held_out_dunn(held_out: HeldOutDistances) -> float:
    own, other = _reduce_clusters(
        held_out, lambda block, is_member: np.where(is_member, block.max(axis=1), block.min(axis=1))
    )
    if own.max() > 0:
        return float(other.min() / own.max())
    return math.inf if other.min() else 0.0
