"""Subsamples of large data that keep its small clusters."""

import math
from collections.abc import Callable

import numpy as np

from .._execution.steps import Steps
from .._typing import Array

_BLOCK_ROWS = 512
_FARTHEST_ROW_FRACTION = 1 / 32
_MAX_ROUNDS = 8


def _select_farthest_rows(
    compute_distances: Callable[[Array, Array], Array], separations: Array, count: int
) -> Array:
    """Farthest-first traversal of the rows with the greatest ``separations``."""
    candidates = np.argsort(-separations, kind="stable")[: max(_BLOCK_ROWS, count)]
    D, remaining = compute_distances(candidates, candidates), separations[candidates]
    selected = np.empty(count, np.intp)
    for i in range(count):
        selected[i] = remaining.argmax()
        remaining = np.minimum(remaining, D[selected[i]])
        remaining[selected[i]] = -np.inf
    return np.asarray(candidates[selected])


def draw_covering_subsample(
    compute_distances: Callable[[Array, Array], Array], row_count: int, size: int, seed: int
) -> Steps[tuple[Array, Array]]:
    """The indices of ``size`` rows, and each row's nearest as a position among them.

    Most are random. The rest are the rows farthest from those before them, so that a distant
    cluster is included however small it is.
    """
    batch_size = math.ceil(size * _FARTHEST_ROW_FRACTION / _MAX_ROUNDS)
    round_count = min(_MAX_ROUNDS, (size - 1) // batch_size)
    all_rows, subsample = np.arange(row_count), np.empty(0, np.intp)
    nearest, separations = np.zeros(row_count, np.intp), np.full(row_count, np.inf)
    rng = np.random.default_rng(seed)
    added = np.sort(rng.choice(row_count, size - round_count * batch_size, replace=False))
    while True:
        step = _BLOCK_ROWS * (size // len(added))
        for start in range(0, row_count, step):
            rows = all_rows[start : start + step]
            D = compute_distances(rows, added)
            positions = D.argmin(axis=1)
            minima = D[np.arange(len(rows)), positions]
            is_nearer = minima < separations[rows]
            nearest[rows[is_nearer]] = len(subsample) + positions[is_nearer]
            separations[rows[is_nearer]] = minima[is_nearer]
            yield
        nearest[added], separations[added] = len(subsample) + np.arange(len(added)), -np.inf
        subsample = np.append(subsample, added)
        if len(subsample) == size:
            return subsample, nearest
        added = _select_farthest_rows(compute_distances, separations, batch_size)


def draw_stratified_subsample(
    labelings: list[Array], size: int, seed: int, rows_per_cluster: int = 8
) -> tuple[Array, Array]:
    """About ``size`` rows, with several from each cluster, and their inclusion probabilities."""
    row_count = len(labelings[0])
    if size >= row_count:
        return np.arange(row_count), np.ones(row_count)
    probabilities = np.full(row_count, size / row_count)
    for labels in labelings:
        sizes = np.maximum(np.bincount(labels + 1), 1)
        quota = min(max(size / len(sizes), 2), rows_per_cluster)
        if quota / sizes[1:].min(initial=row_count) > size / row_count:
            np.maximum(probabilities, np.minimum(quota / sizes, 1)[labels + 1], out=probabilities)
    rng = np.random.default_rng(seed)
    # Systematic sampling: each group of equal probabilities gets its expected count, to one row.
    order = rng.permutation(row_count)
    order = order[probabilities[order].argsort(kind="stable")]
    cumulative = probabilities[order].cumsum()
    rows = np.unique(order[cumulative.searchsorted(np.arange(rng.random(), cumulative[-1]))])
    return rows, probabilities[rows]
